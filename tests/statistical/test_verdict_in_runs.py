"""`run` gives up only on persistent problems, and a problem's advice completes the fit."""

import numpy as np
import pytest

import chainwatch
from support.reports import get_problem_kinds
from support.samplers import create_gaussian_sampler, draw_initial_state
from support.targets.catalog import PATHOLOGICAL_TARGETS
from support.targets.distributions import create_funnel
from support.targets.target import prepare_run

GIVE_UP_OPTIONS = {"max_steps": 30_000, "give_up": True, "quiet": True}


def test_run_gives_up_on_outlier_walkers_and_again_when_resumed():
    sampler, initial_state, _ = prepare_run(PATHOLOGICAL_TARGETS["3 of 32 in a far worse mode"], 1)
    report = chainwatch.run(sampler, initial_state, **GIVE_UP_OPTIONS)
    assert report.stop_reason == "gave_up"
    assert report.steps < 5000
    resumed_report = chainwatch.run(sampler, None, **GIVE_UP_OPTIONS)
    assert resumed_report.stop_reason == "gave_up"
    assert resumed_report.steps == report.steps


def test_run_gives_up_on_random_walk():
    sampler, initial_state, _ = prepare_run(PATHOLOGICAL_TARGETS["random walk"], 0)
    report = chainwatch.run(sampler, initial_state, **GIVE_UP_OPTIONS)
    assert report.stop_reason == "gave_up"
    assert report.steps < 12_000


def test_run_does_not_give_up_on_restart():
    target = PATHOLOGICAL_TARGETS["second start, at the peak"]
    sampler, initial_state, rng = prepare_run(target, 0)
    sampler.run_mcmc(initial_state, target.restart.step)
    sampler.run_mcmc(target.restart.draw_initial_state(rng, 32), 1)
    report = chainwatch.run(sampler, None, resume=True, **GIVE_UP_OPTIONS)
    assert report.stop_reason == "converged"


def test_run_does_not_give_up_on_funnel():
    sampler, initial_state, _ = prepare_run(create_funnel(2, 1.5), 0)
    report = chainwatch.run(sampler, initial_state, 20_000, give_up=True, quiet=True)
    assert report.stop_reason == "converged"


def test_advised_steering_crosses_branch_cut():
    sampler, _, _ = prepare_run(PATHOLOGICAL_TARGETS["angle across its cut"], 0)
    initial_state = 0.1 + 0.01 * np.random.default_rng(0).random((32, 3))
    periodic = {"p0": 2 * np.pi}
    report = chainwatch.run(sampler, initial_state, 3000, periodic=periodic, quiet=True)
    assert get_problem_kinds(report) == ["wrapped-angle"]
    assert "--steer" in report.problems[0].message
    assert chainwatch.run(sampler, steer=True, periodic=periodic, quiet=True).converged
    angles = chainwatch.samples(sampler, periodic=periodic)["p0"]
    assert angles.mean() == pytest.approx(0, abs=0.02)
    assert angles.std() == pytest.approx(0.2, abs=0.02)


def test_derived_quantities_are_evaluated_and_summarised():
    derived = {
        "r": lambda values: np.hypot(values["h"], values["k"]),
        "e": lambda values: values["r"] ** 2,
    }
    options = {"names": ["h", "k"], "derived": derived}
    sampler = create_gaussian_sampler(parameter_count=2)
    report = chainwatch.run(sampler, draw_initial_state(sampler), quiet=True, **options)
    assert report.converged
    assert report.names == ("h", "k", "r", "e")
    samples = chainwatch.samples(sampler, **options)
    assert samples["e"] == pytest.approx(-2 * samples.log_prob)
    row = chainwatch.summary(sampler, params=["e"], **options)["parameters"]["e"]
    assert row["median"] == pytest.approx(2 * np.log(2), rel=0.1)
