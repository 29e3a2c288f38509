"""Build problems from masks of walkers and columns, and the phrases that their messages share."""

from typing import NamedTuple

import numpy as np

from chainwatch.common.formatting import format_list
from chainwatch.convergence.records import Problem
from chainwatch.convergence.run import Run
from chainwatch.stats.arrays import Bools

STEER_OPTION = "--steer (steer=True)"
PRIOR_PENALTY_ADVICE = "Outside the prior, log_prob must return -inf, not a large negative number."
TARGET_ACCEPTANCE_ADVICE = "Raise the target acceptance (adapt_delta, target_accept)"


class Finding(NamedTuple):
    """A problem in one run."""

    problem: Problem
    # Its walkers are apart from the others, and its message does not yet say what to do.
    needs_outlier_advice: bool = False


def create_problem(
    run: Run,
    kind: str,
    message: str,
    walker_mask: Bools | None = None,
    column_mask: Bools | None = None,
) -> Problem:
    """Return a problem that lists the selected walkers and parameters."""
    walkers = () if walker_mask is None else _get_walker_indices(run, walker_mask)
    if column_mask is None:
        return Problem(kind, message, walkers)
    parameters = np.flatnonzero(column_mask[: len(run.names)])
    return Problem(kind, message, walkers, tuple(parameters.tolist()))


def format_walkers(run: Run, walker_mask: Bools) -> str:
    """Return a phrase such as ``walkers 3, 7``, or ``the chain`` for an independent chain."""
    if not run.is_ensemble:
        return "the chain"
    indices = _get_walker_indices(run, walker_mask)
    noun = "walker" if len(indices) == 1 else "walkers"
    return f"{noun} {format_list(indices)}"


def format_columns(run: Run, column_mask: Bools) -> str:
    names = run.column_names
    return format_list([names[index] for index in np.flatnonzero(column_mask)])


def format_stuck_chain_advice(run: Run) -> str:
    """Return the remedy for an independent chain that rejects most of its proposals."""
    if run.is_warmed_up:
        return f"{TARGET_ACCEPTANCE_ADVICE}, lengthen the warm-up, or reparameterise the model."
    return "Reduce the proposal scale, update the proposal covariance, or reparameterise the model."


def _get_walker_indices(run: Run, walker_mask: Bools) -> tuple[int, ...]:
    return tuple(run.walker_indices[row] for row in np.flatnonzero(walker_mask).tolist())
