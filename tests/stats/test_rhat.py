"""`split_rhat` and `walker_group_rhat`, against their definitions."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies

import chainwatch
from support.synthetic import generate_ar1_chain


def test_split_rhat_matches_manual_calculation():
    # The halves are (1, 2) and (3, 4), so the variance is 1/2 within and 2 between them.
    chains = np.array([1, 2, 99, 3, 4]).reshape(1, 5, 1)
    assert chainwatch.split_rhat(chains) == pytest.approx([math.sqrt((0.25 + 2) / 0.5)])


@given(strategies.integers(4, 60), strategies.integers(2, 23), strategies.integers(1, 6))
def test_walker_group_rhat_equals_split_rhat_of_groups(step_count, walker_count, group_count):
    chain = generate_ar1_chain((step_count, walker_count, 2))[0]
    groups = np.array_split(np.arange(walker_count), min(group_count, walker_count))
    group_chains = [chain[:, group[: len(groups[-1])]].reshape(-1, 2) for group in groups]
    expected = chainwatch.split_rhat(group_chains)
    assert chainwatch.walker_group_rhat(chain, group_count) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "compute_rhat",
    [chainwatch.split_rhat, lambda chains: chainwatch.walker_group_rhat(chains.swapaxes(0, 1))],
    ids=["split", "walker groups"],
)
def test_rhat_has_special_values_for_degenerate_chains(compute_rhat):
    chains = generate_ar1_chain((4, 101, 5), tau=1)[0]
    chains[..., 0] = 0.1
    chains[..., 1] = 0.1 * np.arange(4)[:, None]
    chains[2, 7, 2] = np.nan
    chains[1, 50, 3] = np.inf  # the middle step, which neither half holds
    rhat = compute_rhat(chains)
    np.testing.assert_array_equal(rhat[:4], [1, np.inf, np.nan, np.nan])
    assert 0.9 < rhat[4] < 1.1


@pytest.mark.parametrize(
    ("shape", "message"),
    [((2, 3, 1), "4 steps"), ((2, 9), "chains, steps, parameters"), ((0, 9, 1), "one chain")],
    ids=["too short", "two axes", "no chains"],
)
def test_split_rhat_rejects_invalid_shape(shape, message):
    with pytest.raises(ValueError, match=message):
        chainwatch.split_rhat(np.zeros(shape))


def test_walker_group_rhat_rejects_single_walker():
    with pytest.raises(ValueError, match="two walkers"):
        chainwatch.walker_group_rhat(np.zeros((9, 1, 1)))


def test_walker_group_rhat_rejects_zero_groups():
    with pytest.raises(ValueError, match="n_groups"):
        chainwatch.walker_group_rhat(np.zeros((9, 4, 1)), 0)
