"""The command ``watch`` on a simulated clock: its output, exit codes and refusals."""

from pathlib import Path

import pytest

import chainwatch
from support.chain_files import write_stan_chains
from support.processes import call_cli
from support.reports import parse_last_json_line
from support.simulation import CONVERGED_STEP_COUNT, Simulation, draw_bimodal_steps, draw_steps


@pytest.fixture(autouse=True)
def simulation(monkeypatch):
    return Simulation(monkeypatch)


def test_watch_logs_heartbeats_and_exits_4_on_stall(simulation):
    simulation.write_chain("a.h5", 30)
    result = call_cli("watch", "a.h5", "--stall", "4", "--stop-file", "stop")
    assert result.returncode == 4
    assert len(result.stdout.splitlines()) > 2
    assert "(stalled)" in result.stdout
    assert "no new steps for" in result.stdout
    assert simulation.list_signals() == []


def test_watch_exits_3_on_timeout(simulation):
    simulation.write_chain("a.h5", 30)
    result = call_cli("watch", "a.h5", "--timeout", "0:01", "--json", "--stop-file", "stop")
    assert result.returncode == 3
    assert parse_last_json_line(result.stdout)["stop_reason"] == "timeout"
    assert simulation.list_signals() == []


def test_watch_exits_5_after_giving_up(simulation):
    simulation.write_chain("a.h5", draw_bimodal_steps(2500))
    assert call_cli("watch", "a.h5", "--give-up", "--timeout", 60).returncode == 5


def test_watch_each_writes_shared_stop_file_after_last_fit(simulation):
    for path, append_time in [("a.h5", 1), ("b.h5", 20)]:
        simulation.write_chain(path, 20)
        simulation.append_steps(path, CONVERGED_STEP_COUNT, at_time=append_time)
    early_signals = simulation.observe_value(19, simulation.list_signals)
    result = call_cli("watch", "--each", "--stop-file", "stop", "a.h5", "b.h5")
    assert result.returncode == 0
    first_row, second_row = result.stdout.splitlines()
    assert first_row.startswith("a.h5: step 420 | converged")
    assert second_row.startswith("b.h5: step 420 | converged")
    assert early_signals.value == []
    assert simulation.list_signals() == ["stop"]


def test_watch_each_of_directory_without_count_exits_3(simulation):
    Path("fits").mkdir()
    simulation.write_chain("fits/a.h5", CONVERGED_STEP_COUNT)
    result = call_cli("watch", "--each", "fits", "--timeout", 1)
    assert result.returncode == 3
    assert "without --count" in result.stderr
    assert result.stdout.startswith("fits/a.h5: step 400 | converged")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        pytest.param(["--status", "a.h5"], "overwrite", id="status is the chain"),
        pytest.param(["--stop-file", "other.h5"], "overwrite", id="stop file is another chain"),
        pytest.param(["--status", "missing/status"], "does not exist", id="missing directory"),
        pytest.param(["--on-converged", "no-such-program"], "not found", id="missing program"),
        pytest.param(["--timeout", "soon"], "23:30:00", id="invalid timeout"),
        pytest.param(["--names", "a"], "1 names for 2", id="too few names"),
    ],
)
def test_watch_refuses_invalid_flag_and_keeps_chains(simulation, flags, message):
    simulation.write_chain("a.h5", 9)
    simulation.write_chain("other.h5", 9)
    result = call_cli("watch", "a.h5", *flags)
    assert result.returncode == 2
    assert message in result.stderr
    assert chainwatch.check("a.h5").steps == 9
    assert chainwatch.check("other.h5").steps == 9


@pytest.mark.parametrize("flag", ["--status", "--stop-file"])
def test_watch_keeps_chain_that_output_flag_takes_as_its_value(flag):
    """As in ``watch --status *.csv``, where the value of the flag was omitted."""
    paths = write_stan_chains(draw_steps(20)[0][:, :3])
    content = paths[0].read_bytes()
    result = call_cli("watch", flag, *paths)
    assert result.returncode == 2
    assert "did not write" in result.stderr
    assert paths[0].read_bytes() == content
