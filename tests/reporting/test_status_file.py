"""The watcher's status file."""

from pathlib import Path

import pytest

import chainwatch
from support.simulation import (
    CONVERGED_STEP_COUNT,
    Simulation,
    draw_bimodal_steps,
    read_json,
)


@pytest.fixture
def simulation(monkeypatch):
    return Simulation(monkeypatch)


def test_status_file_has_state_of_each_fit(simulation):
    simulation.write_chain("converged.h5", CONVERGED_STEP_COUNT)
    simulation.write_chain("stalled.h5", 30)
    simulation.write_chain("gave_up.h5", draw_bimodal_steps(2500))
    simulation.write_chain("blocked.h5", draw_bimodal_steps(1000))
    simulation.write_chain("running.h5", 30)
    Path("error.h5").write_text("no chain")
    for append_time in range(3, 20, 3):
        simulation.append_steps("running.h5", 1, at_time=append_time)
        simulation.append_steps("blocked.h5", draw_bimodal_steps(1, append_time), append_time)
    states = ["waiting", "running", "blocked", "stalled", "converged", "gave_up", "error"]
    paths = [f"{state}.h5" for state in states]
    simulation.run_watch(paths, each=True, stall=10, timeout=20, give_up=True, status="all.json")
    record = read_json("all.json")
    assert [fit["file"] for fit in record["fits"]] == paths
    assert [fit["state"] for fit in record["fits"]] == states
    assert record["converged"] is False


def test_foreign_file_that_appears_at_status_path_is_kept(simulation, caplog):
    simulation.write_chain("a.h5", CONVERGED_STEP_COUNT)
    reports = chainwatch.watch("a.h5", status="notes")
    Path("notes").write_text("a thesis")
    assert list(reports)[-1].converged
    assert Path("notes").read_text() == "a thesis"
    assert "did not write" in caplog.text
