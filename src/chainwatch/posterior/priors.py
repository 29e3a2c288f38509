"""The bounds of the flat priors that log_prob leaves unnormalised, and the volume within them."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from chainwatch.common.errors import InputError
from chainwatch.common.formatting import format_list
from chainwatch.monitor.config import find_column_indices
from chainwatch.stats.arrays import convert_to_real_array

Bounds = Mapping[str, tuple[float, float]]  # (low, high), by the name of a parameter or a vector

_PERIOD_TOLERANCE = 0.01  # in periods, since 2 pi is typed with few digits


class ValueRange(NamedTuple):
    """The ends of a flat prior, or the extremes of a parameter's draws."""

    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low

    def count_whole_periods(self, period: float | None) -> int:
        """Return how many periods the range spans, or 0 if that is not an integer."""
        period_count = self.width / period if period else 0
        is_integer = abs(period_count - round(period_count)) < _PERIOD_TOLERANCE
        return round(period_count) if is_integer else 0


def resolve_bounds(bounds: Bounds, sampled_names: Sequence[str]) -> dict[int, ValueRange]:
    """Validate ``bounds``, and return them by index into ``sampled_names``."""
    prior_ranges: dict[int, ValueRange] = {}
    for name, ends in bounds.items():
        indices = find_column_indices(name, sampled_names)
        if not indices:
            raise InputError(
                f"no parameter {name!r} to bound: the sampled parameters are "
                f"{format_list(sampled_names, 20)}"
            )
        prior_ranges |= dict.fromkeys(indices, _convert_to_range(name, ends))
    return prior_ranges


def compute_prior_width(
    name: str, draw_range: ValueRange, prior_range: ValueRange | None, period: float | None
) -> float:
    """Return the factor by which one parameter's prior lacks its normalisation.

    ``prior_range`` is None if log_prob normalises the prior. An angle whose bounds span whole
    periods is integrated over one of them.
    """
    if prior_range and (period_count := prior_range.count_whole_periods(period)):
        return prior_range.width / period_count
    extent = (prior_range or draw_range).width
    if period and extent > period:
        raise InputError(
            f"the angle {name} spans {extent:.8g}, which exceeds its period of {period:.8g}: "
            "give it bounds that span an integer number of periods"
        )
    if prior_range is None:
        return 1.0
    if draw_range.low < prior_range.low or draw_range.high > prior_range.high:
        raise InputError(
            f"{name} has draws from {draw_range.low:.8g} to {draw_range.high:.8g}, outside its "
            f"bounds of {prior_range.low:.8g} to {prior_range.high:.8g}"
        )
    return prior_range.width


def _convert_to_range(name: str, ends: tuple[float, float]) -> ValueRange:
    if np.shape(ends) == (2,):
        prior_range = ValueRange(*map(float, convert_to_real_array(ends, "bounds")))
        if 0 < prior_range.width < math.inf:
            return prior_range
    raise InputError(
        f"the bounds of {name} must be finite, as (low, high) with low < high, not {ends!r}"
    )
