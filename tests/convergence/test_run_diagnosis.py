"""Non-finite values, plateaus, frozen ensembles and drifts are each reported as the one cause."""

import numpy as np
import pytest

import chainwatch
from support.faulty_chains import assert_single_problem
from support.reports import evaluate_chain, get_problem_kinds
from support.synthetic import generate_ar1_chain

RUN_FRACTION = np.linspace(0, 1, 6000)[:, None]


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("step", [0, 3000, 5998])
def test_nonfinite_draw_blocks_unless_parameter_is_excluded(chain, value, step):
    chain = chain[:5999]
    chain[step, 5, 1] = value
    assert_single_problem(evaluate_chain(chain), "non-finite", [5], [1])
    assert evaluate_chain(chain, params=["p0", 2]).converged


def test_nonfinite_log_prob_after_burn_in_is_reported(chain, log_prob):
    log_prob[:, 2] = -np.inf
    assert_single_problem(evaluate_chain(chain, log_prob), "non-finite", [2], [])


def test_nonfinite_derived_quantity_is_reported(chain):
    report = chainwatch.check(chain, derived={"log": lambda values: np.log(values["p0"])})
    assert get_problem_kinds(report) == ["non-finite"]


@pytest.mark.parametrize("step_count", [60, 6000])
def test_log_prob_plateau_is_reported_without_advice_to_skip(chain, log_prob, step_count):
    log_prob[:, 2] = -1e10
    report = evaluate_chain(chain[:step_count], log_prob[:step_count])
    problem = assert_single_problem(report, "stuck-walkers", [2])
    assert "must return -inf" in problem.message
    assert "skip" not in problem.message


@pytest.mark.parametrize("step_count", [530, 800, 2000])
def test_frozen_ensemble_is_reported_with_its_last_step(chain, log_prob, step_count):
    chain[500:] = chain[499]
    log_prob[500:] = log_prob[499]
    report = evaluate_chain(chain[:step_count], log_prob[:step_count])
    problem = assert_single_problem(report, "stuck-walkers")
    assert "since step 500" in problem.message
    assert report.steps_left is None


@pytest.mark.parametrize(
    ("statistic_name", "shift", "scale"),
    [("mean", 3 * RUN_FRACTION, 1), ("spread", 0, 10 ** (80 * RUN_FRACTION))],
    ids=["mean", "spread"],
)
def test_drift_in_one_parameter_is_reported(chain, statistic_name, shift, scale):
    chain[..., 2] = scale * chain[..., 2] + shift
    report = evaluate_chain(chain)
    problem = assert_single_problem(report, "drifting", [], [2])
    assert f"{statistic_name} of p2" in problem.message
    assert report.steps_left is None


def test_drift_in_every_parameter_is_reported(chain, log_prob):
    report = evaluate_chain(chain + 4 * RUN_FRACTION[..., None], log_prob)
    assert_single_problem(report, "drifting", [], [0, 1, 2])


def test_random_walk_in_one_parameter_is_reported():
    chain = generate_ar1_chain((4000, 16, 3), tau=5)[0]
    random_walk = generate_ar1_chain((4000, 16, 1), tau=1e6)[0][..., 0]
    chain[..., 0] = random_walk - random_walk.mean(axis=0)
    assert any("p0 keeps growing" in problem.message for problem in evaluate_chain(chain).problems)


@pytest.mark.parametrize("shape", [(8000, 8, 1), (8000, 32, 3), (8000, 100, 2)], ids=str)
def test_random_walk_in_every_parameter_is_persistently_blocked(shape):
    monitor = chainwatch.Monitor()
    monitor.extend(np.random.default_rng(0).standard_normal(shape).cumsum(axis=0))
    assert get_problem_kinds(monitor.report()) == ["drifting"]
    assert monitor.is_persistently_blocked()


def test_problem_that_began_after_first_quarter_is_not_persistent(chain):
    chain[2000:, 4] = chain[2000, 4]
    monitor = chainwatch.Monitor()
    monitor.extend(chain)
    assert monitor.report().blocked
    assert not monitor.is_persistently_blocked()
