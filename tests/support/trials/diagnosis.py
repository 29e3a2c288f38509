"""Score the problems that chainwatch reports against the known cause of a run's failure."""

import numpy as np

from support.reports import evaluate_chain

OUTLIER_PROBLEM_KINDS = ("stuck-walkers", "separate-modes")
# In the message of a problem that names the walkers in the best mode, rather than the outliers.
INVERTED_DIAGNOSIS_FRAGMENT = "worse mode"


def is_diagnosis_correct(target, chain, log_prob):
    """Whether the report on these steps names the true cause. None if no cause is known."""
    report = evaluate_chain(chain, log_prob)
    problems = [problem for problem in report.problems if problem.blocking]
    if target.expected_problem:
        return any(_matches_expected(problem, target.expected_problem) for problem in problems)
    if target.load_reference:
        return _are_outliers_named(problems, _find_outlier_draws(target, chain, log_prob))
    return None


def _matches_expected(problem, expected):
    accepted_kinds = (expected.kind,)
    if expected.kind in OUTLIER_PROBLEM_KINDS and expected.message_fragment:
        accepted_kinds = OUTLIER_PROBLEM_KINDS  # the message identifies the cause under either
    return (
        problem.kind in accepted_kinds
        and expected.walkers in (None, problem.walkers)
        and set(expected.parameters) <= set(problem.parameters)
        and expected.message_fragment in problem.message
    )


def _find_outlier_draws(target, chain, log_prob):
    """Return a mask (steps, walkers): far from the reference, or far below the best log_prob."""
    lower, *_, upper = target.compute_reference().quantiles
    is_distant = np.any((chain < 2 * lower - upper) | (chain > 2 * upper - lower), axis=2)
    min_log_prob = log_prob.max() - 3 * chain.shape[2] - 10
    return is_distant | (log_prob < min_log_prob)


def _are_outliers_named(problems, is_outlier):
    step_count = len(is_outlier)
    # Outliers throughout the second half must be named. Those for over 5% of the run may be.
    required_walkers = set(np.flatnonzero(is_outlier[step_count // 2 :].all(axis=0)))
    allowed_walkers = set(np.flatnonzero(is_outlier[step_count // 20 :].mean(axis=0) > 0.05))
    outlier_problems = [problem for problem in problems if problem.kind in OUTLIER_PROBLEM_KINDS]
    named_walkers = {walker for problem in outlier_problems for walker in problem.walkers}
    names_outliers = required_walkers <= named_walkers <= allowed_walkers
    if any(INVERTED_DIAGNOSIS_FRAGMENT in problem.message for problem in problems):
        return names_outliers or named_walkers.isdisjoint(required_walkers)
    if not required_walkers:
        return None
    return names_outliers and len(outlier_problems) == len(problems)
