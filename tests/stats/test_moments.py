"""Moments keep their precision, whichever way they are computed."""

import numpy as np
import pytest

from chainwatch.stats.moments import Moments


@pytest.mark.parametrize("axis", [-1, 1])
@pytest.mark.parametrize("offset_count", [0, 1, 4], ids=["no rows", "one row", "all rows"])
def test_varying_draws_keep_precision_far_from_zero(axis, offset_count):
    draws = np.random.default_rng(0).standard_normal((4, 32, 200))
    draws[:offset_count] += 1e6
    moments = Moments.from_varying_draws(draws, axis)
    np.testing.assert_allclose(moments.mean, draws.mean(axis), rtol=1e-12, atol=1e-14)
    np.testing.assert_allclose(moments.variance, draws.var(axis), rtol=1e-12)


def test_varying_draws_give_exactly_zero_variance_for_constant_sample():
    draws = np.random.default_rng(0).standard_normal((4, 32, 200))
    draws[2, 5] = 0.1
    moments = Moments.from_varying_draws(draws)
    assert moments.mean[2, 5] == 0.1
    assert moments.squares[2, 5] == 0


@pytest.mark.parametrize("block_length", [1, 4])
def test_pooled_blocks_equal_moments_of_all_draws(block_length):
    draws = np.random.default_rng(0).standard_normal((3, 100, 2000))
    blocks = Moments.from_draws(draws.reshape(3, 100, -1, block_length))
    pooled = blocks.pool_samples()
    assert pooled.size == 2000
    np.testing.assert_allclose(pooled.mean, draws.mean(axis=-1), atol=1e-14)
    np.testing.assert_allclose(pooled.variance, draws.var(axis=-1), rtol=1e-12)
