"""Chains with a known fault, and assertions on the problem that it causes."""

import numpy as np

from support.synthetic import generate_ar1_chain


def add_outlier_walkers(converged_chain, walkers, log_prob_change, distance=60):
    """Return copies of the chain and its log_prob, with ``walkers`` shifted along p0."""
    chain, log_prob = (array.copy() for array in converged_chain)
    chain[:, walkers, 0] += distance
    log_prob[:, walkers] += log_prob_change
    return chain, log_prob


def generate_funnel_chain(step_count, walker_count, tau, steepness):
    """Return a chain in which the sd of p0 is ``exp(steepness * p1)``."""
    scale, noise = generate_ar1_chain((step_count, walker_count, 2), tau)[0].T
    return np.stack([noise * np.exp(steepness * scale), scale]).T


def generate_rejecting_chain(acceptances, walker_count):
    """Return independent draws of two parameters, each accepted with its step's probability."""
    rng = np.random.default_rng(0)
    step_count = len(acceptances)
    proposals = rng.standard_normal((step_count, walker_count, 2))
    is_accepted = rng.random((step_count, walker_count)) < acceptances[:, None]
    accepted_steps = np.where(is_accepted, np.arange(step_count)[:, None], 0)
    return np.take_along_axis(proposals, np.maximum.accumulate(accepted_steps)[..., None], axis=0)


def assert_single_problem(report, kind, walkers=None, parameters=None):
    """Check the report's only problem, and return it. None accepts any indices."""
    assert not report.converged
    (problem,) = report.problems
    assert problem.kind == kind
    if walkers is not None:
        assert problem.walkers == tuple(walkers)
    if parameters is not None:
        assert problem.parameters == tuple(parameters)
    return problem
