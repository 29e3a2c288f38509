"""Find funnels: parameters whose spread depends on the value of another, the scale parameter."""

from functools import partial
from typing import NamedTuple

import numpy as np

from chainwatch.stats.arrays import Floats
from chainwatch.stats.intervals import compute_sorted_quantile
from chainwatch.stats.scores import CLIP_SIGMAS

_MIN_CORRELATION = 0.2  # of a scale parameter with the log magnitude of another
_MAX_CANDIDATE_COUNT = 3  # of scale parameters
_END_DIVISOR = 5  # the spreads are compared in the lowest and the highest fifth of the scale
_MIN_DRAW_COUNT = 200  # gives 40 in each of those
_TARGET_DRAW_COUNT = 2048  # bounds the cost
_MAX_PARAMETER_COUNT = 500  # bounds the cost
_MAGNITUDE_OFFSET = 1e-3  # in sigmas; keeps a draw at the median from dominating a correlation
# The lower over the upper quartile of the distances from the centre. A Gaussian has 0.28.
_MIN_HOLLOW_RATIO = 0.4
# The 98% quantile over the median of those distances: 2 if uniform, and 3.4 for a Gaussian.
_MAX_UNIFORM_RATIO = 2.5


class Funnel(NamedTuple):
    """A scale parameter, and how much the spreads of other parameters change along it."""

    scale_index: int
    spread_ratios: dict[int, float]  # by parameter index; 0 for a shape that is not a funnel


def find_funnels(scores: Floats) -> list[Funnel]:
    """Return the candidates in ``scores`` (parameters, walkers, draws), the likeliest first."""
    scores = scores[:_MAX_PARAMETER_COUNT]
    stride = max(1, scores[0].size // _TARGET_DRAW_COUNT)
    draws = np.ascontiguousarray(scores.reshape(len(scores), -1)[:, ::stride])
    if draws.shape[1] < _MIN_DRAW_COUNT:
        return []
    levels = draws.clip(-CLIP_SIGMAS, CLIP_SIGMAS)
    log_magnitudes = np.log(np.abs(draws) + _MAGNITUDE_OFFSET)
    correlations = np.fmax(np.abs(_correlate_rows(levels, log_magnitudes)), 0)
    np.fill_diagonal(correlations, 0)

    funnels = []
    max_correlations = correlations.max(axis=1)
    for scale_index in np.argsort(-max_correlations)[:_MAX_CANDIDATE_COUNT].tolist():
        if max_correlations[scale_index] > _MIN_CORRELATION:
            order = np.argsort(draws[scale_index])
            indices = np.flatnonzero(correlations[scale_index] > _MIN_CORRELATION).tolist()
            ratios = {index: _compute_spread_ratio(draws[index, order]) for index in indices}
            funnels.append(Funnel(scale_index, ratios))
    return funnels


def _correlate_rows(first: Floats, second: Floats) -> Floats:
    """Return the correlation of each row of ``first`` with each of ``second``. Centres both."""
    for values in (first, second):
        values -= values.sum(axis=1, keepdims=True) / values.shape[1]
    norms = np.sqrt(np.outer(np.vecdot(first, first), np.vecdot(second, second)))
    correlations: Floats = first @ second.T / norms
    return correlations


def _compute_spread_ratio(values: Floats) -> float:
    """Return the larger over the smaller spread at the two ends of ``values``."""
    end_length = len(values) // _END_DIVISOR
    ends = np.array([values[:end_length], values[-end_length:]])
    # Differences between neighbours are free of any trend.
    spreads = compute_sorted_quantile(np.sort(np.abs(np.diff(ends))), 0.75)
    if not spreads.min() or _is_hollow_or_uniform(ends[spreads.argmax()]):
        return 0.0
    return float(spreads.max() / spreads.min())


def _is_hollow_or_uniform(values: Floats) -> bool:
    """Recognise two shapes that widen without being funnels.

    The arms of a banana diverge, but leave the centre empty. A parameter that the data constrain
    at only one end fills its uniform prior at the other.
    """
    sorted_values = np.sort(values)
    centre = sum(compute_sorted_quantile(sorted_values, level) for level in (0.1, 0.9)) / 2
    get_distance = partial(compute_sorted_quantile, np.sort(np.abs(sorted_values - centre)))
    is_hollow = get_distance(0.25) > _MIN_HOLLOW_RATIO * get_distance(0.75)
    is_uniform = get_distance(0.98) < _MAX_UNIFORM_RATIO * get_distance(0.5)
    return bool(is_hollow or is_uniform)
