"""``chainwatch run`` on unmodified scripts: its flags, its output and its exit codes."""

import json
import re
import time
from pathlib import Path

import emcee
import pytest

from support.emcee_runs import (
    CHAIN_PATH,
    ManualClock,
    assert_unit_gaussian,
    call_run_command,
    read_stored_step_count,
    write_fast_script,
)
from support.reports import parse_last_json_line


@pytest.fixture
def script():
    """A script that asks for 300 steps, and prints how many it took."""
    return write_fast_script("""
        sampler = create_fast_sampler()
        sampler.run_mcmc(p0, 300)
        print(sampler.iteration)
    """)


@pytest.fixture
def _simulate_sleep(monkeypatch):
    monkeypatch.setattr(time, "sleep", ManualClock(monkeypatch).advance)


def read_status():
    return json.loads(Path("status.json").read_text())


def test_script_takes_every_step_without_discard(script):
    result = call_run_command("--json", script)
    assert result.returncode == 0
    assert "300" in result.stdout.splitlines()
    assert parse_last_json_line(result.stdout.splitlines()[-1])["stop_reason"] == "max_steps"


def test_file_holds_every_step_without_discard():
    script = write_fast_script(f"create_fast_sampler('{CHAIN_PATH}').run_mcmc(p0, 300)")
    assert call_run_command(script).returncode == 0
    assert_unit_gaussian(emcee.backends.HDFBackend(CHAIN_PATH).get_chain(discard=200))


def test_suggested_discard_flag_ends_run_at_reported_step(script):
    log_lines = call_run_command(script).stderr.splitlines()
    (suggestion,) = [line for line in log_lines if "--discard" in line]
    assert "nothing depends on the step count (a preallocated array, a reshape" in suggestion
    converged_step = int(re.search(r"converged at step (\d+)", suggestion)[1])
    discard = re.search(r"--discard (\d+)", suggestion)[1]

    fixed_result = call_run_command("--discard", discard, script)
    assert int(fixed_result.stdout) == pytest.approx(converged_step, rel=0.05)
    auto_result = call_run_command("--discard", "auto", script)
    assert int(auto_result.stdout) == converged_step


@pytest.mark.parametrize("discard", ["-1", "2.5", "True", "all", "[3]"])
def test_invalid_discard_flag_exits_2(script, discard):
    result = call_run_command(f"--discard={discard}", script)
    assert result.returncode == 2
    assert "number of steps" in result.stderr


@pytest.mark.parametrize(
    "flags", [["--names", "a,b,c"], ["--blobs"], ["--params", "mass"]], ids=lambda flags: flags[0]
)
def test_flag_that_does_not_fit_sampler_exits_2_at_once(script, flags):
    result = call_run_command(*flags, script)
    assert result.returncode == 2
    assert result.stdout == ""
    assert "Traceback" not in result.stderr


@pytest.mark.usefixtures("_simulate_sleep")
def test_timeout_in_converged_burn_in_ends_script_before_reset():
    script = write_fast_script(f"""
        def model(coords):
            time.sleep(0.01)
            return log_prob(coords)

        sampler = create_fast_sampler("{CHAIN_PATH}", function=model)
        sampler.run_mcmc(None if sampler.iteration else p0, 5000)
        try:
            sampler.reset()
        except Exception:
            pass
        print("not reached")
    """)
    for job_count in (1, 2):
        result = call_run_command("--timeout", 2, script)
        assert "| converged" in result.stderr
        assert result.returncode == 3
        assert result.stdout == ""
        assert read_stored_step_count() == pytest.approx(200 * job_count, rel=0.05)


@pytest.mark.usefixtures("_simulate_sleep")
def test_run_call_in_script_obeys_timeout_and_status_flags():
    script = write_fast_script("""
        import chainwatch

        def model(coords):
            time.sleep(0.01)
            return log_prob(coords)

        sampler = create_fast_sampler(function=model)
        report = chainwatch.run(sampler, p0, 1000, criteria=chainwatch.Criteria(ess=1e12))
        print(report.stop_reason)
    """)
    result = call_run_command("--timeout", 2, "--status", "status.json", script)
    assert result.returncode == 3
    assert result.stdout == "timeout\n"
    assert result.stderr.count("(timeout)") == 1
    assert read_status()["stop_reason"] == "timeout"


def test_empty_stop_file_ends_script_without_convergence():
    script = write_fast_script("""
        def model(coords):
            open("done", "w").close()
            return log_prob(coords)

        create_fast_sampler(function=model).run_mcmc(p0, 50)
    """)
    result = call_run_command("--stop-file", "done", "--json", script)
    assert result.returncode == 3
    assert parse_last_json_line(result.stdout)["stop_reason"] == "stop_file"


def test_nonzero_mpi_rank_reports_if_it_samples(script, monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "1")
    monkeypatch.setenv("PMI_RANK", "1")
    result = call_run_command("--status", "status.json", script)
    assert result.returncode == 0
    assert "| converged" in result.stderr
    assert read_status()["converged"]


@pytest.mark.parametrize(
    "arguments",
    [["-m", "no_such_module"], ["ls"], ["no-such-command"]],
    ids=["missing-module", "binary", "missing-command"],
)
def test_target_that_is_not_python_exits_2(arguments):
    assert call_run_command(*arguments).returncode == 2
