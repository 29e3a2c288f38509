"""Walkers that are apart from the ensemble are identified, with advice that works."""

import re

import numpy as np
import pytest

import chainwatch
from support.faulty_chains import add_outlier_walkers, assert_single_problem
from support.processes import call_cli
from support.reports import evaluate_chain, parse_last_json_line
from support.synthetic import generate_ar1_chain, write_emcee
from support.targets.distributions import create_degeneracy_matrix


@pytest.mark.parametrize("freeze_step", [0, 3000, 5600])
def test_frozen_walkers_are_reported_until_skipped(chain, freeze_step):
    chain[freeze_step:, [4, 9]] = chain[freeze_step, [4, 9]]
    assert_single_problem(evaluate_chain(chain), "stuck-walkers", [4, 9], [])
    assert_single_problem(evaluate_chain(chain, skip_walkers=[0, 4]), "stuck-walkers", [9])
    report = evaluate_chain(chain, skip_walkers=[4, 9])
    assert report.converged
    assert "skipped walkers: 4, 9" in str(report)


@pytest.mark.parametrize(("walker_count", "distance"), [(200, 1e4), (500, 6), (500, 3), (8, 6)])
def test_one_distant_walker_is_reported(walker_count, distance):
    chain = generate_ar1_chain((3000, walker_count, 3), tau=40)[0]
    chain[:, 7, 1] += distance
    assert_single_problem(evaluate_chain(chain), "stuck-walkers", [7], [1])


def test_distant_walker_message_gives_parameter_distance_and_limit(chain):
    chain[:, 7, 1] += 60
    (problem,) = evaluate_chain(chain).problems
    match = re.match(r"Walker 7 .* in p1, up to (\S+) sigma .*?\(limit (\S+)\)", problem.message)
    assert float(match[1]) == pytest.approx(60, rel=0.05)
    assert float(match[2]) < 1


@pytest.mark.parametrize("scale", [0.02, 1e5], ids=["narrow", "wide"])
def test_walker_with_different_spread_is_reported(chain, scale):
    chain[:, 3, 2] *= scale
    assert_single_problem(evaluate_chain(chain), "stuck-walkers", [3], [2])


def test_walker_that_became_distant_is_reported(chain):
    chain[4500:, 3, 1] += 30
    assert_single_problem(evaluate_chain(chain), "stuck-walkers", [3], [1])


def test_walker_that_became_constant_in_one_parameter_is_reported(chain):
    chain[4500:, 3, 1] = chain[4500, 3, 1]
    assert_single_problem(evaluate_chain(chain), "stuck-walkers", [3], [1])


def test_walker_that_just_left_is_only_doubt(chain):
    chain[5900:, 3] += 30
    assert evaluate_chain(chain).waiting_for == ("mixing",)


def test_alternating_walkers_in_two_modes_are_reported_despite_rhat(chain):
    chain[:, 1::2, 0] += 20
    report = evaluate_chain(chain)
    assert report.rhat.max() < 1.01
    assert_single_problem(report, "separate-modes", range(1, 32, 2), [0])


def test_modes_along_thin_axis_are_reported_without_log_prob(chain):
    chain[:, ::4, 0] += 10
    report = evaluate_chain(chain @ create_degeneracy_matrix(3, 1e-4))
    assert_single_problem(report, "separate-modes", range(0, 32, 4))


def test_mode_in_log_prob_alone_is_reported(chain, log_prob):
    log_prob[:, :8] -= 15
    problem = assert_single_problem(evaluate_chain(chain, log_prob), "separate-modes", range(8), [])
    assert "mode in log_prob" in problem.message


def test_modes_with_few_crossings_are_reported_by_gap(chain):
    phases = np.linspace(0, 2, 6000)[:, None] + np.random.default_rng(0).random(32)
    chain[..., 0] += np.where(phases % 1 < 0.5, 20, 0)
    assert_single_problem(evaluate_chain(chain), "separate-modes", parameters=[0])


def test_advice_for_better_walker_is_not_to_skip_it(converged_chain):
    (problem,) = evaluate_chain(*add_outlier_walkers(converged_chain, [31], 126)).problems
    assert "Walker 31 has a log_prob 126 higher" in problem.message
    assert "worse mode" in problem.message
    assert "skip" not in problem.message


def test_skipping_better_walker_prevents_convergence(converged_chain):
    report = evaluate_chain(*add_outlier_walkers(converged_chain, [31], 126), skip_walkers=[31])
    assert not report.converged
    assert "skipped walker 31 has a log_prob 126 higher" in report.problems[0].message


def test_advised_skip_flag_gives_correct_summary(converged_chain):
    chain, log_prob = add_outlier_walkers(converged_chain, [3, 4, 20], -40)
    chain[:, 9, 1] += 6
    log_prob[:, 9] -= 25
    message = evaluate_chain(chain, log_prob, skip_walkers=[0]).problems[0].message
    assert "the remaining walkers have converged" in message
    flag = re.search(r"--skip-walkers [\d,]+", message)[0]
    assert flag == "--skip-walkers 0,3,4,9,20"
    result = call_cli("summary", write_emcee("a.h5", chain, log_prob), "--json", *flag.split())
    assert result.returncode == 0
    summary = parse_last_json_line(result.stdout)
    assert summary["parameters"]["p0"]["sd"] == pytest.approx(1, abs=0.05)


def test_advice_for_wide_mode_of_low_density_is_not_to_skip_it(chain, log_prob):
    # Ten times as wide in three parameters, at a thousandth of the density, it has equal weight.
    chain[:, [3, 4]] = 10 * chain[:, [3, 4]] + [200, 0, 0]
    log_prob[:, [3, 4]] -= 3 * np.log(10)
    (problem,) = evaluate_chain(chain, log_prob).problems
    assert "may hold over 0.5%" in problem.message
    assert "skip" not in problem.message


def test_ess_is_limited_by_scatter_of_walkers(converged_chain):
    chain, log_prob = add_outlier_walkers(converged_chain, slice(16), 0, distance=20)
    bulk_ess = chainwatch.summary(chain)["parameters"]["p0"]["ess_bulk"]
    report = evaluate_chain(chain, log_prob)
    assert report.ess[0] == pytest.approx(bulk_ess, rel=0.5)
    assert report.ess[1] > 2000
