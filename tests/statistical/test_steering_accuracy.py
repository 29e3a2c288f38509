"""Steered runs stop early, with the correct posterior."""

import numpy as np
import pytest

import chainwatch
from support.samplers import create_gaussian_sampler
from support.steered_runs import run_steered
from support.targets.target import prepare_run
from support.trials.model_calls import compute_posteriordb_error, run_posteriordb_trial
from support.trials.steering import STEERING_TARGETS, run_steering_trial

# About twice the steps that each target takes. The stretch move needs 2,000 to 40,000.
MAX_STEP_COUNTS = {
    "gaussian 20-D": 200,
    "badly scaled": 200,
    "against a bound": 160,
    "fixed parameter": 200,
    "thinned by 10": 120,
    "angle across its cut": 200,
    "start 50 sigma away": 200,
    "eight schools, ball": 400,
    "ordered": 450,
    "walker outside the prior": 500,
    "1 of 300 in a narrow mode": 500,
    "modes, halves": 800,
    "strong line, prior": 800,
    "eccentric orbit, prior": 1200,
    "1 of 32 in the best mode": 1200,
    "modes of widths 1 and 0.5, scattered start": 1200,
    "twin peaks, scattered start": 1600,
    "dark energy, ball": 2500,
    "faint line": 3000,
}


@pytest.mark.parametrize("target_name", MAX_STEP_COUNTS)
def test_run_stops_correctly_within_step_limit(target_name):
    outcome = run_steering_trial(target_name, 50)
    assert outcome.converged
    assert not outcome.is_wrong
    target = STEERING_TARGETS[target_name]
    calls_per_step = target.walker_count * target.sample_options.get("thin_by", 1)
    assert outcome.call_count < MAX_STEP_COUNTS[target_name] * calls_per_step


@pytest.mark.parametrize("seed", [9814, 9840])
def test_run_repopulates_mode_after_its_only_walker_leaves(seed):
    outcome = run_steering_trial("modes of widths 1 and 0.5, scattered start", seed)
    assert outcome.converged
    assert not outcome.is_wrong


@pytest.mark.usefixtures("public_data_directory")
@pytest.mark.parametrize("posterior_name", ["gp_regr", "kidiq", "garch11", "mesquite"])
@pytest.mark.parametrize(("start", "max_call_count"), [("ball", 7000), ("dispersed", 12_000)])
def test_run_matches_posteriordb_reference(posterior_name, start, max_call_count):
    outcome = run_posteriordb_trial(posterior_name, start, 50)
    assert outcome.call_count < max_call_count
    assert compute_posteriordb_error(posterior_name, outcome.draws) < 0.15


def test_steering_as_advised_recovers_outlier_walkers():
    sampler, initial_state, _ = prepare_run(STEERING_TARGETS["3 of 32 in a far worse mode"], 0)
    unsteered_report = chainwatch.run(sampler, initial_state, 1000, quiet=True)
    assert "--steer" in unsteered_report.problems[0].message
    report = chainwatch.run(sampler, None, steer=True, quiet=True)
    assert report.converged
    assert report.steps < 1000 + 800
    assert chainwatch.samples(sampler)["p0"].std() == pytest.approx(1, abs=0.1)


def test_run_continues_until_give_up_if_no_fit_is_possible():
    sampler = create_gaussian_sampler(function=lambda coords: np.full(len(coords), -np.inf))
    assert run_steered(sampler, max_steps=300).steps == 300
    assert run_steered(sampler, give_up=True, resume=True).stop_reason == "gave_up"
