"""When the PyMC callback interrupts. ``tests/integration`` runs it with PyMC itself."""

from types import SimpleNamespace

import pytest

import chainwatch
from support.emcee_runs import ManualClock


class Trace(list):
    def point(self, index):
        return {"x": self[index]}


def test_callback_delays_interrupt_until_pymc_would_keep_every_chain(monkeypatch):
    clock = ManualClock(monkeypatch)
    callback = chainwatch.pymc_callback(chains=2, timeout=10)
    traces = [Trace(), Trace()]

    def add_draws(chain_index, draw_count):
        trace = traces[chain_index]
        for _ in range(draw_count):
            trace.append(float(len(trace)))
            callback(trace, SimpleNamespace(chain=chain_index, tuning=False, stats=[]))

    add_draws(0, 20)
    clock.advance(11)
    with pytest.raises(KeyboardInterrupt):
        add_draws(1, 20)
    # Two chains of 10 draws are as many as the first chain alone has.
    assert len(traces[1]) == 10
