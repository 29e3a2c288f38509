"""Credible intervals and one-sided limits, from the draws of one parameter."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Literal, TypedDict, get_args

import numpy as np
from numpy.typing import ArrayLike

from chainwatch.common.errors import InputError
from chainwatch.stats.arrays import Floats, convert_to_real_array

IntervalKind = Literal["equal-tailed", "hpd"]
PiledBound = Literal["lower", "upper", "both"]

DEFAULT_LEVEL = 0.68  # one sigma of a Gaussian
DEFAULT_LIMIT_LEVEL = 0.95

# A bound is detected by comparing the widths of the outermost and the densest tenth of the draws.
_PILE_FRACTION = 0.1
_MAX_PILE_WIDTH_RATIO = 2  # for a Gaussian, the ratio of these widths is about 10
_MIN_PILE_DRAW_COUNT = 200  # so that each tenth holds 20 draws


class IntervalEstimate(TypedDict):
    """A median with its credible interval, in the units of the parameter.

    Attributes
    ----------
    median : float
    plus, minus : float
        ``high - median`` and ``median - low``.
    low, high : float
        The ends of the interval.
    """

    median: float
    plus: float
    minus: float
    low: float
    high: float


def hpd_interval(samples: ArrayLike, level: float = DEFAULT_LEVEL) -> tuple[float, float]:
    """Return the highest posterior density interval: the narrowest one that holds ``level``.

    Parameters
    ----------
    samples : array_like, shape (draws,)
        Finite draws of one parameter, in any order.
    level : float, default 0.68
        The fraction of the draws in the interval, above 0 and at most 1.

    Returns
    -------
    low, high : float
        The ends of the interval. Each is one of the draws.

    Examples
    --------
    >>> hpd_interval([9, 0, 1, 2, 5], level=0.6)
    (0.0, 2.0)
    """
    validate_level("level", level)
    return _compute_hpd_interval(_sort_samples(samples), level)


def one_sided_limit(
    samples: ArrayLike,
    level: float = DEFAULT_LIMIT_LEVEL,
    side: Literal["upper", "lower"] = "upper",
) -> float:
    """Return the upper or lower credible limit of one parameter.

    Parameters
    ----------
    samples : array_like, shape (draws,)
        Finite draws of one parameter, in any order.
    level : float, default 0.95
        The fraction of the draws below an upper limit, or above a lower limit.
    side : {"upper", "lower"}, default "upper"

    Returns
    -------
    float
        The linearly interpolated quantile at ``level``, or for ``"lower"`` at ``1 - level``.

    Examples
    --------
    >>> one_sided_limit(range(101))
    95.0
    >>> one_sided_limit(range(101), level=0.75, side="lower")
    25.0
    """
    validate_level("level", level)
    if side not in ("upper", "lower"):
        raise InputError(f"side must be 'upper' or 'lower', not {side!r}")
    probability = level if side == "upper" else 1 - level
    return float(compute_sorted_quantile(_sort_samples(samples), probability))


def posterior_summary(
    flat: ArrayLike, names: Sequence[str], interval: IntervalKind = "equal-tailed"
) -> dict[str, IntervalEstimate]:
    """Return the median and the 68% credible interval of each parameter.

    Parameters
    ----------
    flat : array_like, shape (draws, parameters)
        Finite draws, with the burn-in already removed.
    names : sequence of str
        One distinct name per parameter.
    interval : {"equal-tailed", "hpd"}, default "equal-tailed"
        The interval between the 16% and 84% quantiles, or the narrowest one.

    Returns
    -------
    dict
        By name, a dictionary with the keys ``median``, ``plus``, ``minus``, ``low`` and ``high``.

    Examples
    --------
    >>> posterior_summary([[1], [2], [4]], ["m"], interval="hpd")
    {'m': {'median': 2.0, 'plus': 2.0, 'minus': 1.0, 'low': 1.0, 'high': 4.0}}
    """
    validate_interval_kind(interval)
    array = convert_to_real_array(flat, "flat", ("samples", "parameters"))
    if len(names) != array.shape[1]:
        raise InputError(f"got {len(names)} names for {array.shape[1]} parameters")
    estimates: dict[str, IntervalEstimate] = {}
    for name, column in zip(names, array.T, strict=True):
        if name in estimates:
            raise InputError(f"names must all differ, but {name!r} is repeated")
        sorted_draws = _sort_samples(column, f"samples of {name!r}")
        estimates[name] = compute_interval_estimate(sorted_draws, DEFAULT_LEVEL, interval)
    return estimates


def validate_level(option_name: str, level: float) -> None:
    """Raise InputError unless ``level`` is a probability above 0."""
    if not isinstance(level, Real | np.ndarray) or not 0 < level <= 1:
        raise InputError(
            f"{option_name} must be above 0 and at most 1, such as 0.95, not {level!r}"
        )


def validate_interval_kind(interval: str) -> None:
    """Raise InputError unless ``interval`` is an `IntervalKind`."""
    if interval not in get_args(IntervalKind):
        raise InputError(f"interval must be 'equal-tailed' or 'hpd', not {interval!r}")


def compute_sorted_quantile(sorted_values: Floats, probability: float) -> Floats:
    """Return the linearly interpolated quantile of values sorted along their last axis."""
    last_index = sorted_values.shape[-1] - 1
    position = probability * last_index
    lower_index = math.floor(position)
    lower_value = sorted_values[..., lower_index]
    upper_value = sorted_values[..., min(lower_index + 1, last_index)]
    quantile: Floats = lower_value + (position - lower_index) * (upper_value - lower_value)
    return quantile


def compute_interval_estimate(
    sorted_draws: Floats, level: float, interval: IntervalKind
) -> IntervalEstimate:
    """Return the median of ``sorted_draws``, and the interval that holds ``level`` of them."""
    median = float(compute_sorted_quantile(sorted_draws, 0.5))
    if interval == "hpd":
        low, high = _compute_hpd_interval(sorted_draws, level)
    else:
        low = float(compute_sorted_quantile(sorted_draws, (1 - level) / 2))
        high = float(compute_sorted_quantile(sorted_draws, (1 + level) / 2))
    return IntervalEstimate(
        median=median, plus=high - median, minus=median - low, low=low, high=high
    )


def find_piled_bound(*sorted_modes: Floats) -> PiledBound | None:
    """Return the end of the range at which the density is near the peak of the outermost mode.

    ``sorted_modes`` are the sorted draws of each mode, in ascending order.
    """
    is_lower_piled = _is_piled_at_minimum(sorted_modes[0])
    is_upper_piled = _is_piled_at_minimum(-sorted_modes[-1][::-1])
    if is_lower_piled:
        return "both" if is_upper_piled else "lower"
    return "upper" if is_upper_piled else None


def _is_piled_at_minimum(sorted_draws: Floats) -> bool:
    if len(sorted_draws) < _MIN_PILE_DRAW_COUNT:
        return False
    low, high = _compute_hpd_interval(sorted_draws, _PILE_FRACTION)
    outer_width = compute_sorted_quantile(sorted_draws, _PILE_FRACTION) - sorted_draws[0]
    return bool(outer_width < _MAX_PILE_WIDTH_RATIO * (high - low))


def _compute_hpd_interval(sorted_draws: Floats, level: float) -> tuple[float, float]:
    draw_count = len(sorted_draws)
    index_span = min(draw_count - 1, max(1, math.ceil(level * draw_count) - 1))
    widths = sorted_draws[index_span:] - sorted_draws[: draw_count - index_span]
    first_index = int(np.argmin(widths))
    return float(sorted_draws[first_index]), float(sorted_draws[first_index + index_span])


def _sort_samples(samples: ArrayLike, name: str = "samples") -> Floats:
    """Validate a user's draws of one parameter, and return a sorted copy."""
    array = convert_to_real_array(samples, name)
    if not array.size:
        raise InputError("there are no samples: the chain is empty, or burn-in discarded all of it")
    if np.squeeze(array).ndim > 1:
        raise InputError(f"{name} must have shape (draws,), for one parameter, not {array.shape}")
    sorted_draws = np.sort(array.astype(float, copy=False), axis=None)
    if not np.isfinite(sorted_draws[[0, -1]]).all():
        raise InputError(f"{name} must all be finite, but they include NaN or inf")
    return sorted_draws
