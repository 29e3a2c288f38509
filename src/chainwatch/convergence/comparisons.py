"""Compare walkers, the halves of a window, or runs, each with the limit that chance explains."""

import math
from typing import NamedTuple

import numpy as np

from chainwatch.convergence.fit import Fit
from chainwatch.convergence.window import RECENT_FRACTION, Window
from chainwatch.stats.arrays import Floats
from chainwatch.stats.moments import Moments
from chainwatch.stats.units import UnitDifferences, compute_critical_value

# Factors on the standard error, since means over a few tau have heavier tails than a Gaussian.
_WALKER_ERROR_FACTOR = 1.3
_RECENT_WALKER_ERROR_FACTOR = 1.5
# In sigmas: smaller differences cannot make the results wrong.
_MIN_WALKER_LIMIT = 0.5
_MIN_RUN_LIMIT = 0.2
_MIN_HALF_LIMIT = 0.1


class Comparison(NamedTuple):
    """The `UnitDifferences` (rows, units) of clipped scores, and the limit (rows, 1) of both."""

    mean: Floats
    spread: Floats
    limit: Floats


def compare_walkers(window: Window) -> Comparison:
    """Compare the walkers in each column, and along the discriminant."""
    scores = window.walker_scores
    error = _WALKER_ERROR_FACTOR * scores.standard_error
    return _compare_units(Moments.from_varying_draws(scores.clipped), error, _MIN_WALKER_LIMIT)


def compare_recent_walkers(window: Window) -> Comparison:
    """Compare the walkers over the last `RECENT_FRACTION` of the window."""
    scores = window.walker_scores
    draw_count = max(2, int(RECENT_FRACTION * scores.clipped.shape[-1]))
    moments = Moments.from_draws(scores.clipped[..., -draw_count:])
    error = _RECENT_WALKER_ERROR_FACTOR / math.sqrt(RECENT_FRACTION) * scores.standard_error
    return _compare_units(moments, error, _MIN_WALKER_LIMIT)


def compare_halves(window: Window) -> Comparison:
    """Compare the window's two halves in each column, with all walkers pooled."""
    scores = window.walker_scores
    clipped = scores.clipped[:-1]
    column_count, walker_count, draw_count = clipped.shape
    halves = clipped[..., draw_count % 2 :].reshape(column_count, walker_count, 2, -1)
    moments = Moments.from_varying_draws(halves.swapaxes(1, 2).reshape(column_count, 2, -1))
    error = scores.standard_error[:-1] * math.sqrt(2 / walker_count)
    return _compare_units(moments, error, _MIN_HALF_LIMIT)


def compare_runs(fit: Fit) -> Comparison:
    """Compare the runs in each column, and along the discriminant."""
    scores = fit.run_scores
    return _compare_units(Moments.from_draws(scores.clipped), scores.standard_error, _MIN_RUN_LIMIT)


def _compare_units(units: Moments, standard_error: Floats, min_limit: float) -> Comparison:
    differences = UnitDifferences.from_moments(units)
    unit_count = units.mean.shape[1]
    # The median unit has an error too, which is equally large if there are two units.
    median_error_factor = math.sqrt(unit_count / max(1, unit_count - 1))
    critical_value = compute_critical_value(2 * units.mean.size)
    limit = np.maximum(min_limit, critical_value * median_error_factor * standard_error)
    return Comparison(differences.mean, differences.spread, limit)
