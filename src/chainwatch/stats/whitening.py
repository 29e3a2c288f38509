"""A change of coordinates under which a posterior is nearly a standard normal.

Here, ``coords`` are in the user's parameters and ``points`` are in the whitened space. Both have
one row for each position. ``coords`` may have further columns, such as log_prob, which are ignored.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from chainwatch.stats.angles import wrap_angles
from chainwatch.stats.arrays import Floats
from chainwatch.stats.linear_algebra import compute_cholesky_factor
from chainwatch.stats.warps import choose_warps, create_linear_warps


class _AngleRange(NamedTuple):
    """The single turn on which a periodic parameter is sampled."""

    midpoint: float
    period: float


class WhiteningTransform:
    """Drops fixed parameters, unwraps angles, warps skewed parameters, and removes correlations.

    It is fitted to ``draws``, of shape (draws, parameters) and in random order. ``periods`` maps
    the index of each periodic parameter to its period.

    Attributes
    ----------
    free_indices
        The parameters that vary among the draws. Each is one dimension of the whitened space.
    whitening_matrix
        Multiplies the result of `standardize_coords` from the right, to give whitened points.
    log_jacobian_offset
        The constant that both directions of the transform omit from their log-Jacobians.
    """

    def __init__(self, draws: Floats, periods: Mapping[int, float], warps: bool = True) -> None:
        self.free_indices = np.flatnonzero(np.ptp(draws, axis=0) > 0)
        free_values = draws[:, self.free_indices]
        self._centres = free_values.mean(axis=0)
        self._angle_ranges: dict[int, _AngleRange] = {}  # by dimension
        for dimension, parameter_index in enumerate(self.free_indices.tolist()):
            values = free_values[:, dimension]
            if angle_range := _find_angle_range(values, periods.get(parameter_index)):
                self._angle_ranges[dimension] = angle_range
                self._centres[dimension] = _compute_circular_mean(values, angle_range.period)

        centred = self._centre_coords(draws)
        scales = centred.std(axis=0)
        unit_warps = choose_warps(centred / scales) if warps else create_linear_warps(len(scales))
        self._poles = scales * unit_warps.poles
        self._softnesses = scales * unit_warps.softnesses

        warped = self._warp_coords(draws)
        self._warped_means = warped.mean(axis=0)
        self._warped_sds = warped.std(axis=0)
        correlation = np.atleast_2d(np.cov((warped / self._warped_sds).T))
        self._correlating_matrix = compute_cholesky_factor(correlation).T
        self.whitening_matrix = np.linalg.inv(self._correlating_matrix)
        linear_factors = self._softnesses * self._warped_sds * self._correlating_matrix.diagonal()
        self.log_jacobian_offset = np.log(linear_factors).sum()

    def standardize_coords(self, coords: Floats) -> Floats:
        """Return the free parameters warped and in standard deviations, but still correlated."""
        return (self._warp_coords(coords) - self._warped_means) / self._warped_sds

    def transform_points(self, coords: Floats) -> tuple[Floats, Floats]:
        """Return the whitened points, and the log-Jacobians to add to their log_prob."""
        warped = self._warp_coords(coords)
        points = (warped - self._warped_means) / self._warped_sds @ self.whitening_matrix
        return points, np.log(np.cosh(warped)).sum(axis=1)

    def invert_points(self, points: Floats, origin_coords: Floats) -> tuple[Floats, Floats]:
        """Return the coordinates and log-Jacobians of ``points`` proposed from ``origin_coords``.

        Fixed parameters are copied from the origins. The transform is one-to-one only within a
        single turn of each angle, so the log-Jacobian is -inf if either end of a step is outside.
        """
        warped = points @ self._correlating_matrix * self._warped_sds + self._warped_means
        centred = self._poles + self._softnesses * np.sinh(warped)
        log_slopes = np.log(np.cosh(warped))
        coords = origin_coords.copy()
        coords[:, self.free_indices] = centred + self._centres
        for dimension, (midpoint, period) in self._angle_ranges.items():
            parameter_index = self.free_indices[dimension]
            origin_offsets = np.abs(origin_coords[:, parameter_index] - midpoint)
            max_offsets = np.maximum(np.abs(centred[:, dimension]), origin_offsets)
            log_slopes[max_offsets > period / 2] = -np.inf
            coords[:, parameter_index] = wrap_angles(coords[:, parameter_index], midpoint, period)
        return coords, log_slopes.sum(axis=1)

    def _warp_coords(self, coords: Floats) -> Floats:
        centred = self._centre_coords(coords)
        return np.asarray(np.arcsinh((centred - self._poles) / self._softnesses))

    def _centre_coords(self, coords: Floats) -> Floats:
        centred = coords[:, self.free_indices] - self._centres
        for dimension, angle_range in self._angle_ranges.items():
            centred[:, dimension] = wrap_angles(centred[:, dimension], 0, angle_range.period)
        return centred


def _find_angle_range(values: Floats, period: float | None) -> _AngleRange | None:
    """Return [0, period], or else [-period / 2, period / 2], if it contains all ``values``."""
    if not period:
        return None
    for midpoint in (period / 2, 0.0):
        if np.all(np.abs(values - midpoint) <= period / 2):
            return _AngleRange(midpoint, period)
    return None


def _compute_circular_mean(values: Floats, period: float) -> float:
    mean_direction = np.exp(2j * np.pi * values / period).mean()
    return float(np.angle(mean_direction) * period / (2 * np.pi))
