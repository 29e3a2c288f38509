"""On seeded sampler runs, the verdict stops where the results are correct, and nowhere else."""

import math
from dataclasses import replace

import numpy as np
import pytest

import chainwatch
from support.reports import evaluate_chain, get_problem_kinds
from support.samplers import compute_gaussian_log_prob
from support.targets.catalog import HEALTHY_TARGETS, PATHOLOGICAL_TARGETS
from support.targets.model_fits import BALL_START_FITS
from support.targets.moves import create_cobaya_proposal
from support.targets.target import simulate_chain
from support.trials.calibration import run_calibration_trial

# The full calibration covers these. Each is slow, and a faster target is of the same kind.
OMITTED_TARGETS = {
    "gaussian 5-D",
    "gaussian 5-D, 500 walkers",
    "gaussian 10-D",
    "gaussian 30-D",
    "student-t, 5 dof",
    "Metropolis, acceptance 0.4",
    "Metropolis, acceptance 0.19",
    "modes, halves",
    "modes, 8 sigma apart",
    "equal modes on a thin axis",
    "1 of 200 far away",
    "1 of 300 in a narrow mode",
    "unbounded angle, two planets",
}
HEALTHY_NAMES = [name for name in HEALTHY_TARGETS if name not in OMITTED_TARGETS]
DIAGNOSED_NAMES = [
    name
    for name, target in PATHOLOGICAL_TARGETS.items()
    if target.expected_problem and name not in OMITTED_TARGETS
]
DEFAULT_MAX_STEPS = 3600  # most of these runs would stop by step 3,000 if their fault were missed
MAX_STEPS = {
    "walkers freeze late": 4500,
    "drift": math.inf,
    "random walk": math.inf,
    "Rosenbrock, DEMove": math.inf,
}


def run_trial(target_name, seed, max_steps=math.inf):
    return run_calibration_trial(target_name, seed, ["chainwatch"], max_steps)["chainwatch"]


def assert_correct_stop(outcome, problem_kinds=frozenset()):
    assert outcome.stop_step
    assert not outcome.is_wrong
    assert outcome.problem_kinds == problem_kinds


@pytest.mark.parametrize("name", HEALTHY_NAMES)
def test_healthy_target_stops_correctly_near_forecast(name):
    outcome = run_trial(name, 50)
    assert_correct_stop(outcome)
    assert outcome.forecast_ratio == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize("name", DIAGNOSED_NAMES)
def test_pathological_target_is_diagnosed_and_never_stops(name):
    outcome = run_trial(name, 50, MAX_STEPS.get(name, DEFAULT_MAX_STEPS))
    assert outcome.stop_step is None
    assert outcome.is_diagnosed


def test_restart_is_reported_until_burn_in_covers_it():
    assert_correct_stop(run_trial("second start, at the peak", 50), {"discontinuity"})


def test_deep_funnel_is_reported_and_never_stops():
    outcome = run_trial("funnel 4-D", 50, 14_000)
    assert outcome.stop_step is None
    assert "funnel" in outcome.problem_kinds


@pytest.mark.parametrize(
    "name", ["line with scatter, prior", "strong line, ball", "upper limit, prior"]
)
def test_model_fit_stops_correctly(name):
    assert_correct_stop(run_trial(name, 1))


def test_model_fit_with_outlier_walkers_is_diagnosed():
    outcome = run_trial("strong line, prior", 1, 8000)
    assert outcome.stop_step is None
    assert outcome.is_diagnosed


def test_calibration_detects_wrong_stop_of_rhat_alone():
    assert run_calibration_trial("modes that swap labels", 50, ["R-hat"], 500)["R-hat"].is_wrong


def test_burn_in_covers_distant_start():
    target = replace(HEALTHY_TARGETS["start 50 sigma away"], max_steps=3000)
    chain, log_prob = simulate_chain(target, 0)
    report = evaluate_chain(chain, log_prob)
    assert report.burn_in > chainwatch.auto_burnin(chain)
    assert log_prob[report.burn_in].mean() > -5


def test_end_of_curved_degeneracy_is_not_reported_as_mode_or_random_walk():
    target = replace(BALL_START_FITS["dark energy, ball"], max_steps=1920)
    chain, log_prob = simulate_chain(target, 7100)
    for step_count in range(1120, 2000, 160):
        assert get_problem_kinds(evaluate_chain(chain[:step_count], log_prob[:step_count])) == []


def test_walker_on_prior_plateau_is_not_reported_as_restart():
    def compute_log_prob(coords):
        is_inside = abs(coords).max(axis=1) < 10
        return np.where(is_inside, compute_gaussian_log_prob(coords), -1e30)

    target = replace(PATHOLOGICAL_TARGETS["prior returns -1e10"], log_prob=compute_log_prob)
    (problem,) = evaluate_chain(*simulate_chain(target, 1)).problems
    assert problem.walkers == (5,)
    assert "must return -inf" in problem.message


def simulate_metropolis_chains(proposal_scale, step_count, chain_count):
    """Sample a unit Gaussian in three dimensions with Cobaya's proposal."""
    rng = np.random.RandomState(0)
    position = 2 * rng.randn(chain_count, 3)
    propose = create_cobaya_proposal(proposal_scale)
    jumps = propose(np.zeros((step_count * chain_count, 3)), rng)[0].reshape(step_count, -1, 3)
    # A jump is accepted if its product with the position is below this.
    thresholds = -np.log(rng.rand(step_count, chain_count)) - np.vecdot(jumps, jumps) / 2
    chain = np.empty_like(jumps)
    for step, jump in enumerate(jumps):
        is_accepted = np.vecdot(jump, position) < thresholds[step]
        np.add(position, jump, out=position, where=is_accepted[:, None])
        chain[step] = position
    return chain


@pytest.mark.parametrize("scale", [4.9, 7.2], ids=["acceptance 0.19", "acceptance 0.11"])
def test_long_metropolis_chains_converge_with_short_burn_in(scale):
    for chain in np.split(simulate_metropolis_chains(scale, 100_000, 12), 3, axis=1):
        log_prob = compute_gaussian_log_prob(chain)
        report = evaluate_chain(chain, log_prob, independent=True, warmed_up=False)
        assert report.converged
        assert get_problem_kinds(report) == []
        assert report.burn_in < 1000
