"""Measure for how many consecutive steps each walker has rejected its proposals."""

import math
from typing import NamedTuple

import numpy as np

from chainwatch.convergence.window import RECENT_FRACTION, Window
from chainwatch.stats.arrays import Bools, Ints, compute_lower_median


class RejectionStreaks(NamedTuple):
    """Consecutive rejections, in steps."""

    lengths: Ints  # (walkers,)
    expected_max_length: float  # in the entire window: ln(draws) / acceptance


def measure_rejection_streaks(window: Window) -> RejectionStreaks:
    """Return each walker's current streak, or its longest if that exceeds `RECENT_FRACTION`."""
    block_length = window.snapshot.blocks.size
    move_counts = window.snapshot.move_counts[:, window.start_block :]
    has_moved = move_counts[:, :-1] > 0  # the last block is unfinished
    lengths = block_length * has_moved[:, ::-1].argmax(axis=1)
    lengths[move_counts[:, -1] > 0] = 0

    # A long streak covers at least one of these segments, which rules out most walkers cheaply.
    block_count = has_moved.shape[1]
    segment_starts = np.arange(0, block_count, max(1, int(RECENT_FRACTION / 2 * block_count)))
    is_candidate = ~np.logical_or.reduceat(has_moved, segment_starts, axis=1).all(axis=1)
    if is_candidate.any():
        max_lengths = block_length * _count_longest_streaks(has_moved[is_candidate])
        is_long = max_lengths > RECENT_FRACTION * window.step_count
        lengths[is_candidate] = np.where(is_long, max_lengths, lengths[is_candidate])
    lengths[~window.is_walker_finite] = 0

    totals = move_counts.sum(axis=1)
    typical_total = max(float(compute_lower_median(totals)), totals.sum() / len(totals), 1)
    acceptance = typical_total / window.step_count
    return RejectionStreaks(lengths, math.log(window.walker_count * window.step_count) / acceptance)


def _count_longest_streaks(has_moved: Bools) -> Ints:
    """Return the longest sequence of false values in each row."""
    blocks = np.arange(has_moved.shape[1])
    last_move_blocks = np.maximum.accumulate(np.where(has_moved, blocks, -1), axis=1)
    lengths: Ints = (blocks - last_move_blocks).max(axis=1)
    return lengths
