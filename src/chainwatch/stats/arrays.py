"""Array types, and the validation of arrays that come from a user."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chainwatch.common.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Reals = NDArray[Any]  # of any boolean, integer or floating-point type, which numpy cannot express

CHAIN_AXES = ("steps", "walkers", "parameters")

# The order of a chain's axes is inferred from a sample of this size.
_SAMPLE_AXIS_LENGTH = 64
_SAMPLE_COLUMN_COUNT = 8
_MIN_STEP_AXIS_LENGTH = 8  # a shorter axis cannot show an autocorrelation
# Neighbours with a correlation of 0.1 differ by this fraction of what independent draws do.
_MAX_NEIGHBOUR_DISTANCE_RATIO = 0.95
_NOISE_MARGIN = 5  # standard errors, so that noise does not reach that ratio


def convert_to_real_array(
    values: ArrayLike, name: str, axes: tuple[str, ...] | None = None
) -> Reals:
    """Return ``values`` as an array of real numbers with these axes, without copying it."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} has rows of different shapes") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    if array is not values and np.ma.is_masked(values):  # np.ma is slow to import
        raise InputError(f"{name} has masked values")
    if axes is not None and array.ndim != len(axes):
        raise InputError(f"{name} must have shape ({', '.join(axes)}), not {array.shape}")
    return array


def compute_lower_median(values: Floats) -> Floats:
    """Return the lower median along the last axis.

    It is one of the values, so it lies within a cluster even when two clusters are equally large.
    """
    return np.sort(values)[..., (values.shape[-1] - 1) // 2]


def has_walkers_first(chain: Floats) -> bool:
    """Return whether most columns are autocorrelated along the second axis and not the first.

    Successive steps are correlated and walkers are not, so such an array has its steps second.
    """
    sample = chain[-_SAMPLE_AXIS_LENGTH:, -_SAMPLE_AXIS_LENGTH:, :_SAMPLE_COLUMN_COUNT]
    first_length, second_length, _ = sample.shape
    if first_length < 2 or second_length < _MIN_STEP_AXIS_LENGTH:
        return False
    sample = sample.astype(float)
    with np.errstate(all="ignore"):
        first_distance = _compute_mean_distance(sample.swapaxes(0, 1), lag=1)
        second_distance = _compute_mean_distance(sample, lag=1)
        long_lag_distance = _compute_mean_distance(sample, lag=second_length // 2)
        noise = _NOISE_MARGIN / np.sqrt(first_length * second_length)
        independent_distance = np.minimum(first_distance, long_lag_distance)
        limit = (_MAX_NEIGHBOUR_DISTANCE_RATIO - noise) * independent_distance
        correlated_count = np.count_nonzero(second_distance < limit)
        varying_count = np.count_nonzero(first_distance + second_distance > 0)
    return bool(correlated_count > varying_count / 2)


def _compute_mean_distance(sample: Floats, lag: int) -> Floats:
    """Return each column's mean absolute difference at ``lag`` along the second axis."""
    distances: Floats = np.abs(sample[:, lag:] - sample[:, :-lag]).mean(axis=(0, 1))
    return distances
