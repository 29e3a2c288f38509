"""The verdict waits while the proposal may miss part of the posterior."""

import re

import chainwatch
from support.samplers import create_gaussian_sampler, draw_initial_state
from support.steered_runs import create_file_sampler, patch_proposal_fit, run_steered
from support.targets.distributions import create_rosenbrock
from support.targets.target import prepare_run

RELAXED_CRITERIA = chainwatch.Criteria(rhat=1.2, taus=3, ess=100)


def start_run_with_fixed_proposal(monkeypatch, width):
    """Sample a unit Gaussian, with a proposal of this ``width`` in the second parameter."""
    patch_proposal_fit(monkeypatch, widths=[1, width, 1])
    sampler = create_gaussian_sampler()
    report = run_steered(sampler, draw_initial_state(sampler), 200, criteria=RELAXED_CRITERIA)
    return sampler, report


def test_matching_proposal_does_not_hold_verdict(monkeypatch):
    _, report = start_run_with_fixed_proposal(monkeypatch, width=1)
    assert report.converged
    assert "steering" not in report.waiting_for


def test_narrow_proposal_holds_verdict_and_keeps_draws(monkeypatch):
    # This limits the hold to 400 steps instead of 2,000.
    monkeypatch.setattr("chainwatch.steering.min_run_length._STRETCH_MOVES_PER_DIMENSION", 80)
    sampler, report = start_run_with_fixed_proposal(monkeypatch, width=0.3)
    assert not report.converged
    assert "steering" in report.waiting_for
    assert re.search(r"tail of p1, at least \d+ steps", str(report))

    report = run_steered(sampler, max_steps=600, criteria=RELAXED_CRITERIA, resume=True)
    assert "steering" not in report.waiting_for
    assert report.burn_in < 100


def test_verdict_is_held_while_rosenbrock_ridge_is_explored():
    sampler, initial_state, _ = prepare_run(create_rosenbrock(), seed=0)
    criteria = chainwatch.Criteria(rhat=1.05, taus=20, ess=500)
    report = run_steered(sampler, initial_state, 1200, criteria=criteria)
    assert not report.converged
    assert "steering" in report.waiting_for


def test_held_steps_become_burn_in_when_other_moves_continue():
    log_prob = create_rosenbrock().log_prob
    run_steered(create_file_sampler("a.h5", function=log_prob), max_steps=60)
    criteria = chainwatch.Criteria(rhat=2, taus=1, ess=1)
    report = chainwatch.check("a.h5", criteria=criteria)
    assert "steering" in report.waiting_for

    create_file_sampler("a.h5", function=log_prob).run_mcmc(None, report.steps_left + 10)
    assert chainwatch.check("a.h5", criteria=criteria).burn_in >= 60
