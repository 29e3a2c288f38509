"""Which of a script's calls form one fit, and which fits get a verdict."""

import copy
import json
import pickle
from pathlib import Path

import pytest

import chainwatch
from support.emcee_runs import (
    CHAIN_PATH,
    MAX_FAST_STEP_COUNT,
    STATIONARY_STATE,
    create_fast_sampler,
)

LONG_STEP_COUNT = MAX_FAST_STEP_COUNT  # a fit of this length converges
SHORT_STEP_COUNT = 20  # and one of this length does not


def reset_after_burn_in():
    sampler = create_fast_sampler()
    sampler.run_mcmc(STATIONARY_STATE, SHORT_STEP_COUNT)
    sampler.reset()
    sampler.run_mcmc(-STATIONARY_STATE, LONG_STEP_COUNT)


def reset_file_after_burn_in():
    sampler = create_fast_sampler(CHAIN_PATH)
    sampler.run_mcmc(STATIONARY_STATE, SHORT_STEP_COUNT)
    sampler.backend.reset(32, 2)
    sampler.run_mcmc(-STATIONARY_STATE, LONG_STEP_COUNT)


def continue_burn_in_with_new_sampler():
    sampler = create_fast_sampler()
    state = sampler.run_mcmc(STATIONARY_STATE, SHORT_STEP_COUNT)
    sampler.reset()
    sampler = create_fast_sampler(CHAIN_PATH)
    sampler.run_mcmc(state, LONG_STEP_COUNT)


def take_unstored_burn_in():
    sampler = create_fast_sampler()
    state = sampler.run_mcmc(STATIONARY_STATE, SHORT_STEP_COUNT, store=False)
    sampler.run_mcmc(state, LONG_STEP_COUNT)


def take_unstored_steps_after_fit():
    sampler = create_fast_sampler()
    state = sampler.run_mcmc(STATIONARY_STATE, LONG_STEP_COUNT)
    sampler.run_mcmc(state, SHORT_STEP_COUNT, store=False)


def leave_unstored_loop_open():
    sampler = create_fast_sampler()
    states = sampler.sample(STATIONARY_STATE, iterations=SHORT_STEP_COUNT, store=False)
    sampler.run_mcmc(next(states), LONG_STEP_COUNT)
    return states


def reset_after_converged_burn_in():
    sampler = create_fast_sampler()
    state = sampler.run_mcmc(STATIONARY_STATE, LONG_STEP_COUNT)
    sampler.reset()
    sampler.run_mcmc(state, SHORT_STEP_COUNT)


def point_backend_at_second_group():
    sampler = create_fast_sampler(CHAIN_PATH)
    sampler.run_mcmc(STATIONARY_STATE, SHORT_STEP_COUNT)
    sampler.backend.name = "second"
    sampler.reset()
    sampler.run_mcmc(STATIONARY_STATE, LONG_STEP_COUNT)


def run_two_samplers():
    create_fast_sampler().run_mcmc(STATIONARY_STATE, SHORT_STEP_COUNT)
    create_fast_sampler(seed=1).run_mcmc(STATIONARY_STATE, LONG_STEP_COUNT)


def reuse_file_for_second_sampler():
    create_fast_sampler(CHAIN_PATH).run_mcmc(STATIONARY_STATE, SHORT_STEP_COUNT)
    sampler = create_fast_sampler(CHAIN_PATH)
    sampler.reset()
    sampler.run_mcmc(STATIONARY_STATE, LONG_STEP_COUNT)


def continue_two_copies_of_sampler():
    sampler = create_fast_sampler()
    sampler.run_mcmc(STATIONARY_STATE, SHORT_STEP_COUNT)
    first_copy = copy.deepcopy(sampler)
    second_copy = copy.deepcopy(sampler)
    first_copy.run_mcmc(None, SHORT_STEP_COUNT)
    second_copy.run_mcmc(None, LONG_STEP_COUNT)
    return sampler, first_copy, second_copy


EXPECTED_VERDICTS = {
    reset_after_burn_in: [True],
    reset_file_after_burn_in: [True],
    continue_burn_in_with_new_sampler: [True],
    take_unstored_burn_in: [True],
    take_unstored_steps_after_fit: [True],
    leave_unstored_loop_open: [True],
    reset_after_converged_burn_in: [False],
    point_backend_at_second_group: [False, True],
    run_two_samplers: [False, True],
    reuse_file_for_second_sampler: [False, True],
    continue_two_copies_of_sampler: [False, True],
}


@pytest.mark.parametrize("run_script", EXPECTED_VERDICTS)
def test_attach_gives_one_verdict_per_stored_chain(run_script):
    with chainwatch.attach(status="status.json") as attachment:
        _live_objects = run_script()  # a script's globals outlive the block too
    expected_verdicts = EXPECTED_VERDICTS[run_script]
    assert [report.converged for report in attachment.reports] == expected_verdicts
    assert json.loads(Path("status.json").read_text())["converged"] == all(expected_verdicts)


def test_file_reopened_for_each_chunk_is_one_fit(caplog):
    with chainwatch.attach() as attachment:
        create_fast_sampler(CHAIN_PATH).run_mcmc(STATIONARY_STATE, 10)
        for _ in range(19):
            create_fast_sampler(CHAIN_PATH).run_mcmc(None, 10)
    assert [report.steps for report in attachment.reports] == [200]
    assert len(caplog.records) < 10


def test_sampler_pickled_in_earlier_block_is_one_fit():
    sampler = create_fast_sampler()
    with chainwatch.attach():
        sampler.run_mcmc(STATIONARY_STATE, 30)
    with chainwatch.attach() as attachment:
        pickle.loads(pickle.dumps(sampler)).run_mcmc(None, 30)
    assert [report.steps for report in attachment.reports] == [60]
