"""Angles across their branch cut are detected, and declared angles are unwrapped."""

import ast
import re
import shlex

import numpy as np
import pytest

import chainwatch
from support.processes import call_cli
from support.reports import evaluate_chain, get_problem_kinds, parse_last_json_line
from support.synthetic import write_emcee

TWO_PI = 2 * np.pi
NAMES = ["a", "it's", "c"]


@pytest.mark.parametrize(
    ("period", "low", "centre"),
    [(TWO_PI, 0, 0), (360, -180, 180), (1, 0, 0)],
    ids=["radians", "degrees", "phase"],
)
def test_advised_periodic_option_gives_correct_results(chain, log_prob, period, low, centre):
    expected_tau = evaluate_chain(chain, log_prob).tau[1]
    sd = 0.03 * period
    chain[..., 1] = (centre + sd * chain[..., 1] - low) % period + low
    (problem,) = evaluate_chain(chain, log_prob, names=NAMES).problems
    flag, option = re.search(r"pass (.*) \(periodic=(.*)\)", problem.message).groups()
    path = write_emcee("a.h5", chain, log_prob)

    result = call_cli("summary", path, "--json", "--names", ",".join(NAMES), *shlex.split(flag))
    assert result.returncode == 0
    row = parse_last_json_line(result.stdout)["parameters"]["it's"]
    assert row["mean"] == pytest.approx(centre, abs=0.05 * sd)
    assert row["sd"] == pytest.approx(sd, rel=0.05)

    periodic = ast.literal_eval(option.replace("2 * np.pi", repr(TWO_PI)))
    samples = chainwatch.samples(path, names=NAMES, periodic=periodic)
    assert samples["it's"].std() == pytest.approx(sd, rel=0.05)
    assert samples.report.tau[1] == pytest.approx(expected_tau, rel=0.01)


def test_angle_with_half_of_walkers_on_each_side_is_not_reported_as_modes(chain, log_prob):
    chain[..., 1] = 0.2 * np.abs(chain[..., 1]) * np.repeat([1, -1], 16) % TWO_PI
    assert get_problem_kinds(evaluate_chain(chain, log_prob)) == ["wrapped-angle"]


def test_angle_far_from_branch_cut_is_unchanged(chain):
    chain = 0.2 * chain - 1
    unwrapped_samples = chainwatch.samples(chain, periodic={"p0": TWO_PI})
    assert np.array_equal(unwrapped_samples, chainwatch.samples(chain))


def test_runs_in_different_ranges_of_angle_agree(chain):
    runs = [0.2 * chain[:3000] % TWO_PI, 0.2 * chain[3000:] + TWO_PI]
    assert chainwatch.check(runs, periodic=dict.fromkeys(["p0", "p1", "p2"], TWO_PI)).converged


def test_fractions_and_booleans_are_not_reported_as_angles(chain):
    chain[..., 0] = np.sin(2 * chain[..., 0]) ** 2
    chain[..., 1] = chain[..., 1] > 0
    assert evaluate_chain(chain).converged


def test_unbounded_angle_does_not_pass_as_uniform(chain):
    chain[1:, :, 0] *= 1e16
    assert get_problem_kinds(evaluate_chain(chain, periodic={"p0": TWO_PI})) == ["drifting"]


@pytest.mark.parametrize("periodic", [["p0"], {"p0": 0}, {"p0": "x"}, {"q": 1}], ids=str)
def test_invalid_periodic_option_is_refused(chain, periodic):
    with pytest.raises(ValueError, match=r"periodic must|no parameter"):
        evaluate_chain(chain, periodic=periodic)
