"""Faults that invalidate every other statistic of a run."""

import numpy as np

from chainwatch.convergence.diagnosis.findings import (
    PRIOR_PENALTY_ADVICE,
    create_problem,
    format_columns,
    format_stuck_chain_advice,
    format_walkers,
)
from chainwatch.convergence.records import Problem
from chainwatch.convergence.run import MIN_WINDOW_STEP_COUNT, Run
from chainwatch.convergence.window import Window
from chainwatch.stats.arrays import Bools

_MIN_STEP_COUNT = 20  # in fewer, the rejections of a start are no evidence
_MIN_MISSED_MOVE_COUNT = 50  # so many expected moves are all rejected by chance once in 1e21
_MIN_PLATEAU_MOVE_COUNT = 5  # a slow walker may repeat a log_prob once, but not so often
_MIN_PLATEAU_DEPTH = 100  # in log_prob below the best, where the probability is negligible
_MAX_PENALTY_LOG_PROB = -1e9  # a plateau below this is a penalty even if all walkers are on it
_MIN_GROWTH_WALKER_COUNT = 8  # for an interquartile range
_MAX_SPREAD_GROWTH = 1e12  # an initial ball that had to grow so much would be lost in rounding
# For one parameter alone: its growth over that of the others, and its spread over its start.
_MAX_RELATIVE_GROWTH = 100
_MAX_SINGLE_SPREAD_GROWTH = 1e5


def find_root_cause(run: Run) -> Problem | None:
    """Return the first such fault that the run shows."""
    step_count = run.snapshot.step_count
    if step_count < _MIN_STEP_COUNT:
        return None
    problem = _find_plateau(run) or _find_unbounded_growth(run) or _find_total_rejection(run)
    if problem or not run.window or step_count < MIN_WINDOW_STEP_COUNT:
        return problem
    return _find_discontinuity(run, run.window) or _find_frozen_parameters(run, run.window)


def create_unbounded_problem(run: Run, column_mask: Bools, spread: float) -> Problem:
    message = (
        f"The spread of {format_columns(run, column_mask)} has grown to {spread:.1g}, so it is "
        "unbounded. Give it a proper prior, and restrict an angle to one period."
    )
    return create_problem(run, "drifting", message, column_mask=column_mask)


def _find_plateau(run: Run) -> Problem | None:
    """Find walkers that move at a constant, low log_prob: a prior's substitute for -inf."""
    snapshot = run.snapshot
    if not snapshot.has_log_prob:
        return None
    log_prob = snapshot.draws[-1, :, snapshot.draws.shape[-1] // 2 :]
    is_constant = (log_prob == log_prob[:, :1]).all(axis=1) & np.isfinite(log_prob[:, 0])
    if not is_constant.any():
        return None
    move_counts = snapshot.move_counts[:, snapshot.block_count // 2 + 1 :].sum(axis=1)
    is_on_plateau = is_constant & (move_counts >= _MIN_PLATEAU_MOVE_COUNT)
    reference = max(log_prob.max(), _MAX_PENALTY_LOG_PROB)
    depths = np.where(is_on_plateau, reference - log_prob[:, 0], 0)
    walker_mask = depths > _MIN_PLATEAU_DEPTH
    if not walker_mask.any():
        return None
    subject = "every walker" if run.is_ensemble else "the chain"
    message = (
        f"log_prob stays at {log_prob[depths.argmax(), 0]:.3g} for "
        f"{format_walkers(run, walker_mask)} at every position. {PRIOR_PENALTY_ADVICE} "
        f"Start {subject} inside the prior."
    )
    return create_problem(run, "stuck-walkers", message, walker_mask)


def _find_unbounded_growth(run: Run) -> Problem | None:
    snapshot = run.snapshot
    walker_count = len(run.walker_indices)
    if snapshot.step_count < MIN_WINDOW_STEP_COUNT or walker_count < _MIN_GROWTH_WALKER_COUNT:
        return None
    draws = snapshot.draws[: snapshot.parameter_count]
    positions = np.sort(draws[..., [draws.shape[-1] // 3, -1]], axis=1)
    quartile_ranges = positions[:, -walker_count // 4] - positions[:, walker_count // 4]
    earlier_spread, spread = quartile_ranges.T
    total_growth = spread / np.abs(draws[..., 0]).max(axis=1)
    recent_growth = spread / earlier_spread
    # A small initial ball grows equally in all parameters, until each has its posterior width.
    grows_alone = recent_growth > _MAX_RELATIVE_GROWTH * max(1, np.fmin.reduce(recent_growth))
    is_unbounded = grows_alone & (total_growth > _MAX_SINGLE_SPREAD_GROWTH)
    is_unbounded |= np.minimum(total_growth, spread) > _MAX_SPREAD_GROWTH
    if not is_unbounded.any():
        return None
    return create_unbounded_problem(run, is_unbounded, spread[is_unbounded].max())


def _find_total_rejection(run: Run) -> Problem | None:
    """Find a step before which walkers moved, and since which none has."""
    snapshot = run.snapshot
    block_length = snapshot.blocks.size
    move_counts = snapshot.move_counts.sum(axis=0)
    active_blocks = np.flatnonzero(move_counts)
    if not len(active_blocks):
        return None
    stop_block = int(active_blocks[-1]) + 1
    stop_step = stop_block * block_length
    idle_step_count = snapshot.step_count - stop_step
    if idle_step_count < _MIN_STEP_COUNT:
        return None
    moves_per_step = move_counts[stop_block // 2 : stop_block].mean() / block_length
    if idle_step_count * moves_per_step <= _MIN_MISSED_MOVE_COUNT:
        return None
    evidence = f"since step {stop_step}, so all proposals of {idle_step_count} steps were rejected"
    advice = "Check whether log_prob began to fail or to return -inf, or is noisy."
    return _create_frozen_problem(run, evidence, advice)


def _find_discontinuity(run: Run, window: Window) -> Problem | None:
    is_restart = window.is_restart
    if not is_restart.any():
        return None
    step = (window.burn_in_block + is_restart.any(axis=0).argmax()) * run.snapshot.blocks.size
    column_mask = is_restart.any(axis=1)
    event = "All walkers jump" if run.is_ensemble else "The chain jumps"
    message = (
        f"{event} near step {step}, in {format_columns(run, column_mask)}, as when a script is run "
        "again and appends a new start to an old chain. Continue runs from their last state, or "
        "set --min-burn-in (min_burn_in) beyond that step."
    )
    return create_problem(run, "discontinuity", message, column_mask=column_mask)


def _find_frozen_parameters(run: Run, window: Window) -> Problem | None:
    """Find parameters that are constant in each walker, unless they are fixed and others vary."""
    parameters = slice(len(run.names))
    is_frozen = ~window.walker_moments.squares[parameters].any(axis=1)
    if not is_frozen.all():
        is_frozen &= ~window.is_fixed[parameters]
    if not is_frozen.any() or window.step_count < MIN_WINDOW_STEP_COUNT:
        return None
    evidence = f"in {format_columns(run, is_frozen)} for {window.step_count} steps"
    advice = "Check that log_prob is finite and not noisy."
    if run.is_ensemble:
        advice += " The walkers must start at different positions."
    return _create_frozen_problem(run, evidence, advice, is_frozen)


def _create_frozen_problem(
    run: Run, evidence: str, advice: str, column_mask: Bools | None = None
) -> Problem:
    if run.is_ensemble:
        message = f"No walker has moved {evidence}. {advice}"
    else:
        message = f"The chain has not moved {evidence}. {advice} {format_stuck_chain_advice(run)}"
    walker_mask = np.ones(len(run.walker_indices), bool)
    return create_problem(run, "stuck-walkers", message, walker_mask, column_mask)
