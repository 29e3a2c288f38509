"""Means and sums of squared deviations, which can be pooled without loss of precision."""

from typing import NamedTuple

import numpy as np

from chainwatch.stats.arrays import Floats, Ints

_CACHED_VALUE_COUNT = 2**17  # pooled at once, so that temporary arrays stay in the CPU cache
_MAX_BLAS_LENGTH = 10_000  # OpenBLAS starts threads for a longer dot product
_MIN_UNSHIFTED_VALUE_COUNT = 2**13  # in a smaller array, testing the precision costs more
# A squared mean over the variance. Up to this, unshifted sums give the variance to about 1e-12.
_MAX_CONDITION_NUMBER = 1e4


class Moments(NamedTuple):
    """An array of samples, each of ``size`` draws: their means and sums of squared deviations."""

    size: int
    mean: Floats
    squares: Floats

    @classmethod
    def from_draws(cls, draws: Floats, axis: int = -1, origin: Floats | float = 0.0) -> Moments:
        """Reduce one axis of ``draws``. The means are relative to ``origin``."""
        draws = _move_axis_last(draws, axis)
        size = draws.shape[-1]
        # Deviations from one of the draws preserve the precision of a narrow posterior far from
        # zero, and are exactly zero for a constant.
        total, total_squares = _sum_values_and_squares(draws - draws[..., :1])
        mean_deviation = total / size
        mean = (draws[..., 0] - origin) + mean_deviation
        return cls(size, mean, total_squares - total * mean_deviation)

    @classmethod
    def from_varying_draws(cls, draws: Floats, axis: int = -1) -> Moments:
        """Do what `from_draws` does, faster if few samples are narrow for their distance from zero.

        The draws are summed without a shifted copy. Samples that lose precision are reduced again.
        """
        draws = _move_axis_last(draws, axis)
        if draws.size < _MIN_UNSHIFTED_VALUE_COUNT or draws.ndim == 1:
            return cls.from_draws(draws)
        size = draws.shape[-1]
        total, total_squares = _sum_values_and_squares(draws)
        mean = total / size
        mean_squares = total * mean
        squares = total_squares - mean_squares
        is_precise = (mean_squares < _MAX_CONDITION_NUMBER * squares) & (squares < np.inf)
        if is_precise.all():
            return cls(size, mean, squares)
        if is_precise.mean() < 1 / 2:
            return cls.from_draws(draws)
        _, mean[~is_precise], squares[~is_precise] = cls.from_draws(draws[~is_precise])
        return cls(size, mean, squares)

    @property
    def variance(self) -> Floats:
        """The variance of each sample, with ddof=0."""
        return self.squares / self.size

    def select_samples(self, index: slice | int | Ints) -> Moments:
        """Index the last axis."""
        return Moments(self.size, self.mean[..., index], self.squares[..., index])

    def select_rows(self, index: slice) -> Moments:
        """Slice the first axis."""
        return Moments(self.size, self.mean[index], self.squares[index])

    def pool_samples(self, axis: int = -1) -> Moments:
        """Combine the samples along one axis, other than the first of three."""
        if self.mean.ndim == 3 and len(self.mean) > 1 and self.mean.size > _CACHED_VALUE_COUNT:
            return self._pool_in_two_parts(axis)
        between = Moments.from_varying_draws(self.mean, axis)
        if self.size == 1:  # single draws have no squared deviations of their own
            return between
        squares = self.squares.sum(axis) + self.size * between.squares
        return Moments(self.size * between.size, between.mean, squares)

    def merge_samples(self, other: Moments) -> Moments:
        """Combine each sample with its counterpart in ``other`` (Chan, Golub and LeVeque)."""
        size = self.size + other.size
        difference = other.mean - self.mean
        between_squares = difference * difference * (self.size * other.size / size)
        mean = self.mean + difference * (other.size / size)
        return Moments(size, mean, self.squares + other.squares + between_squares)

    def _pool_in_two_parts(self, axis: int) -> Moments:
        middle_row = len(self.mean) // 2
        first = self.select_rows(slice(middle_row)).pool_samples(axis)
        second = self.select_rows(slice(middle_row, None)).pool_samples(axis)
        mean = np.vstack([first.mean, second.mean])
        return Moments(first.size, mean, np.vstack([first.squares, second.squares]))


def _move_axis_last(values: Floats, axis: int) -> Floats:
    """`numpy.moveaxis` would take longer than the sums of a small array."""
    if axis == -1:
        return values
    return values.transpose(*range(axis), *range(axis + 1, values.ndim), axis)


def _sum_values_and_squares(values: Floats) -> tuple[Floats, Floats]:
    """Sum along the last axis: by BLAS if that is contiguous, for which it is fastest."""
    length = values.shape[-1]
    if values.strides[-1] == values.itemsize and length <= _MAX_BLAS_LENGTH:
        return np.vecdot(values, np.ones(length)), np.vecdot(values, values)
    return np.einsum("...i->...", values), np.einsum("...i,...i->...", values, values)
