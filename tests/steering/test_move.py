"""Short steered runs: what they give, and what they leave in the sampler."""

import pickle

import h5py
import numpy as np
import pytest

import chainwatch
from support.samplers import compute_gaussian_log_prob, create_gaussian_sampler, draw_initial_state
from support.steered_runs import create_file_sampler, patch_proposal_fit, run_steered, steer_to_step
from support.synthetic import generate_ar1_chain, write_emcee


@pytest.fixture(scope="module")
def finished_run():
    sampler = create_gaussian_sampler()
    return sampler, run_steered(sampler)


def test_gaussian_converges_within_130_steps(finished_run):
    _, report = finished_run
    assert report.converged
    assert report.steps < 130


def test_seeded_run_is_reproducible(finished_run):
    expected_sampler, _ = finished_run
    sampler = create_gaussian_sampler()
    run_steered(sampler)
    np.testing.assert_array_equal(sampler.get_chain(), expected_sampler.get_chain())


def test_stored_log_prob_matches_chain(finished_run):
    sampler, _ = finished_run
    expected = compute_gaussian_log_prob(sampler.get_chain())
    np.testing.assert_array_equal(sampler.get_log_prob(), expected)


def test_pickled_sampler_keeps_burn_in(finished_run):
    sampler, report = finished_run
    restored_sampler = pickle.loads(pickle.dumps(sampler))
    assert chainwatch.samples(restored_sampler).report.burn_in == report.burn_in


def test_sampler_keeps_its_own_moves():
    sampler = create_gaussian_sampler()
    original_moves = list(sampler._moves)
    run_steered(sampler, max_steps=5)
    assert sampler._moves == original_moves


def test_hold_is_released_in_stored_record():
    steer_to_step(create_file_sampler("a.h5"), 70)
    with h5py.File("a.h5") as file:
        assert file["mcmc"].attrs["chainwatch_steered"][1] == 0


def test_mode_search_counts_moves_under_thinning():
    sampler = create_gaussian_sampler()
    report = run_steered(sampler, 10 * draw_initial_state(sampler), 30, thin_by=10)
    assert 10 < report.burn_in < 25


def test_model_is_not_called_far_beyond_extent(monkeypatch):
    max_distances = []

    def compute_log_prob(coords):
        max_distances.append(np.abs(coords).max())
        return compute_gaussian_log_prob(coords)

    patch_proposal_fit(monkeypatch, widths=[1e5, 1e5, 1e5])
    steer_to_step(create_gaussian_sampler(function=compute_log_prob), 30)
    assert max(max_distances) < 1e3


def test_three_walkers_are_refused():
    with pytest.raises(ValueError, match="at least 4"):
        run_steered(create_gaussian_sampler(3, 1))


def test_four_walkers_converge():
    assert run_steered(create_gaussian_sampler(4, 1)).converged


def test_ess_of_steered_chain_corrects_bias_of_tau():
    """At a length of 50 tau, emcee's estimate of tau is a sixth too low."""
    exact_tau = 3
    write_emcee("a.h5", *generate_ar1_chain((160, 100, 20), tau=exact_tau))
    unsteered_report = chainwatch.check("a.h5")
    with h5py.File("a.h5", "a") as file:
        file["mcmc"].attrs["chainwatch_steered"] = np.zeros(9 + 4 * 20)
    first_step, last_step = unsteered_report.window
    exact_ess = 100 * (last_step - first_step) / exact_tau
    assert chainwatch.check("a.h5").ess.mean() == pytest.approx(exact_ess, rel=0.05)
    assert unsteered_report.ess.mean() > 1.15 * exact_ess
