"""The watcher beside real samplers, on the real clock."""

import os
import shlex
from pathlib import Path

import pytest

import chainwatch
from support.live_samplers import RELAXED_CRITERIA, RELAXED_CRITERIA_FLAGS, write_throttled_script
from support.processes import CHAINWATCH, PYTHON, ROOT, call_cli, run_cli, wait_until, write_script
from support.reports import parse_last_json_line, parse_strict_json
from support.simulation import CONVERGED_STEP_COUNT, Simulation, draw_steps, read_json
from support.synthetic import append_emcee, write_emcee

# Appends the step count and its own arguments to the file "commands".
LOGGING_COMMAND = ["sh", "-c", 'echo "$CHAINWATCH_STEPS" "$@" >> commands', "sh"]


def test_watch_waits_for_sampler_then_writes_files_and_runs_command(start_process):
    Path("stop").write_text((ROOT / "tests/data/stop-version-1.json").read_text())
    command = shlex.join([*LOGGING_COMMAND, "$HOME; x"])
    flags = ["--json", "--status", "status.json", "--stop-file", "stop", "--on-converged", command]
    watcher = start_process(*CHAINWATCH, "watch", "run.h5", *flags, *RELAXED_CRITERIA_FLAGS)
    assert parse_strict_json(watcher.stdout.readline())["steps"] == 0
    assert not Path("stop").exists()

    script = write_throttled_script("create_throttled_sampler('run.h5').run_mcmc(p0, 10**6)", 400)
    sampler = start_process(PYTHON, script)
    output, _ = watcher.communicate(timeout=120)
    record = parse_last_json_line(output)
    assert watcher.returncode == 0
    assert record["converged"]
    assert sampler.poll() is None
    status = parse_strict_json(Path("status.json").read_text())
    assert status["steps"] == record["steps"]
    assert status["criteria"]["ess"] == 200
    assert status["time"]
    assert Path("stop").exists()
    assert Path("commands").read_text() == f"{record['steps']} $HOME; x\n"


def test_one_stop_file_stops_several_runs(start_process):
    script = write_throttled_script(
        "create_throttled_sampler(sys.argv[1]).run_mcmc(p0, 10**6); print('saved')"
    )
    paths = ["a.h5", "bb.h5"]
    runs = [start_process(*CHAINWATCH, "run", "--stop-file=stop", script, path) for path in paths]
    assert call_cli("watch", *paths, "--stop-file=stop", *RELAXED_CRITERIA_FLAGS).returncode == 0
    for run in runs:
        output, _ = run.communicate(timeout=60)
        assert output == "saved\n"
        assert run.returncode == 0


def test_stop_file_that_ends_burn_in_is_withdrawn_for_production_run(start_process):
    statements = """
        sampler = create_throttled_sampler("a.h5")
        state = sampler.run_mcmc(p0, 10**6)
        sampler.reset()
        sampler.log_prob_fn.f.call_count = 0  # a fast start again
        sampler.run_mcmc(state, 10**6)
    """
    script = write_throttled_script(statements)
    run = start_process(*CHAINWATCH, "run", "--stop-file", "stop", script)
    options = {"stop_file": "stop", "on_converged": LOGGING_COMMAND, "timeout": 120}
    *_, report = chainwatch.watch("a.h5", criteria=RELAXED_CRITERIA, **options)
    assert run.wait(60) == 0
    assert report.converged
    assert chainwatch.check("a.h5", criteria=RELAXED_CRITERIA).converged
    assert Path("commands").read_text() == f"{report.steps}\n"


def test_run_ignores_stop_file_of_other_chain():
    with pytest.MonkeyPatch.context() as monkeypatch:
        simulation = Simulation(monkeypatch)
        simulation.write_chain("other.h5", CONVERGED_STEP_COUNT, at_time=1)
        simulation.run_watch("other.h5", stop_file="other.stop")
    statements = """
        import os
        os.rename("other.stop", "stop")
        create_throttled_sampler().run_mcmc(p0, 400)
    """
    script = write_throttled_script(statements, fast_step_count=0, call_seconds=0.002)
    result = run_cli("run", "--stop-file", "stop", script)
    assert result.returncode == 3
    assert "step 400 " in result.stderr
    assert "another chain" in result.stderr


@pytest.mark.parametrize(
    "context", ["contextlib.nullcontext()", "sampler.backend.open('a')"], ids=["closed", "open"]
)
def test_watch_stalls_after_writer_is_killed(start_process, context):
    """The kill comes at a fixed point, since one within a write can corrupt emcee's file."""
    body = f"""
        import contextlib
        sampler = create_sampler("a.h5")
        for _ in sampler.sample(p0, iterations=10**6):
            if sampler.iteration == 30:
                with {context}:
                    print(flush=True)
                    time.sleep(600)
    """
    writer = start_process(PYTHON, write_script(body))
    writer.stdout.readline()
    writer.kill()
    writer.wait()
    result = call_cli("watch", "a.h5", "--stall", "2", "--timeout", "60", "--json")
    record = parse_last_json_line(result.stdout)
    assert result.returncode == 4
    assert record["stop_reason"] == "stalled"
    assert record["steps"] == 30
    assert record["error"] is None


def test_watch_continues_after_full_disk_and_closed_pipe(start_process):
    write_emcee("a.h5", *draw_steps(20))
    flags = ["--status", "/dev/full", "--stop-file", "stop"]
    watcher = start_process(*CHAINWATCH, "watch", "a.h5", *flags)
    assert "No space left" in watcher.stdout.readline() + watcher.stdout.readline()
    watcher.stdout.close()
    append_emcee("a.h5", *draw_steps(CONVERGED_STEP_COUNT, seed=1))
    assert watcher.wait(60) == 0
    assert watcher.stderr.read() == ""
    assert Path("stop").exists()


class TestMoreFilesThanDescriptors:
    CONVERGED_FILE_COUNT = 40
    LIMITED_COMMAND = ("bash", "-c", 'ulimit -n 32; exec "$@"', "-", *CHAINWATCH)

    @pytest.fixture
    def paths(self):
        steps = draw_steps(CONVERGED_STEP_COUNT)
        paths = [write_emcee(f"{index}.h5", *steps) for index in range(self.CONVERGED_FILE_COUNT)]
        write_emcee("short.h5", *draw_steps(20))
        Path("invalid.h5").write_text("no chain")
        return [*paths, "short.h5", "invalid.h5"]

    def test_check_each_reports_every_file(self, paths, start_process):
        process = start_process(*self.LIMITED_COMMAND, "check", "--each", "--json", *paths)
        output, _ = process.communicate(timeout=120)
        records = [parse_strict_json(line) for line in output.splitlines()]
        assert [record["file"] for record in records] == paths
        expected_verdicts = [True] * self.CONVERGED_FILE_COUNT + [False, False]
        assert [record["converged"] for record in records] == expected_verdicts
        assert "not an HDF5" in records[-1]["error"]
        assert process.returncode == 2

    def test_watch_each_reports_every_file(self, paths, start_process):
        paths.append("late.h5")
        watcher = start_process(*self.LIMITED_COMMAND, "watch", "--each", "--status=all", *paths)
        wait_until(lambda: os.path.exists("all"))
        append_emcee("short.h5", *draw_steps(CONVERGED_STEP_COUNT, seed=1))
        write_emcee("late.h5", *draw_steps(CONVERGED_STEP_COUNT))
        output, _ = watcher.communicate(timeout=120)
        assert len(output.splitlines()) == len(paths)
        assert output.count("| converged") == len(paths) - 1
        assert len(read_json("all")["fits"]) == len(paths)
