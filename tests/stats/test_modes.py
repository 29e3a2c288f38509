"""Splitting the draws of one parameter into modes."""

import numpy as np
import pytest

from chainwatch.stats.modes import split_into_modes
from support.posteriors import generate_mixture_chain


@pytest.mark.parametrize(
    ("separation", "expected_count"), [(3, 1), (4, 2)], ids=["shallow", "deep"]
)
def test_split_into_modes_needs_deep_valley_at_any_sample_size(separation, expected_count):
    rng = np.random.default_rng(0)
    draws = rng.normal(separation * rng.integers(2, size=64_000))
    assert len(split_into_modes(np.sort(draws), ess=len(draws))) == expected_count


@pytest.mark.parametrize(
    ("ess", "expected_count"), [(3200, 2), (50, 1), (np.nan, 1)], ids=["high", "low", "undefined"]
)
def test_split_into_modes_needs_significant_valley(ess, expected_count):
    draws = generate_mixture_chain([0.5, 0.5], [-3, 3], [1, 1])
    assert len(split_into_modes(np.sort(draws, axis=None), ess)) == expected_count


def test_split_into_modes_cuts_at_each_gap():
    clusters = [
        np.linspace(start, start + 1, count) for start, count in [(0, 333), (3, 777), (50, 555)]
    ]
    modes = split_into_modes(np.concatenate(clusters), ess=1e4)
    assert [len(mode) for mode in modes] == [333, 777, 555]
