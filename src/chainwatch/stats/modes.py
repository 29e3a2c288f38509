"""Split the draws of one parameter into modes, at the valleys of their density.

The density is estimated from windows that each hold the same fraction of the sorted draws, so a
valley is a window that is much wider than the narrowest window on each side of it.
"""

import numpy as np

from chainwatch.stats.arrays import Floats, Ints

_GRID_CELL_COUNT = 400  # of equal probability
_WINDOW_CELL_COUNT = 8  # a window holds 2% of the draws, and so must a mode
# The depth of a valley is the log of the ratio of the lower peak's density to its own.
_MIN_VALLEY_DEPTH = np.log(2.5)  # that of equal Gaussians 3.6 sigma apart
_MIN_VALLEY_STANDARD_ERRORS = 6  # of a log-width: a flat density reaches 4 by chance


def split_into_modes(sorted_draws: Floats, ess: float, period: float | None = None) -> list[Floats]:
    """Return the sorted draws of each mode. A discrete quantity has one mode.

    ``ess`` is the effective sample size of the draws, and ``period`` is set for an angle.
    """
    grid_indices = np.linspace(0, len(sorted_draws) - 1, _GRID_CELL_COUNT + 1).astype(int)
    edges = sorted_draws[grid_indices]
    window_starts = edges[:-_WINDOW_CELL_COUNT]
    window_ends = edges[_WINDOW_CELL_COUNT:]
    if not (ess > 0 and np.all(window_ends > window_starts)):
        return [sorted_draws]
    if period:
        # Cut the circle at its widest gap, so that no mode lies at both ends.
        cut_index = grid_indices[np.argmax(np.diff(edges, prepend=edges[-1] - period))]
        rotated_draws = np.r_[sorted_draws[cut_index:], sorted_draws[:cut_index] + period]
        modes = split_into_modes(rotated_draws, ess)
        return modes if len(modes) > 1 else [sorted_draws]
    window_ess = ess * _WINDOW_CELL_COUNT / _GRID_CELL_COUNT
    min_depth = max(_MIN_VALLEY_DEPTH, _MIN_VALLEY_STANDARD_ERRORS / np.sqrt(window_ess))
    valleys = _find_valleys(np.log(window_ends - window_starts), min_depth)
    split_indices = {_find_widest_gap(sorted_draws, grid_indices, valley) for valley in valleys}
    return np.split(sorted_draws, sorted(split_indices))


def _find_valleys(log_widths: Floats, min_depth: float) -> list[int]:
    """Return the index of the deepest valley, with those found recursively on each side of it."""
    left_peaks = np.minimum.accumulate(log_widths)
    right_peaks = np.minimum.accumulate(log_widths[::-1])[::-1]
    depths = log_widths - np.maximum(left_peaks, right_peaks)
    if depths.max() < min_depth:
        return []
    valley = int(depths.argmax())
    left_valleys = _find_valleys(log_widths[:valley], min_depth)
    right_valleys = _find_valleys(log_widths[valley + 1 :], min_depth)
    return [*left_valleys, valley, *(valley + 1 + index for index in right_valleys)]


def _find_widest_gap(sorted_draws: Floats, grid_indices: Ints, window_index: int) -> int:
    """Return the index of the first draw after the widest gap within a window."""
    first_index = grid_indices[window_index]
    last_index = grid_indices[window_index + _WINDOW_CELL_COUNT]
    gaps = np.diff(sorted_draws[first_index : last_index + 1])
    return int(first_index + np.argmax(gaps) + 1)
