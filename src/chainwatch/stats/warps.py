"""The choice of a nonlinear map for each parameter that makes its draws more nearly Gaussian.

A warp is ``asinh((value - pole) / softness)``, as in Johnson's S_U family. With the pole beyond
the draws it acts as a logarithm. With the pole among them it shortens both tails. Poles and
softnesses are in standard deviations of the draws.
"""

from typing import NamedTuple

import numpy as np

from chainwatch.stats.arrays import Bools, Floats

_POLE_GAPS = np.array([0.02, 0.1, 0.4, 1.2, 3.5, 10])  # from the outermost draw to a pole beyond it
_OUTER_SOFTNESSES = _POLE_GAPS / 4  # well under the gap, so that the warp is nearly a logarithm
_CENTRAL_SOFTNESSES = np.array([0.03, 0.2, 1])  # for a pole at the median
_LINEAR_SOFTNESS = 1e6  # at which the warp is linear over all draws
_MAX_DRAW_COUNT = 500  # from which the warps are chosen, to bound the cost
_WARP_PENALTY = 3.0  # the log-likelihood that each warp must gain
_MODE_GAP_FRACTION = 0.2  # of a column's range: a wider gap means modes, which a warp would distort
_TRIM_DIVISOR = 50  # the range for that test omits one draw in so many at each end


class Warps(NamedTuple):
    """One warp for each column."""

    poles: Floats
    softnesses: Floats


def create_linear_warps(column_count: int) -> Warps:
    return Warps(np.zeros(column_count), np.full(column_count, _LINEAR_SOFTNESS))


def choose_warps(values: Floats) -> Warps:
    """Choose the warps that maximize the likelihood of a Gaussian.

    ``values`` has shape (draws, columns), unit variance, and its rows in random order.
    """
    values = values[:_MAX_DRAW_COUNT]
    sorted_values = np.sort(values, axis=0)
    columns = np.arange(values.shape[1])

    poles, softnesses = _list_candidate_warps(sorted_values)
    warped = np.arcsinh((values[:, None] - poles) / softnesses[:, None])
    mean_log_slopes = -np.log(softnesses[:, None] * np.cosh(warped)).mean(axis=0)
    best_indices = np.argmax(mean_log_slopes - np.log(warped.std(axis=0)), axis=0)

    distinct_draw_count = len(np.unique(values[:, 0]))
    is_warped = _select_warped_columns(
        joint_covariance=np.cov(np.hstack([values, warped[:, best_indices, columns]]).T),
        gains=mean_log_slopes[best_indices, columns] - _WARP_PENALTY / distinct_draw_count,
        is_eligible=_is_unimodal(sorted_values),
    )
    return Warps(
        poles=np.where(is_warped, poles[best_indices, columns], 0),
        softnesses=np.where(is_warped, softnesses[best_indices], _LINEAR_SOFTNESS),
    )


def _list_candidate_warps(sorted_values: Floats) -> tuple[Floats, Floats]:
    """Return poles of shape (candidates, columns), and softnesses of shape (candidates,)."""
    lower_poles = sorted_values[0] - _POLE_GAPS[:, None]
    upper_poles = sorted_values[-1] + _POLE_GAPS[:, None]
    medians = sorted_values[len(sorted_values) // 2]
    central_poles = np.tile(medians, (len(_CENTRAL_SOFTNESSES), 1))
    poles = np.vstack([lower_poles, upper_poles, central_poles])
    softnesses = np.concatenate([_OUTER_SOFTNESSES, _OUTER_SOFTNESSES, _CENTRAL_SOFTNESSES])
    return poles, softnesses


def _is_unimodal(sorted_values: Floats) -> Bools:
    draw_count = len(sorted_values)
    trimmed = sorted_values[draw_count // _TRIM_DIVISOR : -draw_count // _TRIM_DIVISOR]
    spacings = np.diff(trimmed, axis=0)
    return np.asarray(spacings.max(axis=0) < _MODE_GAP_FRACTION * spacings.sum(axis=0))


def _select_warped_columns(joint_covariance: Floats, gains: Floats, is_eligible: Bools) -> Bools:
    """Search greedily by the joint likelihood: a warp that suits one column may bend a thin ridge.

    ``joint_covariance`` is that of all original columns followed by all warped ones. ``gains`` are
    the warps' mean log-slopes, less their penalty.
    """
    column_count = len(gains)
    columns = np.arange(column_count)

    def compute_log_likelihood(is_warped: Bools) -> float:
        indices = np.where(is_warped, columns + column_count, columns)
        _, log_determinant = np.linalg.slogdet(joint_covariance[indices][:, indices])
        return float(gains[is_warped].sum() - log_determinant / 2)

    is_warped = max(np.zeros(column_count, bool), is_eligible, key=compute_log_likelihood)
    for column in columns[is_eligible]:
        toggled = is_warped ^ (columns == column)
        is_warped = max(is_warped, toggled, key=compute_log_likelihood)
    return is_warped
