"""The burn-in covers transients and restarts, and `auto_burnin` follows emcee's tau."""

import math

import emcee
import numpy as np
import pytest

import chainwatch
from support.faulty_chains import assert_single_problem
from support.reports import evaluate_chain
from support.samplers import compute_gaussian_log_prob, create_gaussian_sampler, draw_initial_state
from support.synthetic import generate_ar1_chain, write_emcee


def test_burn_in_covers_transient_of_one_walker(chain):
    chain[:2000, 3] += 100
    report = evaluate_chain(chain)
    assert report.converged
    assert report.burn_in >= 2000


def test_transient_over_half_of_run_prevents_convergence(chain):
    chain[:2000, 3] += 100
    assert not evaluate_chain(chain[:3900]).converged


def test_burn_in_covers_restart_in_first_half(chain):
    chain[:2000] += 9
    report = evaluate_chain(chain, compute_gaussian_log_prob(chain))
    assert report.converged
    assert 2000 <= report.burn_in < 2200


def test_burn_in_covers_initial_steps_outside_prior(chain, log_prob):
    log_prob[:500, 2] = -np.inf
    report = evaluate_chain(chain, log_prob)
    assert report.converged
    assert report.burn_in >= 500


@pytest.mark.parametrize("step_count", [1, 3, 100, 2000])
@pytest.mark.parametrize(("shift", "scale"), [(8, 1), (0, 1e-4)], ids=["jump", "collapse"])
def test_restart_after_burn_in_is_discontinuity(chain, step_count, shift, scale):
    report = evaluate_chain(np.concatenate([chain, scale * chain[:step_count] + shift]))
    assert_single_problem(report, "discontinuity")


def test_auto_burnin_is_three_emcee_taus_for_array_and_backend(chain, log_prob):
    expected = math.ceil(3 * emcee.autocorr.integrated_time(chain[3000:], tol=0).max())
    backend = emcee.backends.HDFBackend(write_emcee("a.h5", chain, log_prob, name="x"), name="x")
    backend.open = None  # any read through the backend would lock the file
    assert chainwatch.auto_burnin(chain) == expected
    assert chainwatch.auto_burnin(backend) == expected


def test_auto_burnin_is_at_most_half_of_chain(chain):
    assert chainwatch.auto_burnin(chain, factor=1000) == 3000


def test_auto_burnin_is_zero_under_four_steps():
    sampler = create_gaussian_sampler()
    assert chainwatch.auto_burnin(sampler) == 0
    sampler.run_mcmc(draw_initial_state(sampler), 3)
    assert chainwatch.auto_burnin(sampler) == 0


def test_auto_burnin_is_half_of_constant_chain():
    assert chainwatch.auto_burnin(np.ones((101, 4, 2))) == 50


def test_auto_burnin_is_zero_for_antithetic_chain():
    assert chainwatch.auto_burnin(generate_ar1_chain((400, 4, 1), tau=0.05)[0]) == 0


def test_auto_burnin_rejects_negative_factor():
    with pytest.raises(ValueError, match="factor"):
        chainwatch.auto_burnin(np.zeros((9, 4, 1)), -1)
