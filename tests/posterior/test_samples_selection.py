"""The draws that `samples` retains, and their values."""

import numpy as np
import pytest

import chainwatch
from support.posteriors import get_gaussian_chain
from support.synthetic import write_stan

CHAIN, _ = get_gaussian_chain()


def test_samples_discards_warm_up_despite_shorter_burn_in():
    path = write_stan("run.csv", CHAIN[:, 0], warm_up=100)
    draws = chainwatch.samples(path, burn_in=0, thin=1)
    assert draws.array == pytest.approx(CHAIN[100:, 0], abs=1e-6)


def test_samples_unwraps_angle_around_its_median():
    angles = 0.3 * CHAIN[..., :1] + 0.1
    draws = chainwatch.samples(angles % (2 * np.pi), burn_in=0, thin=1, periodic={"p0": 2 * np.pi})
    np.testing.assert_allclose(draws["p0"], angles.ravel(), atol=1e-12)
