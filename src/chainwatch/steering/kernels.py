"""Local kernels: symmetric proposals, scaled by the other half of the ensemble.

Each takes the ``coords`` of the walkers to move and the ``other_coords`` of the other half.
"""

import numpy as np

from chainwatch.stats.arrays import Bools, Floats

_OPTIMAL_SCALE = 2.38  # over sqrt(2 * dimensions), it is the best step for a Gaussian
_SCALE_FACTOR_RANGE = (0.5, 1.2)  # times that step
_SHORT_STEP_FRACTION = 0.25  # of differential steps are shortened, for a walker in a narrower mode
_MIN_SHORT_STEP_FACTOR = 1e-4  # by which they are shortened
_AXIS_LOG10_SCALE_RANGE = (-1, 2)  # long steps expand a small ball quickly, and find a plateau


def propose_local_step(coords: Floats, other_coords: Floats, rng: np.random.RandomState) -> Floats:
    """Apply one kernel, chosen at random, to all ``coords``."""
    kernel = LOCAL_KERNELS[rng.randint(len(LOCAL_KERNELS))]
    return kernel(coords, other_coords, rng)


def propose_differential_step(
    coords: Floats, other_coords: Floats, rng: np.random.RandomState
) -> Floats:
    """Differential evolution (ter Braak 2006), over a wide range of step lengths."""
    shape = (len(coords), 1)
    free_count = _find_free_parameters(other_coords).sum()
    scales = _OPTIMAL_SCALE / np.sqrt(2 * free_count) * rng.uniform(*_SCALE_FACTOR_RANGE, shape)
    shortening_exponents = np.maximum(1 - rng.rand(*shape) / _SHORT_STEP_FRACTION, 0) ** 2
    scales *= _MIN_SHORT_STEP_FACTOR**shortening_exponents
    return np.asarray(coords + scales * draw_differences(other_coords, len(coords), rng))


def propose_axis_step(coords: Floats, other_coords: Floats, rng: np.random.RandomState) -> Floats:
    """A differential step in one free parameter, chosen at random for each walker."""
    shape = (len(coords), 1)
    free_indices = np.flatnonzero(_find_free_parameters(other_coords))
    chosen_indices = free_indices[rng.randint(len(free_indices), size=shape)]
    is_chosen = np.arange(other_coords.shape[1]) == chosen_indices
    scales = np.where(is_chosen, 10 ** rng.uniform(*_AXIS_LOG10_SCALE_RANGE, shape), 0)
    return np.asarray(coords + scales * draw_differences(other_coords, len(coords), rng))


# Two local steps in three are differential.
LOCAL_KERNELS = (propose_differential_step, propose_differential_step, propose_axis_step)


def draw_differences(coords: Floats, pair_count: int, rng: np.random.RandomState) -> Floats:
    """Return the difference vectors of random pairs of distinct walkers."""
    walker_count = len(coords)
    first_indices = rng.randint(walker_count, size=pair_count)
    second_indices = (first_indices + rng.randint(1, walker_count, size=pair_count)) % walker_count
    return np.asarray(coords[first_indices] - coords[second_indices])


def _find_free_parameters(coords: Floats) -> Bools:
    """Mark the parameters in which the walkers differ, or all if the walkers coincide."""
    is_free = np.asarray(np.any(coords != coords[0], axis=0))
    return is_free if is_free.any() else np.ones_like(is_free)
