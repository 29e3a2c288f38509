"""The totals of a Hamiltonian sampler's diagnostics do not depend on the size of the batches."""

import numpy as np
import pytest

from chainwatch.stats.nuts import NutsStats


@pytest.mark.parametrize("batch_count", [1, 7, 100])
def test_nuts_totals_match_all_draws(batch_count):
    energy = np.random.default_rng(0).standard_normal(100).cumsum()
    steps = np.arange(100)
    totals = NutsStats()
    for batch in np.array_split(np.c_[steps < 3, steps > 94, energy], batch_count):
        totals = totals.add_draws(batch)
    assert totals.divergence_count == 3
    assert totals.saturated_count == 5
    assert totals.bfmi == pytest.approx(np.sum(np.diff(energy) ** 2) / (100 * energy.var()))
