"""The bounding box of all points with high log_prob, which reveals a plateau."""

import numpy as np

from chainwatch.stats.arrays import Floats

# Below the walkers' median log_prob. Further down, even a million times the volume holds no mass.
_MAX_LOG_PROB_DEPTH = 20


def compute_extent(coords: Floats) -> Floats:
    """Return the minima and maxima of ``coords``, with shape (2, parameters)."""
    return np.array([coords.min(axis=0), coords.max(axis=0)])


def compute_row_extent(row: Floats) -> Floats:
    """Return the extent of the walkers with high log_prob in one step."""
    log_prob = row[:, -1]
    return compute_extent(row[log_prob >= np.median(log_prob) - _MAX_LOG_PROB_DEPTH, :-1])


def expand_extent(
    extent: Floats, coords: Floats, log_prob: Floats, walker_log_prob: Floats
) -> Floats:
    """Return ``extent`` with those ``coords`` whose ``log_prob`` is high, accepted or not."""
    upper_median = np.sort(walker_log_prob)[len(walker_log_prob) // 2]
    is_high = log_prob > upper_median - _MAX_LOG_PROB_DEPTH
    return compute_extent(np.vstack([coords[is_high], extent]))
