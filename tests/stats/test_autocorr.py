"""Tau equals emcee's, however many lags are predicted to be needed."""

import emcee
import numpy as np
import pytest

from chainwatch.stats.autocorr import compute_emcee_tau
from support.synthetic import generate_ar1_chain


def assert_tau_matches_emcee(chain):
    (expected,) = emcee.autocorr.integrated_time(chain, tol=0)
    assert compute_emcee_tau(chain[..., 0].T) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("tau", [0.2, 3, 40, 1000])
@pytest.mark.parametrize("walker_count", [1, 7, 100])
def test_tau_matches_emcee_for_ar1_chain(walker_count, tau):
    assert_tau_matches_emcee(generate_ar1_chain((600, walker_count, 1), tau)[0])


def test_tau_matches_emcee_when_noise_hides_slow_component():
    slow_chain = generate_ar1_chain((600, 16, 1), tau=200)[0]
    noise = np.random.default_rng(1).standard_normal(slow_chain.shape)
    assert_tau_matches_emcee(slow_chain + noise)


def test_tau_is_undefined_if_walker_never_moved():
    draws = generate_ar1_chain((8, 600, 1), tau=1)[0][..., 0]
    draws[3] = 0.1
    assert np.isnan(compute_emcee_tau(draws))
