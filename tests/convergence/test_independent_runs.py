"""Several runs of one posterior are pooled and compared."""

import numpy as np
import pytest

import chainwatch
from support.faulty_chains import assert_single_problem
from support.reports import evaluate_chain, get_problem_kinds
from support.synthetic import generate_ar1_chain
from support.targets.distributions import create_degeneracy_matrix


def check_runs(*chains):
    return chainwatch.check(list(chains))


@pytest.fixture(scope="module")
def unequal_chains():
    shapes = {1: (3000, 8, 2), 2: (5000, 5, 2)}
    return [generate_ar1_chain(shape, 30, seed)[0] + 1e6 for seed, shape in shapes.items()]


def test_ess_is_summed_over_runs_of_different_shapes(unequal_chains):
    report = check_runs(*unequal_chains)
    assert report.converged
    assert [run.steps for run in report.runs] == [3000, 5000]
    assert report.ess == pytest.approx(report.runs[0].ess + report.runs[1].ess)


def test_rhat_compares_halves_of_runs_of_different_shapes(unequal_chains):
    report = check_runs(*unequal_chains)
    halves = [
        half.reshape(-1, 2)
        for chain, run in zip(unequal_chains, report.runs, strict=True)
        for half in np.split(chain[slice(*run.window)] - 1e6, 2)
    ]
    size = 1 / np.mean([1 / len(half) for half in halves])
    within_variance = np.mean([half.var(axis=0, ddof=1) for half in halves], axis=0)
    between_variance = np.var([half.mean(axis=0) for half in halves], axis=0, ddof=1)
    expected = np.sqrt((size - 1) / size + between_variance / within_variance)
    assert report.rhat == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("shift", "scale", "axis_ratio"),
    [(5, 1, 1), (5, 1, 1e-4), (0, 2, 1)],
    ids=["mean", "mean along thin axis", "spread"],
)
def test_converged_runs_that_differ_are_reported(chain, shift, scale, axis_ratio):
    matrix = create_degeneracy_matrix(3, axis_ratio)
    second_chain = scale * chain[3000:] + np.array([shift, 0, 0])
    report = check_runs(chain[:3000] @ matrix, second_chain @ matrix)
    assert all(run.converged for run in report.runs)
    problem = assert_single_problem(report, "runs-disagree")
    assert "(run 1 against 2)" in problem.message


def test_short_runs_that_are_far_apart_are_reported(chain):
    report = chainwatch.check([chain[1000:1200], chain[3000:3200] + np.array([8, 0, 0])])
    assert get_problem_kinds(report) == ["runs-disagree"]


def test_chains_that_are_constant_at_different_values_are_reported():
    chain = generate_ar1_chain((2000, 4, 2), tau=1)[0]
    chain[..., 1] = np.arange(4)
    report = evaluate_chain(chain, independent=True)
    assert report.fixed == ()
    assert_single_problem(report, "runs-disagree", parameters=[1])


def test_ess_is_limited_by_scatter_of_runs(chain):
    chain[:, :16, 0] += 20
    assert chainwatch.check([chain[:, :16], chain[:, 16:]]).ess[0] < 10


def test_problem_in_one_run_names_that_run(chain):
    chain[3000:, 3] = chain[3000, 3]
    report = check_runs(chain[:3000], chain[3000:])
    assert report.problems[0].message.startswith("Run 2: Walker 3")


def test_run_of_two_steps_prevents_convergence(chain):
    assert not check_runs(chain, chain[:2]).converged


def test_runs_with_different_parameter_counts_are_refused(chain):
    with pytest.raises(ValueError, match="2 parameters and another run has 3"):
        check_runs(chain[:50], chain[:50, :, :2])


def test_label_switching_between_stan_chains_is_reported(public_data_directory):
    report = chainwatch.check(sorted((public_data_directory / "stan").glob("mix_output*")))
    assert "swaps of mu.1, mu.2" in report.problems[0].message
