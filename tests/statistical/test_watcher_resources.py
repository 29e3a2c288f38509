"""The watcher's resources over a long run."""

from support.simulation import Simulation
from support.trials.resource_growth import run_growth_trial


def test_watch_keeps_memory_and_open_files_constant(tmp_path, monkeypatch):
    Simulation(monkeypatch)
    early, final = run_growth_trial(tmp_path, 200_000, write_count=10)
    assert final.resident_megabytes < early.resident_megabytes + 30
    assert final.open_file_count <= early.open_file_count + 4
