"""Draws on a robust scale, which heavy tails cannot inflate.

The unit of that scale, a sigma, is half of the central 68% interval.
"""

from typing import NamedTuple

import numpy as np

from chainwatch.stats.arrays import Floats
from chainwatch.stats.intervals import compute_sorted_quantile

# In sigmas. Clipping here changes 1% of Gaussian draws, and bounds the weight of a heavy tail.
CLIP_SIGMAS = 2.5
_MAX_SIGMAS = 1e100  # keeps squares finite
_LOW_PROBABILITY = 0.16
_HIGH_PROBABILITY = 0.84


class Scores(NamedTuple):
    """Standardised draws, and the quantiles (columns,) that define their scale."""

    low: Floats
    median: Floats
    high: Floats
    # (columns, walkers, draws), in sigmas from the median. Zero for a column that has no width or
    # is not finite.
    values: Floats
    sorted_draws: Floats  # (columns, walkers x draws), in the original units

    @classmethod
    def from_draws(cls, draws: Floats) -> Scores:
        """Standardise ``draws`` (columns, walkers, draws), with all walkers pooled."""
        values = draws.copy()
        sorted_draws = np.sort(values.reshape(len(draws), -1))
        low = compute_sorted_quantile(sorted_draws, _LOW_PROBABILITY)
        median = compute_sorted_quantile(sorted_draws, 0.5)
        high = compute_sorted_quantile(sorted_draws, _HIGH_PROBABILITY)
        scale = 2 / (high - low)
        values -= median[:, None, None]
        values *= scale[:, None, None]
        extent = sorted_draws[:, -1] - sorted_draws[:, 0]
        if not (extent * scale <= _MAX_SIGMAS).all():
            values[~(np.isfinite(extent) & (high > low))] = 0
            values.clip(-_MAX_SIGMAS, _MAX_SIGMAS, out=values)
        return cls(low, median, high, values, sorted_draws)
