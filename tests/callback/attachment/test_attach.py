"""`attach` ends a call early only if the user opts in, and never fails the user's run."""

import emcee
import numpy as np
import pytest

import chainwatch
from chainwatch.accumulator.block_accumulator import BlockAccumulator
from support.emcee_runs import (
    CHAIN_PATH,
    MAX_FAST_STEP_COUNT,
    MIN_FAST_STEP_COUNT,
    STATIONARY_STATE,
    create_fast_sampler,
    run_until_step,
)
from support.samplers import create_gaussian_sampler, draw_initial_state


def test_attach_restores_emcee_methods():
    original_attributes = dict(vars(emcee.EnsembleSampler))
    with chainwatch.attach():
        assert emcee.EnsembleSampler.sample is not original_attributes["sample"]
    assert emcee.EnsembleSampler.sample is original_attributes["sample"]
    assert emcee.EnsembleSampler.run_mcmc is original_attributes["run_mcmc"]


@pytest.mark.parametrize("path", [None, CHAIN_PATH], ids=["memory", "file"])
def test_early_stop_ends_only_current_call(path):
    sampler = create_fast_sampler(path)
    next_sampler = create_fast_sampler(seed=1)
    with chainwatch.attach(discard="auto") as attachment:
        state = sampler.run_mcmc(STATIONARY_STATE, 20)
        sampler.reset()
        state = sampler.run_mcmc(state, 10**9)
        next_sampler.run_mcmc(STATIONARY_STATE, 10**9)
    first_report, second_report = attachment.reports
    assert first_report.converged
    assert first_report.steps == sampler.iteration
    assert second_report.converged
    assert second_report.steps == next_sampler.iteration

    reference = create_fast_sampler()
    reference.run_mcmc(STATIONARY_STATE, 20 + sampler.iteration)
    np.testing.assert_array_equal(sampler.get_chain(), reference.get_chain(discard=20))
    np.testing.assert_array_equal(state.coords, reference.get_chain()[-1])


def test_converged_burn_in_does_not_end_call_after_reset():
    sampler = create_fast_sampler()
    with chainwatch.attach(discard="auto"):
        state = sampler.run_mcmc(STATIONARY_STATE, 1000)
        sampler.reset()
        sampler.run_mcmc(state, 1000)
    assert MIN_FAST_STEP_COUNT <= sampler.iteration < MAX_FAST_STEP_COUNT


def test_calls_without_storage_are_evaluated_separately():
    sampler = create_fast_sampler()
    with chainwatch.attach(discard="auto"):
        state = sampler.run_mcmc(STATIONARY_STATE, 1000, store=False)
        states = list(sampler.sample(state, iterations=1000, store=False))
    assert MIN_FAST_STEP_COUNT <= len(states) < MAX_FAST_STEP_COUNT


def test_short_calls_do_not_each_log_verdict(caplog):
    sampler = create_fast_sampler()
    with chainwatch.attach(stop=False) as attachment:
        sampler.run_mcmc(STATIONARY_STATE, 200)
        for _ in range(100):
            sampler.run_mcmc(None, 2)
    assert attachment.report().converged
    assert attachment.report().steps == 400
    assert len(caplog.records) < 30
    assert caplog.text.count("| converged") >= 2


def test_run_inside_attach_keeps_its_own_criteria():
    with chainwatch.attach(discard="auto"):
        report = run_until_step(create_fast_sampler(), 300)
    assert report.steps == 300


@pytest.mark.filterwarnings("ignore:The 'thin'")
def test_deprecated_thin_argument_counts_stored_steps():
    sampler = create_fast_sampler()
    with chainwatch.attach(discard="auto") as attachment:
        sampler.run_mcmc(STATIONARY_STATE, 10**6, thin=7)
    assert attachment.report().converged
    assert attachment.report().steps == sampler.iteration


def test_error_in_monitor_is_logged_once_and_sampling_continues(monkeypatch, caplog):
    def raise_error(_):
        raise ZeroDivisionError

    monkeypatch.setattr(BlockAccumulator, "take_snapshot", raise_error)
    sampler = create_fast_sampler()
    with chainwatch.attach(discard="auto") as attachment:
        sampler.run_mcmc(STATIONARY_STATE, 300)
    assert sampler.iteration == 300
    assert not attachment.report().converged
    assert caplog.text.count("ZeroDivisionError") == 1


def test_later_sampler_is_evaluated_in_full_when_options_do_not_apply(caplog):
    later_sampler = create_gaussian_sampler(parameter_count=3)
    with chainwatch.attach(names=["a", "b"]) as attachment:
        create_fast_sampler().run_mcmc(STATIONARY_STATE, 10)
        later_sampler.run_mcmc(draw_initial_state(later_sampler), 10)
    assert [report.names for report in attachment.reports] == [("a", "b"), ("p0", "p1", "p2")]
    assert "the options do not apply to this sampler" in caplog.text
