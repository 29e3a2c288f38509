"""Trends within a window, measured by the means of its quarters."""

import numpy as np

from chainwatch.convergence.window import Window
from chainwatch.stats.arrays import Floats
from chainwatch.stats.moments import Moments

_MIN_LOG_PROB_INCREASE = 0.5  # in standard deviations, from the first to the last quarter


def compute_quarter_means(values: Floats) -> Floats:
    """Return (columns, 4): the means of ``values`` (columns, walkers, draws), in their sd."""
    column_count, walker_count, draw_count = values.shape
    quarter_length, surplus_count = divmod(draw_count, 4)
    series = values[..., surplus_count:].sum(axis=1) / walker_count
    means = series.reshape(column_count, 4, quarter_length).sum(axis=2) / quarter_length
    sd = np.sqrt(Moments.from_draws(values.reshape(column_count, -1)).variance)[:, None]
    return np.where(sd > 0, means / sd, 0)


def is_log_prob_increasing(window: Window) -> bool:
    """Return whether log_prob rises over the window, as it does in an initial transient."""
    if not window.snapshot.has_log_prob:
        return False
    (quarter_means,) = compute_quarter_means(window.scores.values[-1:])
    return bool(quarter_means[-1] - quarter_means[0] > _MIN_LOG_PROB_INCREASE)
