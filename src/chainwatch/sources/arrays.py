"""Turn the array of a complete chain into a batch: find its step axis and its filled part."""

import logging

import numpy as np
from numpy.typing import ArrayLike

from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.errors import InputError
from chainwatch.common.log import logger
from chainwatch.stats.arrays import CHAIN_AXES, Floats, convert_to_real_array, has_walkers_first

_MIN_AXIS_RATIO = 8  # by which an axis must be longer to count as the steps, without correlation
_CORRELATION_REASON = "its draws are correlated along the steps"


def create_array_batch(
    array: ArrayLike, log_prob: ArrayLike | None, file_description: str = ""
) -> StepBatch:
    """Return the steps of ``array``, without trailing ones that were allocated but never taken.

    An array in memory has its steps first unless its draws show otherwise. One from a file, which
    ``file_description`` names, must show the order of its axes.
    """
    chain = convert_to_real_array(array, "its array" if file_description else "chain", CHAIN_AXES)
    filled_chain = _trim_unfilled_rows(chain)
    if file_description:
        is_transposed, reason = _detect_axis_order(filled_chain)
    else:
        is_transposed = has_walkers_first(filled_chain)
        reason = _CORRELATION_REASON
    if log_prob is not None and np.shape(log_prob) != chain.shape[:2]:
        log_prob = np.transpose(log_prob)
    if is_transposed:
        chain = chain.swapaxes(0, 1)
        filled_chain = filled_chain.swapaxes(0, 1)
        log_prob = None if log_prob is None else np.transpose(log_prob)
    if is_transposed or file_description:
        logger.log(
            logging.WARNING if is_transposed else logging.INFO,
            "%s is assumed to have %s first, as %s: %d steps of %d walkers",
            file_description or "the array",
            "walkers" if is_transposed else "steps",
            reason,
            *chain.shape[:2],
        )
    step_count = len(filled_chain)
    if step_count < len(chain):
        message = "only the first %d of %d steps are filled: evaluating those"
        logger.warning(message, step_count, len(chain))
    return StepBatch.from_arrays(0, chain, log_prob).slice_steps(0, step_count)


def _trim_unfilled_rows(chain: Floats) -> Floats:
    """Remove trailing entries that are all zero or NaN, along both of the first two axes."""
    if np.nan_to_num(chain[-1:, -1:]).any():
        return chain
    is_filled = np.any((chain != 0) & ~np.isnan(chain), axis=2)
    row_count = len(np.trim_zeros(is_filled.any(axis=1), "b"))
    column_count = len(np.trim_zeros(is_filled.any(axis=0), "b"))
    return chain[: row_count or None, : column_count or None]


def _detect_axis_order(chain: Floats) -> tuple[bool, str]:
    """Return whether the walkers come first, and the evidence for that."""
    if has_walkers_first(chain):
        return True, _CORRELATION_REASON
    if has_walkers_first(chain.swapaxes(0, 1)):
        return False, _CORRELATION_REASON
    first_length, second_length = chain.shape[:2]
    if max(first_length, second_length) < _MIN_AXIS_RATIO * min(first_length, second_length):
        raise InputError(
            f"its draws do not show which axis of {chain.shape} is the steps. Load it in Python, "
            "and give chainwatch the array as (steps, walkers, parameters)"
        )
    return second_length > first_length, "the step axis is far longer than the walker axis"
