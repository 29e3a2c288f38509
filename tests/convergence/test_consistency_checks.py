"""The checks alone decide the verdict, and each detects a fault that all the others would pass."""

import re

import numpy as np
import pytest

import chainwatch
from chainwatch.convergence import consistency_checks, evaluation
from chainwatch.convergence.consistency_checks import Check
from chainwatch.convergence.diagnosis.findings import Finding
from support.faulty_chains import generate_funnel_chain
from support.processes import ROOT
from support.reports import evaluate_chain, get_problem_kinds
from support.samplers import compute_gaussian_log_prob
from support.synthetic import generate_ar1_chain

RUN_FRACTION = np.linspace(0, 1, 6000)[:, None]


def create_fault(index, shift=0.0, scale=1.0, tau=None):
    """Return an evaluation of the modified chain. ``tau`` selects a less noisy AR(1) chain."""

    def evaluate_fault(chain):
        if tau:
            chain = generate_ar1_chain((6000, 32, 2), tau)[0]
        chain[index] = scale * chain[index] + shift
        return evaluate_chain(chain)

    return evaluate_fault


def evaluate_walker_outside_prior(chain):
    log_prob = compute_gaussian_log_prob(chain)
    log_prob[4000, 2] = -np.inf
    return evaluate_chain(chain, log_prob)


def evaluate_recently_frozen_walker(chain):
    chain[5920:, 4] = chain[5920, 4]
    return evaluate_chain(chain)


def evaluate_slow_tail(_):
    """Each walker repeats a draw 30 times whenever it is in the upper tail of p0."""
    chain = generate_ar1_chain((4000, 32, 2), tau=6)[0]
    repeat_counts = np.where(chain[..., 0] > 3.3, 30, 1)
    steps = np.array([np.repeat(np.arange(4000), counts)[:4000] for counts in repeat_counts.T]).T
    return evaluate_chain(np.take_along_axis(chain, steps[..., None], axis=0))


def evaluate_divergences(_):
    monitor = chainwatch.Monitor(independent=True)
    monitor.extend(generate_ar1_chain((1000, 4, 2), tau=1)[0], diverging=np.eye(1000, 4, -3))
    return monitor.report()


FAULTS = {
    Check.FINITE: evaluate_walker_outside_prior,
    Check.REJECTIONS: evaluate_recently_frozen_walker,
    Check.WALKER_MEAN: create_fault(np.s_[:4800, 7, 1], shift=0.8, tau=3),
    Check.WALKER_SPREAD: create_fault(np.s_[:4800, 7, 1], scale=0.2, tau=3),
    Check.RECENT_WALKER_MEAN: create_fault(np.s_[4800:, 3, 1], shift=2, tau=3),
    Check.RECENT_WALKER_SPREAD: create_fault(np.s_[4800:, 3, 1], scale=0.1, tau=3),
    Check.WALKER_SCATTER: create_fault(np.s_[:, ::2, 1], shift=0.35, tau=3),
    Check.EXCURSION: create_fault(np.s_[5930:, 3], shift=30),
    Check.HALF_MEAN: create_fault(np.s_[..., 1], shift=0.4 * RUN_FRACTION),
    Check.HALF_SPREAD: create_fault(np.s_[..., 1], scale=1 + 0.3 * RUN_FRACTION),
    Check.TRANSIENT: create_fault(np.s_[:3020, 3], shift=30),
    Check.RESTART: create_fault(-1, shift=8),
    Check.RUN_MEAN: lambda chain: chainwatch.check(
        [chain[:3000], np.add(chain[3000:], [0, 0.21, 0])]
    ),
    Check.RUN_SPREAD: lambda chain: chainwatch.check([chain[:3000], chain[3000:] * [1, 1.25, 1]]),
    Check.TAIL: evaluate_slow_tail,
    Check.FUNNEL: lambda _: evaluate_chain(generate_funnel_chain(1200, 32, tau=10, steepness=1.5)),
    Check.DIVERGENCES: evaluate_divergences,
}
parametrize_checks = pytest.mark.parametrize("check", Check, ids=lambda check: check.name)


def replace_diagnosis(monkeypatch, problems):
    findings = [Finding(problem) for problem in problems]
    monkeypatch.setattr(evaluation, "diagnose_run", lambda *_: findings)
    monkeypatch.setattr(evaluation, "diagnose_fit", lambda *_: problems)


@parametrize_checks
def test_fault_passes_only_without_its_check(chain, monkeypatch, check):
    assert not FAULTS[check](chain.copy()).converged
    collect_doubts = consistency_checks.collect_doubts

    def collect_other_doubts(measurements, *arguments):
        return collect_doubts([item for item in measurements if item.check != check], *arguments)

    monkeypatch.setattr(consistency_checks, "collect_doubts", collect_other_doubts)
    assert FAULTS[check](chain).converged


@parametrize_checks
def test_check_fails_verdict_without_diagnosis(chain, monkeypatch, check):
    replace_diagnosis(monkeypatch, [])
    report = FAULTS[check](chain)
    assert not report.converged
    assert not report.blocked
    (doubt,) = report.doubts
    assert doubt.check == check.group
    assert doubt.statistic > doubt.limit
    assert re.fullmatch(re.sub(r"\{.*?\}", ".+", check.template), doubt.message)


@parametrize_checks
def test_check_group_is_documented(check):
    assert f"\n| `{check.group}` |" in (ROOT / "docs" / "verdict.md").read_text()


def test_diagnosis_cannot_fail_run_that_passes_checks(chain, log_prob, monkeypatch):
    replace_diagnosis(monkeypatch, [chainwatch.Problem("drifting", "A false diagnosis.")])
    report = evaluate_chain(chain, log_prob)
    assert report.converged
    assert report.problems == ()


def test_doubt_names_walker_parameter_value_and_limit(chain):
    chain[5930:, 3, 1] += 30
    report = evaluate_chain(chain, names=["a", "b", "c"])
    (doubt,) = report.doubts
    assert str(report).endswith(
        f"waiting for mixing (the last draws of b in walker 3 deviate by {doubt.statistic:.3g} "
        f"sigma, limit {doubt.limit:.3g})"
    )


def test_ended_rejection_streak_counts_if_over_fifth_of_window():
    chain = generate_ar1_chain((1000, 32, 2), tau=2)[0]
    chain[400:620, 4] = chain[400, 4]
    (problem,) = evaluate_chain(chain).problems
    assert problem.walkers == (4,)
    assert "did not move for 219 steps" in problem.message


@pytest.mark.parametrize("walker_count", [1, 2, 5, 32])
@pytest.mark.parametrize(
    "transform",
    [np.round, np.square, lambda draws: np.exp(1.5 * draws)],
    ids=["discrete", "chi-squared", "log-normal"],
)
def test_non_gaussian_posterior_passes_checks(walker_count, transform):
    chain, log_prob = generate_ar1_chain((20_000 // walker_count, walker_count, 2), tau=2)
    report = evaluate_chain(transform(chain), log_prob)
    assert report.converged
    assert get_problem_kinds(report) == []


@pytest.mark.parametrize(("distance", "is_doubted"), [(7.5, False), (12, True)])
def test_excursion_is_compared_with_entire_window(distance, is_doubted):
    chain = generate_ar1_chain((250, 32, 2), tau=1)[0]
    chain[:40] = chain[:40].clip(-2, 2)  # these steps alone would give a limit of about 6
    chain[-2:, 3, 0] = distance
    assert bool(evaluate_chain(chain).doubts) == is_doubted


def test_warmed_up_chain_has_twice_the_limit():
    chain = generate_ar1_chain((1000, 4, 2), tau=1)[0]
    chain[-35:, 2] = chain[-35, 2]
    (doubt,) = evaluate_chain(chain, independent=True, warmed_up=False).doubts
    (warmed_up_doubt,) = evaluate_chain(chain, independent=True).doubts
    assert warmed_up_doubt.limit == pytest.approx(2 * doubt.limit, rel=0.01)
