"""The decisions at the end of an epoch: burn-in, the mode search, the hold and the next fit."""

from contextlib import suppress

import numpy as np

from chainwatch.stats.arrays import Floats
from chainwatch.steering import mode_search
from chainwatch.steering.extent import compute_row_extent
from chainwatch.steering.history import StepHistory
from chainwatch.steering.min_run_length import estimate_min_run_length
from chainwatch.steering.proposal import MixtureProposal
from chainwatch.steering.proposal_fit import DEGENERATE_FIT_ERRORS, count_expansion_steps
from chainwatch.steering.state import MIN_EPOCH_STEP_COUNT, NO_TAIL_PARAMETER, SteeringState

# Of the steps since burn-in. Each epoch is longer than the last, so adaptation diminishes.
_EPOCH_LENGTH_FRACTION = 1 / 3

# Changes of the median log_prob within an epoch, as fractions of log_prob's equilibrium range.
_MAX_CHANCE_DRIFT = 0.25  # the median does not change by more in equilibrium
_EXTENT_RESET_DRIFT = 0.5  # after a greater rise, earlier calls no longer count as high

_MAX_SEARCH_MOVES_PER_DIMENSION = 100  # a quarter of what the stretch move needs
_SEARCH_DIMENSION_OFFSET = 2  # added to the number of parameters for that limit

_SHORT_RUN_LENGTH = 100  # steps or rows: a shorter run may skip a fit, and has no speed-up test
_MIN_SPEED_UP = 3  # in the mean squared step, from which the slower steps become burn-in
_MAX_STEP_SIGMAS = 2  # longer steps are clipped in that test, so that a few cannot dominate
_SUFFICIENT_ACCEPTANCE = 0.75  # of independent draws, which a new fit would hardly raise


def end_epoch(
    state: SteeringState,
    history: StepHistory,
    proposal: MixtureProposal | None,
    moves_per_step: int,
) -> None:
    """Update ``state`` from the steps that ``proposal`` gave. A new ``fit_step`` requests a fit."""
    step_count = history.step_count
    drift = _measure_drift(state, history)
    state.burn_in = _choose_burn_in(state, history, drift)
    kept_step_count = step_count - state.burn_in
    if drift > _EXTENT_RESET_DRIFT or kept_step_count == 0:
        state.extent[:] = compute_row_extent(history.last_row)

    if state.is_searching_modes:
        state.is_searching_modes = _should_continue_search(state, history, moves_per_step)

    epoch_length = max(MIN_EPOCH_STEP_COUNT, int(_EPOCH_LENGTH_FRACTION * kept_step_count))
    state.next_fit_step = step_count + epoch_length

    hold_until_step, tail_parameter_index = _choose_hold(state, history, proposal, moves_per_step)
    if hold_until_step > state.hold_until_step:
        state.hold_until_step = hold_until_step
        state.tail_parameter_index = tail_parameter_index

    if hold_until_step > step_count or not _is_proposal_sufficient(state, step_count, proposal):
        state.fit_step = step_count
        state.fit_extent[:] = state.extent


def _measure_drift(state: SteeringState, history: StepHistory) -> float:
    """Return the rise of the median log_prob since the fit, relative to its equilibrium range."""
    median_at_fit = np.median(history.get_row(state.fit_step - 1)[:, -1])
    latest_median = np.median(history.last_row[:, -1])
    log_prob_range = mode_search.estimate_log_prob_range(history.parameter_count)
    return float((latest_median - median_at_fit) / log_prob_range)


def _choose_burn_in(state: SteeringState, history: StepHistory, drift: float) -> int:
    step_count = history.step_count
    if state.is_searching_modes:
        return step_count
    kept_step_count = step_count - state.burn_in
    expansion_step_count = count_expansion_steps(history.walker_count, history.parameter_count)
    if abs(drift) > _MAX_CHANCE_DRIFT and kept_step_count <= expansion_step_count:
        return step_count
    if _has_sped_up(history.get_rows_from(state.burn_in)[:, :, :-1]):
        return step_count - kept_step_count // 2
    return state.burn_in


def _has_sped_up(chain: Floats) -> bool:
    """Whether the early steps are so much shorter than the latest that they only raise tau."""
    if len(chain) - 1 <= _SHORT_RUN_LENGTH:
        return False
    steps = np.nan_to_num(np.diff(chain, axis=0) / chain[-1].std(axis=0))
    squared_steps = steps.clip(-_MAX_STEP_SIGMAS, _MAX_STEP_SIGMAS) ** 2
    quarters = np.array_split(squared_steps, 4)
    return bool(quarters[-1].sum() > _MIN_SPEED_UP * quarters[0].sum())


def _should_continue_search(
    state: SteeringState, history: StepHistory, moves_per_step: int
) -> bool:
    move_count = (history.step_count - state.start_step) * moves_per_step
    if move_count <= mode_search.SHORT_STEP_MOVE_COUNT:
        return True
    if _has_search_timed_out(state, history, moves_per_step):
        return False
    rows = history.get_rows_from(state.start_step)
    return mode_search.is_any_walker_ascending(rows, moves_per_step * history.stride)


def _has_search_timed_out(state: SteeringState, history: StepHistory, moves_per_step: int) -> bool:
    move_count = (history.step_count - state.start_step) * moves_per_step
    dimension_count = history.parameter_count + _SEARCH_DIMENSION_OFFSET
    return move_count >= _MAX_SEARCH_MOVES_PER_DIMENSION * dimension_count


def _choose_hold(
    state: SteeringState,
    history: StepHistory,
    proposal: MixtureProposal | None,
    moves_per_step: int,
) -> tuple[int, int]:
    """Return the step until which the verdict must wait, and the parameter that it waits for."""
    # Without a tested proposal it waits for the next fit, but not forever: none may be possible.
    has_timed_out = _has_search_timed_out(state, history, moves_per_step)
    hold_until_step = 0 if has_timed_out else state.next_fit_step
    tail_parameter_index = NO_TAIL_PARAMETER
    kept_step_count = history.step_count - state.burn_in
    if proposal and proposal.posterior and kept_step_count:
        with suppress(*DEGENERATE_FIT_ERRORS):
            move_count, tail_parameter_index = estimate_min_run_length(
                proposal,
                proposal.posterior.non_gaussianity,
                kept_rows=history.get_rows_from(state.burn_in),
                new_rows=history.get_rows_from(state.fit_step),
                kept_move_count=kept_step_count * moves_per_step,
                acceptance=state.acceptance,
            )
            hold_until_step = state.burn_in + int(move_count / moves_per_step)
    return hold_until_step, tail_parameter_index


def _is_proposal_sufficient(
    state: SteeringState, step_count: int, proposal: MixtureProposal | None
) -> bool:
    """Whether a short run can skip the cost of a new fit."""
    return (
        proposal is not None
        and step_count != state.burn_in
        and step_count - state.start_step < _SHORT_RUN_LENGTH
        and state.acceptance > _SUFFICIENT_ACCEPTANCE
        and proposal.covers_extent(state.extent)
    )
