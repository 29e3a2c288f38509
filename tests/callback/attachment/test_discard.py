"""With ``discard``, a call ends once the steps that the analysis retains have converged."""

import numpy as np
import pytest

import chainwatch
from chainwatch import Criteria
from support.emcee_runs import (
    CHAIN_PATH,
    MAX_FAST_STEP_COUNT,
    MIN_FAST_STEP_COUNT,
    STATIONARY_STATE,
    assert_unit_gaussian,
    create_fast_sampler,
)
from support.samplers import compute_gaussian_log_prob

INVALID_DISCARDS = [-1, 2.5, True, "all", [3]]


def run_at_two_temperatures(discard):
    """Return the sampler, the report, and the length of the first, hotter call."""
    temperature = 2
    sampler = create_fast_sampler(
        function=lambda coords: compute_gaussian_log_prob(coords) / temperature
    )
    with chainwatch.attach(discard=discard) as attachment:
        state = sampler.run_mcmc(STATIONARY_STATE, 300)
        hot_step_count = sampler.iteration
        temperature = 1
        sampler.run_mcmc(state, 300)
    return sampler, attachment.report(), hot_step_count


@pytest.mark.parametrize(
    ("options", "min_step_count", "max_step_count"),
    [
        pytest.param({"discard": 250}, 350, 480, id="integer"),
        pytest.param({"discard": np.int64(50)}, 150, 280, id="numpy-integer"),
        pytest.param({"discard": "auto"}, 100, 200, id="auto"),
        pytest.param({"criteria": Criteria(min_burn_in=250)}, 350, 480, id="min_burn_in"),
        pytest.param({"criteria": Criteria(min_steps=300)}, 300, 310, id="min_steps"),
        pytest.param(
            {"discard": 50, "criteria": Criteria(min_steps=300)}, 300, 310, id="with-min_steps"
        ),
    ],
)
def test_call_ends_once_retained_steps_converge(options, min_step_count, max_step_count, caplog):
    sampler = create_fast_sampler()
    with chainwatch.attach(**options) as attachment:
        sampler.run_mcmc(STATIONARY_STATE, 1000)
    report = attachment.report()
    assert report.stop_reason == "converged"
    assert min_step_count <= sampler.iteration <= max_step_count
    assert f"took {sampler.iteration} of the 1000 requested steps" in caplog.text
    assert_unit_gaussian(sampler.get_chain(discard=report.burn_in))


def test_early_stop_does_not_rewrite_get_chain_arguments():
    sampler = create_fast_sampler()
    with chainwatch.attach(discard="auto"):
        sampler.run_mcmc(STATIONARY_STATE, 1000)
        assert len(sampler.get_chain(discard=500, thin=3)) == 0
    assert len(sampler.get_chain(discard=500, thin=3)) == 0


@pytest.mark.parametrize("discard", INVALID_DISCARDS, ids=repr)
def test_attach_refuses_invalid_discard(discard):
    with pytest.raises(ValueError, match="discard must be"), chainwatch.attach(discard=discard):
        pass


def test_tempered_run_takes_every_step_without_discard():
    sampler, _, hot_step_count = run_at_two_temperatures(discard=None)
    assert hot_step_count == 300
    assert sampler.iteration == 600
    assert_unit_gaussian(sampler.get_chain(discard=350))


def test_tempered_run_ends_early_when_discard_covers_hot_steps():
    sampler, _, hot_step_count = run_at_two_temperatures(discard=350)
    assert hot_step_count == 300
    assert sampler.iteration < 600
    assert_unit_gaussian(sampler.get_chain(discard=350))


def test_converged_hot_steps_do_not_end_call_with_changed_model(caplog):
    sampler, report, hot_step_count = run_at_two_temperatures(discard="auto")
    assert hot_step_count < 300
    assert sampler.iteration == hot_step_count + 300
    assert "the model has changed" in caplog.text
    assert report.burn_in >= hot_step_count or not report.converged


def test_noisy_model_is_not_taken_for_changed_model():
    rng = np.random.default_rng(0)

    def compute_noisy_log_prob(coords):
        return compute_gaussian_log_prob(coords) + 0.05 * rng.standard_normal(len(coords))

    sampler = create_fast_sampler(function=compute_noisy_log_prob)
    with chainwatch.attach(discard=10):
        state = sampler.run_mcmc(STATIONARY_STATE, 50)
        sampler.run_mcmc(state, 1000)
    assert sampler.iteration < 10 + MAX_FAST_STEP_COUNT


@pytest.mark.parametrize("path", [None, CHAIN_PATH], ids=["memory", "file"])
def test_run_in_chunks_ends_early_as_one_fit(path):
    sampler = create_fast_sampler(path)
    state = STATIONARY_STATE
    with chainwatch.attach(discard=50) as attachment:
        for _ in range(12):
            state = sampler.run_mcmc(state, 40)
    (report,) = attachment.reports
    assert report.converged
    assert report.steps < 50 + MAX_FAST_STEP_COUNT
    assert_unit_gaussian(sampler.get_chain(discard=50))


def test_alternating_samplers_keep_equal_lengths(caplog):
    samplers = [create_fast_sampler(seed=seed) for seed in range(2)]
    with chainwatch.attach(discard=10) as attachment:
        for sampler in samplers:
            sampler.run_mcmc(STATIONARY_STATE, 25)
        for sampler in 9 * samplers:
            sampler.run_mcmc(None, 25)
    assert [report.converged for report in attachment.reports] == [True, True]
    assert [report.steps for report in attachment.reports] == [250, 250]
    assert caplog.text.count("take turns") == 2


def test_inner_attach_inherits_discard():
    with chainwatch.attach(discard=60), chainwatch.attach(names=["a", "b"]) as inner_attachment:
        create_fast_sampler().run_mcmc(STATIONARY_STATE, 1000)
    report = inner_attachment.report()
    assert report.burn_in == 60
    assert 60 + MIN_FAST_STEP_COUNT <= report.steps < 60 + MAX_FAST_STEP_COUNT


def test_discard_only_sets_burn_in_when_stop_is_false():
    with chainwatch.attach(discard=60, stop=False) as attachment:
        create_fast_sampler().run_mcmc(STATIONARY_STATE, 300)
    assert attachment.report().burn_in == 60
    assert attachment.report().steps == 300


def test_heavy_tail_does_not_hide_retained_transient():
    rng = np.random.default_rng(0)
    chain = rng.standard_t(2.1, (3000, 32, 1))
    chain[1500, 0] = 3000  # the standard deviation is then ten times the bulk's width
    chain[:120] = 4 + 0.1 * rng.standard_normal((120, 32, 1))
    assert chainwatch.summary(chain, burn_in=200)["converged"]
    assert not chainwatch.summary(chain, burn_in=0)["converged"]
