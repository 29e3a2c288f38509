"""The watcher's unit tests run on a simulated clock."""

import pytest

from support.simulation import Simulation


@pytest.fixture
def simulation(monkeypatch, caplog):
    caplog.set_level("INFO", logger="chainwatch")
    return Simulation(monkeypatch)
