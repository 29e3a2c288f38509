"""The command ``run``: the script's environment, exit codes, output, pools and stored flags."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import chainwatch
from support.processes import CHAINWATCH, PYTHON, call_cli, run_cli, write_script
from support.reports import parse_last_json_line

RUN_UNTIL_CONVERGED = ("run", "--discard=auto", "--rhat=2", "--taus=0", "--ess=0")
LONG_FIT = "create_sampler().run_mcmc(p0, 10**9)"
SHORT_FIT = "create_sampler().run_mcmc(p0, 10)"


def test_script_gets_own_name_arguments_stdin_directory_and_logging():
    os.mkdir("code")
    Path("code/sibling.py").write_text("VALUE = 5")
    body = """
        import logging, sibling
        logging.basicConfig(level=logging.INFO)
        sampler = create_sampler()
        sampler.run_mcmc(p0, 10**6)
        print(__name__, sys.argv, input(), sibling.VALUE, sampler.iteration < 3000)
    """
    script = write_script(body, "code/fit.py")
    result = run_cli("run", "--discard", "auto", script, "--", "--ess", "1", input="typed\n")
    assert result.stdout == "__main__ ['code/fit.py', '--', '--ess', '1'] typed 5 True\n"
    assert result.returncode == 0
    assert result.stderr.count("| converged") == 1


@pytest.mark.parametrize(
    ("flags", "body", "exit_code"),
    [
        pytest.param([], SHORT_FIT, 3, id="too short"),
        pytest.param(["--no-stop"], SHORT_FIT, 0, id="no-stop"),
        pytest.param(["--timeout", "0.2", "--ess", "1e9"], LONG_FIT, 3, id="timeout"),
        pytest.param([], f"{LONG_FIT}; sys.exit(7)", 7, id="script's own code"),
        pytest.param([], f"{LONG_FIT}; sys.exit()", 0, id="exit without code"),
        pytest.param([], f"{SHORT_FIT}; {LONG_FIT}", 3, id="first of two fits too short"),
        pytest.param([], "raise ValueError('from the script')", 1, id="exception"),
        pytest.param([], "pass", 2, id="no sampler"),
    ],
)
def test_run_returns_exit_code(flags, body, exit_code):
    result = run_cli(*RUN_UNTIL_CONVERGED, *flags, write_script(body))
    assert result.returncode == exit_code
    assert ("Traceback" in result.stderr) == (exit_code == 1)
    assert "usage:" not in result.stderr


def test_run_applies_minimums_and_keeps_json_and_log_apart_from_progress_bar():
    script = write_script("create_sampler().run_mcmc(p0, 50_000, progress=True)")
    result = run_cli("run", "--min-steps", "4000", "--min-burn-in", "1000", "--json", script)
    record = parse_last_json_line(result.stdout)
    assert record["converged"]
    assert record["burn_in"] == 1000
    assert 4000 <= record["steps"] < 4100
    assert f"{record['steps']}/50000" in result.stderr
    report_lines = [line for line in result.stderr.splitlines() if "R-hat" in line]
    assert report_lines
    assert all(line.startswith("step") for line in report_lines)


@pytest.mark.parametrize("start_method", ["fork", "spawn", "forkserver"])
def test_run_reports_once_with_process_pool(start_method):
    body = f"""
        import multiprocessing
        if __name__ == "__main__":
            with multiprocessing.get_context("{start_method}").Pool(2) as pool:
                create_sampler(pool=pool).run_mcmc(p0, 10**6)
    """
    result = run_cli(*RUN_UNTIL_CONVERGED, write_script(body))
    assert result.returncode == 0
    assert result.stderr.count("| converged") == 1


def test_run_reports_once_with_mpi_pool():
    body = """
        from schwimmbad import MPIPool
        with MPIPool() as pool:
            if not pool.is_master():
                pool.wait()
                sys.exit(0)
            create_sampler(pool=pool).run_mcmc(p0, 10**6)
        print("saved")
    """
    mpiexec = shutil.which("mpiexec", path=Path(PYTHON).parent)
    launcher = [mpiexec, "-launcher", "fork", "-hosts", "127.0.0.1", "-n", "2"]
    result = subprocess.run(
        [*launcher, *CHAINWATCH, *RUN_UNTIL_CONVERGED, write_script(body)],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | {"FI_PROVIDER": "shm", "UCX_TLS": "self,sm"},
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout == "saved\n"
    assert result.stderr.count("| converged") == 1


def test_flags_of_run_are_stored_and_can_be_overridden():
    flags = ["--names=m,b", "--ess=200", "--taus=10", "--rhat=1.05", "--skip-walkers=2"]
    script = write_script("create_sampler('a.h5').run_mcmc(p0, 9000)")
    assert run_cli("run", *flags, "--discard=300", script).returncode == 0

    record = parse_last_json_line(call_cli("check", "a.h5", "--json", "--taus", 5).stdout)
    assert record["converged"]
    assert record["burn_in"] == 300
    assert record["skipped_walkers"] == [2]
    assert record["criteria"]["ess"] == 200
    assert record["criteria"]["taus"] == 5

    overrides = ["--skip-walkers", "", "--min-burn-in", 0]
    record = parse_last_json_line(call_cli("check", "a.h5", "--json", *overrides).stdout)
    assert record["burn_in"] < 300
    assert record["skipped_walkers"] == []
    assert list(chainwatch.watch("a.h5", timeout=60))[-1].converged
