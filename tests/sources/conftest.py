"""The readers wait for writes in flight, so their unit tests run on a simulated clock."""

import pytest

from support.simulation import Simulation


@pytest.fixture(autouse=True)
def simulation(monkeypatch):
    return Simulation(monkeypatch)
