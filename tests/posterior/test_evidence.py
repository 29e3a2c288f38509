"""The fits and priors for which `evidence` refuses to give a number."""

import numpy as np
import pytest

import chainwatch
from support.posteriors import GAUSSIAN_BOUNDS, get_gaussian_chain
from support.synthetic import generate_ar1_chain, write_stan

CHAIN, LOG_PROB = get_gaussian_chain()


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        pytest.param(None, "flat prior of p0, p1, p2 in --bounds", id="none"),
        pytest.param({"p0": (-10, 10)}, "flat prior of p1, p2 in", id="incomplete"),
        pytest.param({"q": (0, 1)}, "no parameter 'q'", id="unknown-name"),
    ],
)
def test_evidence_needs_bounds_for_each_sampled_parameter(bounds, message):
    with pytest.raises(ValueError, match=message):
        chainwatch.evidence(CHAIN, bounds, log_prob=LOG_PROB)


@pytest.mark.parametrize(
    ("ends", "message"),
    [
        pytest.param((0, 10), "p1 has draws from -.* outside its bounds of 0 to 10", id="low"),
        pytest.param((-10, 0), "outside its bounds of -10 to 0", id="high"),
        pytest.param((5, -5), "must be finite", id="reversed"),
        pytest.param((-np.inf, 50), "must be finite", id="infinite"),
        pytest.param(5, "must be finite", id="scalar"),
    ],
)
def test_evidence_refuses_invalid_bounds(ends, message):
    with pytest.raises(ValueError, match=message):
        chainwatch.evidence(CHAIN, GAUSSIAN_BOUNDS | {"p1": ends}, log_prob=LOG_PROB)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        pytest.param({"params": ["p0", "p2"]}, "parameters, so add p1", id="subset"),
        pytest.param({"criteria": {"ess": 1e6}}, "not converged", id="unconverged"),
        pytest.param({"periodic": {"p0": 15}}, "integer number of periods", id="partial-period"),
    ],
)
def test_evidence_refuses_options_that_invalidate_integral(options, message):
    with pytest.raises(ValueError, match=message):
        chainwatch.evidence(CHAIN, GAUSSIAN_BOUNDS, log_prob=LOG_PROB, **options)


def test_evidence_refuses_bounds_of_derived_quantity():
    bounds = GAUSSIAN_BOUNDS | {"r": (0, 1)}
    derived = {"r": lambda values: values["p0"]}
    with pytest.raises(ValueError, match="'r' to bound"):
        chainwatch.evidence(CHAIN, bounds, log_prob=LOG_PROB, derived=derived)


def test_evidence_refuses_chain_without_log_prob():
    with pytest.raises(ValueError, match="needs log_prob"):
        chainwatch.evidence(CHAIN, normalised=True)


def test_evidence_refuses_stan_chains():
    paths = [write_stan(f"{index}.csv", CHAIN[:, index]) for index in range(4)]
    with pytest.raises(ValueError, match="other coordinates"):
        chainwatch.evidence(paths, normalised=True)


def test_evidence_refuses_linearly_dependent_parameter():
    chain = np.dstack([CHAIN, CHAIN.sum(axis=2)])
    with pytest.raises(ValueError, match="linear function of the others"):
        chainwatch.evidence(chain, normalised=True, log_prob=LOG_PROB)


def test_evidence_refuses_too_many_parameters():
    chain, log_prob = generate_ar1_chain((50, 8, 51), tau=1)
    with pytest.raises(ValueError, match="at most 50 free parameters, not 51"):
        chainwatch.evidence(chain, normalised=True, log_prob=log_prob)


def test_evidence_refuses_too_few_draws():
    chain, log_prob = generate_ar1_chain((120, 8, 1), tau=1)
    with pytest.raises(ValueError, match="at least 1000 draws"):
        chainwatch.evidence(chain, normalised=True, log_prob=log_prob, criteria={"ess": 100})


def test_evidence_refuses_skipped_walkers_in_significant_mode():
    chain = CHAIN.copy()
    chain[:, :2, 0] += 9
    log_prob = LOG_PROB.copy()
    log_prob[:, :2] -= 3
    with pytest.raises(ValueError, match="skipped walkers 0, 1 are in a mode"):
        chainwatch.evidence(chain, normalised=True, log_prob=log_prob, skip_walkers=[0, 1])
