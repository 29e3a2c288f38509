"""Each criterion alone can prevent convergence."""

import numpy as np
import pytest

import chainwatch
from chainwatch import Criteria
from chainwatch.accumulator.adaptation import Adaptation
from support.reports import evaluate_chain, get_problem_kinds
from support.synthetic import generate_ar1_chain

TRIVIAL_CRITERIA = {"rhat": 10, "taus": 0, "ess": 0}


def test_good_run_converges_with_tentative_quantiles(chain, log_prob):
    report = evaluate_chain(chain, log_prob)
    assert report.converged
    assert report.problems == ()
    assert report.steps_left == 0
    np.testing.assert_allclose(report.low, -1, atol=0.1)
    np.testing.assert_allclose(report.median, 0, atol=0.1)
    np.testing.assert_allclose(report.high, 1, atol=0.1)


@pytest.mark.parametrize(
    ("name", "value", "requirement_name"),
    [
        ("rhat", 1.00001, "rhat"),
        ("taus", 500, "taus"),
        ("ess", 1e5, "ess"),
        ("min_steps", 6001, "steps"),
        ("min_burn_in", 7000, "steps"),
    ],
)
def test_unmet_criterion_prevents_convergence(chain, log_prob, name, value, requirement_name):
    report = evaluate_chain(chain, log_prob, criteria={name: value})
    assert not report.converged
    assert report.waiting_for == (requirement_name,)


@pytest.mark.parametrize(("name", "margin"), [("rhat", 1e-5), ("taus", -0.1), ("ess", -0.1)])
def test_criterion_applies_to_worst_parameter(name, margin):
    columns = [
        generate_ar1_chain((1000, 32, 1), tau, seed)[0] for seed, tau in enumerate([2, 12, 4])
    ]
    chain = np.dstack(columns)
    report = evaluate_chain(chain)
    values = {"rhat": report.rhat, "taus": np.ptp(report.window) / report.tau, "ess": report.ess}
    worst_value = values[name][1]
    weaker = evaluate_chain(chain, criteria=TRIVIAL_CRITERIA | {name: worst_value + margin})
    stricter = evaluate_chain(chain, criteria=TRIVIAL_CRITERIA | {name: worst_value - margin})
    assert weaker.converged
    assert stricter.waiting_for == (name,)


def test_taus_applies_to_shortest_run(chain):
    report = chainwatch.check([chain[:4500], chain[4500:]])
    assert report.taus == chainwatch.check(chain[4500:]).taus
    assert report.taus < 50
    assert report.waiting_for == ("taus",)


def test_taus_needs_margin_when_blocks_are_merged(chain, log_prob):
    tau_count = evaluate_chain(chain, log_prob).taus
    assert not evaluate_chain(chain, log_prob, criteria=Criteria(taus=tau_count / 1.01)).converged
    assert evaluate_chain(chain, log_prob, criteria=Criteria(taus=tau_count / 1.03)).converged


def test_undefined_tau_prevents_convergence_despite_many_walkers():
    report = evaluate_chain(generate_ar1_chain((5, 500, 2), tau=50)[0], criteria=TRIVIAL_CRITERIA)
    assert np.isnan(report.tau).all()
    assert not report.converged


def test_window_under_100_steps_prevents_convergence():
    chain = generate_ar1_chain((99, 500, 2), tau=1)[0]
    assert not evaluate_chain(chain, criteria=TRIVIAL_CRITERIA).converged


def test_fixed_parameter_is_exempt_and_reported(chain):
    chain[..., 1] = 0.1
    report = evaluate_chain(chain)
    assert report.converged
    assert report.fixed == ("p1",)
    assert report.rhat[1] == 1
    assert "fixed: p1" in str(report)


def test_parameter_that_is_constant_at_different_values_is_not_exempt(chain):
    chain[..., 1] = np.arange(32) % 8
    assert get_problem_kinds(evaluate_chain(chain)) == ["stuck-walkers"]


def test_run_with_only_fixed_parameters_does_not_converge():
    assert not evaluate_chain(np.full((5000, 8, 2), 0.1)).converged


@pytest.mark.parametrize(
    ("allowed_count", "expected_kinds"),
    [(0, ["divergences"]), (3, ["divergences"]), (4, [])],
    ids=["none allowed", "too few allowed", "all allowed"],
)
def test_divergences_criterion_sets_allowed_count(allowed_count, expected_kinds):
    chain = generate_ar1_chain((3000, 4, 2), tau=1.5)[0]
    derived_funnel = chain[..., 0] * np.exp(chain[..., 1])
    diverging = np.zeros((3000, 4))
    diverging[:4, 0] = 1
    monitor = chainwatch.Monitor(criteria=Criteria(divergences=allowed_count), independent=True)
    monitor.extend(np.dstack([chain, derived_funnel]), diverging=diverging)
    report = monitor.report()
    assert get_problem_kinds(report) == expected_kinds
    assert report.converged == (not expected_kinds)


def test_low_tail_ess_prevents_convergence_of_warmed_up_chains():
    # Random signs remove the autocorrelation of the draws, but not that of their magnitudes.
    magnitudes = np.abs(generate_ar1_chain((2000, 4, 1), tau=8)[0])
    signs = np.random.default_rng(1).choice([-1, 1], magnitudes.shape)
    report = evaluate_chain(signs * magnitudes, independent=True, criteria={"ess": 6000})
    assert report.waiting_for == ("ess_tail",)


def test_ess_of_adaptive_run_is_corrected_for_bias_of_tau(chain):
    monitor = chainwatch.Monitor()
    monitor.extend(chain)
    report = monitor.report()
    monitor.set_adaptation(Adaptation(move_state=(1.0,)))
    expected = report.ess / (1 + 10 * report.tau / np.ptp(report.window))
    assert monitor.report().ess == pytest.approx(expected)
