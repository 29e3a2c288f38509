"""A steered run that is resumed from a file or a pickle."""

import pickle
from functools import cache

import h5py
import numpy as np
import pytest

import chainwatch
from support.steered_runs import create_file_sampler, run_steered, steer_to_step
from support.synthetic import write_emcee
from support.targets.target import prepare_run
from support.trials.steering import STEERING_TARGETS

# The steps at which each job ends.
JOB_END_STEPS = {
    "gaussian 5-D": (1, 2, 40, 110, 111, 160, 210),  # the expansion, and skipped fits
    "strong line, prior": (1, 2, 40, 110, 111, 160, 200, 240),  # each phase of the mode search
    "Rosenbrock": (40, 110, 170, 190),  # holds, and a thinned history
}


@pytest.fixture(params=JOB_END_STEPS)
def target_name(request, monkeypatch):
    if request.param == "Rosenbrock":
        monkeypatch.setattr("chainwatch.steering.history._MAX_FITTED_ROW_COUNT", 60)
    return request.param


@cache
def run_without_interruption(target_name):
    sampler, initial_state, _ = prepare_run(STEERING_TARGETS[target_name], 0)
    steer_to_step(sampler, JOB_END_STEPS[target_name][-1], initial_state)
    return sampler.get_chain(), chainwatch.check(sampler).waiting_for


def assert_equals_uninterrupted_run(sampler, target_name):
    expected_chain, expected_waiting_for = run_without_interruption(target_name)
    np.testing.assert_array_equal(sampler.get_chain(), expected_chain)
    assert chainwatch.check(sampler).waiting_for == expected_waiting_for


def test_run_resumed_from_file_equals_uninterrupted_run(target_name):
    target = STEERING_TARGETS[target_name]
    sampler, initial_state, _ = prepare_run(target, 0)
    for end_step in JOB_END_STEPS[target_name]:
        random_state = sampler.random_state
        sampler = create_file_sampler("a.h5", *initial_state.shape, function=target.log_prob)
        sampler.random_state = random_state
        steer_to_step(sampler, end_step, initial_state)
    assert_equals_uninterrupted_run(sampler, target_name)


def test_run_resumed_from_pickle_equals_uninterrupted_run(target_name):
    sampler, initial_state, _ = prepare_run(STEERING_TARGETS[target_name], 0)
    for end_step in JOB_END_STEPS[target_name]:
        sampler.backend = pickle.loads(pickle.dumps(sampler.backend))
        steer_to_step(sampler, end_step, initial_state)
    assert_equals_uninterrupted_run(sampler, target_name)


def test_resumed_run_keeps_burn_in():
    first_report = run_steered(create_file_sampler("a.h5"))
    assert chainwatch.check("a.h5").burn_in == first_report.burn_in
    report = steer_to_step(create_file_sampler("a.h5"), 250)
    assert report.steps == 250
    assert report.burn_in < 20
    assert report.tau.max() < 2


def write_version_1_file(converged_chain, stored_values):
    chain, log_prob = converged_chain
    write_emcee("a.h5", chain[:3000], log_prob[:3000])
    with h5py.File("a.h5", "a") as file:
        file["mcmc"].attrs["chainwatch_steered"] = np.array(stored_values, np.int64)


@pytest.mark.parametrize("stored_values", [[900, 0, 0], [900, 0, 1]], ids=str)
def test_check_applies_burn_in_of_version_1_record(converged_chain, stored_values):
    write_version_1_file(converged_chain, stored_values)
    report = chainwatch.check("a.h5", criteria=chainwatch.Criteria(taus=20))
    assert report.converged
    assert report.burn_in == 900


def test_check_applies_hold_of_version_1_record(converged_chain):
    write_version_1_file(converged_chain, [0, 3100, 0])
    assert not chainwatch.check("a.h5", criteria=chainwatch.Criteria(taus=20)).converged


@pytest.mark.parametrize(
    ("stored_values", "min_burn_in"),
    [([900, 0, 0], 900), ([900, 0, 1], 900), ([0, 3100, 0], 3000)],
    ids=str,
)
def test_run_resumes_from_version_1_record(converged_chain, stored_values, min_burn_in):
    write_version_1_file(converged_chain, stored_values)
    sampler = create_file_sampler("a.h5")
    report = steer_to_step(sampler, 3100)
    assert min_burn_in <= report.burn_in < min_burn_in + 20
    assert chainwatch.check("a.h5").burn_in == report.burn_in
    chain, _ = converged_chain
    np.testing.assert_array_equal(sampler.get_chain()[:3000], chain[:3000])
