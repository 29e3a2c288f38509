"""Messages on independent chains speak of chains, and give advice that applies to them."""

import re

import numpy as np
import pytest

import chainwatch
from support.faulty_chains import generate_rejecting_chain
from support.reports import evaluate_chain, get_problem_kinds
from support.synthetic import generate_ar1_chain, write_stan

ENSEMBLE_TERMS = re.compile(r"walker|ensemble|\bmoves\b|DEMove|emcee|steer", re.IGNORECASE)
STEP_COUNT = 6000


def add_nan(chain, log_prob):
    chain[4000, 2, 0] = np.nan


def leave_prior(chain, log_prob):
    log_prob[:, 2] = -np.inf


def add_plateau(chain, log_prob):
    log_prob[:, 2] = -1e10


def freeze_from_start(chain, log_prob):
    chain[:, 2] = chain[0, 2]


def freeze_at_end(chain, log_prob):
    chain[5000:, 2] = chain[5000, 2]


def freeze_temporarily(chain, log_prob):
    chain[3000:5000, 2] = chain[3000, 2]


def shift_one_chain(chain, log_prob):
    chain[:, 2, 0] += 20


def add_random_walk(chain, log_prob):
    chain[..., 0] = chain[..., 0].cumsum(axis=0)


def lower_acceptance(chain, log_prob):
    chain[:] = generate_rejecting_chain(np.full(STEP_COUNT, 0.03), 4)


def reflect_at_branch_cut(chain, log_prob):
    chain[..., 1] = 0.2 * np.abs(chain[..., 1])


EXPECTED_KINDS = {
    add_nan: "non-finite",
    leave_prior: "non-finite",
    add_plateau: "stuck-walkers",
    freeze_from_start: "stuck-walkers",
    freeze_at_end: "stuck-walkers",
    freeze_temporarily: "stuck-walkers",
    shift_one_chain: "runs-disagree",
    add_random_walk: "drifting",
    lower_acceptance: "low-acceptance",
    reflect_at_branch_cut: "wrapped-angle",
}


@pytest.fixture(scope="module")
def independent_chains():
    return generate_ar1_chain((STEP_COUNT, 4, 2), tau=2)


@pytest.fixture
def evaluate_fault(independent_chains):
    def evaluate(add_fault, **options):
        chain, log_prob = (array.copy() for array in independent_chains)
        add_fault(chain, log_prob)
        periodic = {"p1": 2 * np.pi} if add_fault is reflect_at_branch_cut else None
        return evaluate_chain(chain, log_prob, independent=True, periodic=periodic, **options)

    return evaluate


@pytest.mark.parametrize("warmed_up", [True, False], ids=["NUTS", "Metropolis"])
@pytest.mark.parametrize("add_fault", EXPECTED_KINDS)
def test_problem_message_uses_no_ensemble_terms(evaluate_fault, add_fault, warmed_up):
    report = evaluate_fault(add_fault, warmed_up=warmed_up)
    assert EXPECTED_KINDS[add_fault] in get_problem_kinds(report)
    for problem in report.problems:
        assert "chain" in problem.message.lower()
        assert not ENSEMBLE_TERMS.search(problem.message)


@pytest.mark.parametrize("add_fault", [freeze_at_end, freeze_temporarily, lower_acceptance])
@pytest.mark.parametrize(
    ("warmed_up", "advice"), [(True, "target_accept"), (False, "proposal scale")]
)
def test_advice_on_rejections_fits_sampler(evaluate_fault, add_fault, warmed_up, advice):
    assert advice in evaluate_fault(add_fault, warmed_up=warmed_up).problems[0].message


def test_doubt_message_speaks_of_chain(independent_chains):
    chain = independent_chains[0][:1000].copy()
    chain[-19:, 2] = chain[-19, 2]
    report = evaluate_chain(chain, independent=True, warmed_up=False)
    assert report.doubts[0].message.startswith("Chain 2: the chain has not moved")


def test_chains_of_one_sampler_are_numbered_by_its_indices(evaluate_fault):
    problem = evaluate_fault(add_nan, skip_walkers=[0]).problems[0]
    assert problem.message.startswith("Chain 2: ")
    assert problem.walkers == (2,)


def test_chains_in_separate_files_are_numbered_from_one(independent_chains):
    draws = independent_chains[0][:500]
    paths = [write_stan("1.csv", draws[:, 0]), write_stan("2.csv", draws[:, 1] + 20)]
    (problem,) = chainwatch.check(paths).problems
    assert re.match(r"The chains disagree on .* \(chain 1 against 2\)", problem.message)
