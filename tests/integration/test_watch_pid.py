"""Ending a sampler's process with ``pid``, and when no signal may be sent."""

import signal
import subprocess
from pathlib import Path

import psutil
import pytest

import chainwatch
from chainwatch.watcher.process import WriterProcess
from support.live_samplers import RELAXED_CRITERIA, RELAXED_CRITERIA_FLAGS
from support.processes import CHAINWATCH, PYTHON, call_cli, wait_until, write_script
from support.synthetic import generate_ar1_chain, write_emcee
from support.trials.signals import run_stop_trials

EARLIER_STEP_COUNT = 3000


@pytest.fixture
def earlier_file():
    """A converged chain in a.h5, with the shape that the scripts' sampler has."""
    write_emcee("a.h5", *generate_ar1_chain((EARLIER_STEP_COUNT, 32, 2), tau=1))


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_file_is_resumable_after_stop(tmp_path, compression):
    """The two trials stop plain emcee and emcee under `attach`, and each asserts on the file."""
    run_stop_trials(tmp_path, 2, compression)
    assert chainwatch.check(tmp_path / "stopped.h5").steps > 1500


def test_process_is_not_stopped_for_file_of_earlier_job(earlier_file, start_process):
    body = """
        sampler = create_sampler("a.h5")
        input()
        sampler.reset()
        sampler.run_mcmc(p0, 10**6)
    """
    sampler = start_process(PYTHON, write_script(body), stdin=subprocess.PIPE)
    flags = ["--pid", sampler.pid, *RELAXED_CRITERIA_FLAGS]
    watcher = start_process(*CHAINWATCH, "watch", "a.h5", *flags)
    assert "will not run" in watcher.stdout.readline()
    assert "the signal is withheld" in watcher.stdout.readline()
    for _ in range(3):
        assert "waiting for new steps" in watcher.stdout.readline()
    print(file=sampler.stdin, flush=True)
    assert watcher.wait(120) == 0
    assert sampler.wait(10) == -signal.SIGTERM
    report = chainwatch.check("a.h5", criteria=RELAXED_CRITERIA)
    assert report.converged
    assert report.steps < EARLIER_STEP_COUNT


def test_identified_writer_is_not_stopped_without_new_steps(earlier_file, start_process):
    body = """
        with create_sampler("a.h5").backend.open("a"):
            print(flush=True)
            time.sleep(3)
        time.sleep(600)
    """
    sampler = start_process(PYTHON, write_script(body))
    sampler.stdout.readline()
    *_, report = chainwatch.watch("a.h5", pid=sampler.pid, timeout=5)
    assert report.converged
    assert report.stop_reason == "timeout"
    assert sampler.poll() is None


def test_parent_of_writer_gets_no_signal(start_process):
    body = """
        import os
        for _ in create_sampler("a.h5").sample(p0, iterations=5000):
            if os.path.exists("release"):
                break
        print("done")
    """
    parent = start_process("bash", "-c", '"$@"; true', "-", PYTHON, write_script(body))
    result = call_cli("watch", "a.h5", "--pid", parent.pid)
    Path("release").touch()
    assert result.returncode == 2
    assert "it is not the writer" in result.stderr
    assert "chainwatch run" in result.stderr
    output, _ = parent.communicate(timeout=120)
    assert output == "done\n"
    assert parent.returncode == 0


def test_watch_ends_when_process_exits(start_process):
    sampler = start_process(PYTHON, write_script("create_sampler('a.h5').run_mcmc(p0, 50)"))
    *_, report = chainwatch.watch("a.h5", pid=sampler.pid)
    assert report.steps == 50
    assert not report.converged
    assert report.stop_reason == "process_ended"


def test_process_that_reuses_pid_gets_no_signal(start_process, monkeypatch):
    process = start_process("sleep", 600)
    writer = WriterProcess(process.pid, "a.h5")
    monkeypatch.setattr(psutil.Process, "_get_ident", lambda self: (self.pid, "a later start"))
    writer.terminate_process()
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)


def test_frozen_process_resumes_when_watcher_is_killed(start_process):
    Path("a.h5").touch()
    process = psutil.Process(start_process("sleep", 600).pid)
    code = (
        "from chainwatch.watcher.process import WriterProcess\n"
        f"with WriterProcess({process.pid}, 'a.h5').freeze_between_writes() as is_safe:\n"
        "    print(is_safe, flush=True)\n"
        "    input()\n"
    )
    watcher = start_process(PYTHON, "-c", code, stdin=subprocess.PIPE)
    assert watcher.stdout.readline() == "True\n"
    assert process.status() == psutil.STATUS_STOPPED
    watcher.kill()
    wait_until(lambda: process.status() == psutil.STATUS_SLEEPING)
