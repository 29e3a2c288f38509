"""A signal or a kill at any instant leaves a file that stock emcee resumes."""

import shutil
import signal
from pathlib import Path

import emcee
import h5py
import pytest

import chainwatch
from support.emcee_runs import (
    CHAIN_PATH,
    assert_matches_plain_emcee,
    create_file_sampler,
    read_stored_step_count,
    run_until_step,
)
from support.processes import CHAINWATCH, wait_until, write_script
from support.trials.signals import ResumeResult, WriterMode, run_kill_trials

each_compression = pytest.mark.parametrize("compression", [None, "gzip"], ids=["plain", "gzip"])


@pytest.mark.parametrize(
    ("signal_name", "expected_exit_code"),
    [
        ("SIGINT", 130),
        ("SIGTERM", -signal.SIGTERM),
        ("SIGHUP", -signal.SIGHUP),
        ("SIGUSR1", -signal.SIGUSR1),
        ("SIGALRM", -signal.SIGALRM),
    ],
)
def test_signal_during_write_is_deferred_to_its_end(start_process, signal_name, expected_exit_code):
    script = write_script(f"""
        import h5py, os, signal

        call_count = 0
        real_flush = h5py.File.flush

        def model(coords):
            global call_count
            call_count += 1
            return log_prob(coords)

        def signal_and_flush(file):
            if call_count > 100:  # 50 steps
                os.kill(os.getpid(), signal.{signal_name})
            real_flush(file)

        h5py.File.flush = signal_and_flush
        create_sampler("{CHAIN_PATH}", model).run_mcmc(p0, 77)
    """)
    assert start_process(*CHAINWATCH, "run", script).wait(60) == expected_exit_code
    chain = emcee.backends.HDFBackend(CHAIN_PATH).get_chain()
    assert read_stored_step_count() == len(chain) >= 50


def test_sigterm_ends_model_in_compiled_code_while_steps_are_buffered(start_process):
    script = write_script(f"""
        call_indices = iter(range(10**6))

        def model(coords):
            if next(call_indices) == 20:  # after 9 steps
                open("busy", "w").close()
                sum(range(10**13))  # Python runs no signal handler within this call
            return log_prob(coords)

        create_sampler("{CHAIN_PATH}", model).run_mcmc(p0, 99)
    """)
    process = start_process(*CHAINWATCH, "run", script)
    wait_until(Path("busy").exists)
    process.terminate()
    assert process.wait(60) == -signal.SIGTERM
    assert 1 <= chainwatch.check(CHAIN_PATH).steps < 9


@each_compression
def test_file_resumes_exactly_after_sigterm_at_random_instants(tmp_path, compression):
    results = run_kill_trials(tmp_path, 8, compression, signal.SIGTERM, WriterMode.FREQUENT_WRITES)
    assert results == {ResumeResult.EXACT: 8}


@each_compression
def test_file_resumes_exactly_from_its_state_after_any_flush(compression, monkeypatch):
    def flush_and_copy(file):
        real_flush(file)
        copy_paths.append(shutil.copy(CHAIN_PATH, f"copy-{len(copy_paths)}.h5"))

    real_flush = h5py.File.flush
    copy_paths = []
    sampler = create_file_sampler(backend_options={"compression": compression})
    run_until_step(sampler, 200)
    with monkeypatch.context() as patch:
        patch.setattr(h5py.File, "flush", flush_and_copy)
        run_until_step(sampler, 700)

    step_counts = [read_stored_step_count(path) for path in copy_paths]
    assert step_counts[0] == 200
    assert step_counts[-2] < 700  # only the last flush makes the new rows count
    assert step_counts[-1] == 700
    for path, step_count in zip(copy_paths, step_counts, strict=True):
        create_file_sampler(path).run_mcmc(None, 3)
        assert_matches_plain_emcee(create_file_sampler(path), step_count + 3)
