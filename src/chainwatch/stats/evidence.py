"""The integral Z of a density, from draws of it, by the estimator of Gelfand and Dey (1994).

1 / Z is the posterior mean of g / exp(log_prob), for any normalised density g that is zero wherever
the posterior is. For each half of the steps, g is a mixture that is fitted to the other half, and
truncated to the support of its draws.

A draw is a row that holds the free parameters, followed by log_prob.
"""

from collections.abc import Sequence

import numpy as np

from chainwatch.stats.arrays import Bools, Floats
from chainwatch.stats.mixture import fit_mixture
from chainwatch.stats.student_t import StudentTMixture
from chainwatch.stats.whitening import WhiteningTransform

# The batch means give the error. A batch is one walker or more, or a segment of one chain.
_BATCH_COUNT = 32
_MIXTURE_DRAW_COUNT = 10_000  # normalises g to about 0.5%
# The error includes this fraction of the mass that was cut from g for lying outside the support,
# since some of that mass may remain. It was calibrated on a ring.
_RESIDUAL_LEAK_FRACTION = 0.05

_REFERENCE_DRAW_COUNT = 2000  # draws that represent the support
_FACET_SEARCH_COUNT = 40  # draws whose directions each start a search for a bound
_TILTS = np.geomspace(1, 30, 20)  # per sigma: skewness dominates first, then the outermost draws
# A plane excludes this fraction of the draws, so that g does not leak if it is slightly misaligned.
_PLANE_TAIL_FRACTION = 0.01
_MIN_LEAK_RATIO = 1.5  # a plane is used if g has this many times as much mass beyond it
# This fraction of the draws is excluded for its distance from the rest, as is a hole in the prior.
_REMOTE_FRACTION = 0.05
_RADIUS_DRAW_STRIDE = 5  # thins the draws that calibrate that distance
_DISTANCE_CHUNK_SIZE = 64  # points at a time, which bounds the memory of their distance matrix


def estimate_log_integral(runs: Sequence[Floats]) -> tuple[float, float]:
    """Return ln Z and its standard error.

    Each run has the shape (free parameters and then log_prob, walkers, steps).
    """
    run_halves = [np.array_split(run, 2, axis=2) for run in runs]
    first_half = _arrange_batches([halves[0] for halves in run_halves])
    second_half = _arrange_batches([halves[1] for halves in run_halves])
    second_estimate, second_error = _estimate_log_reciprocal(first_half, second_half)
    first_estimate, first_error = _estimate_log_reciprocal(second_half, first_half)
    log_z = np.log(2) - np.logaddexp(second_estimate, first_estimate)
    # Each half determines the other's g, so their errors are averaged as if fully correlated.
    return float(log_z), (first_error + second_error) / 2


def _arrange_batches(runs: Sequence[Floats]) -> Floats:
    """Pool runs of shape (columns, walkers, steps) as (steps, batches, columns)."""
    columns = np.hstack([run.reshape(len(run), -1) for run in runs])
    surplus_count = columns.shape[1] % _BATCH_COUNT
    return columns[:, surplus_count:].reshape(len(columns), _BATCH_COUNT, -1).T


def _estimate_log_reciprocal(training_half: Floats, test_half: Floats) -> tuple[float, float]:
    """Return ln (1 / Z) and its standard error. Each half is (steps, batches, columns)."""
    transform, mixture, fitted_draws = fit_mixture(training_half, {})
    mixture_draws = _draw_from_mixture(mixture, transform, fitted_draws[0])
    training_draws = np.random.default_rng(0).permutation(np.vstack(list(training_half)))
    test_draws = np.vstack(list(test_half))

    support = _Support(training_draws, mixture_draws, test_draws)
    is_supported = support.contains_draws(test_draws)
    supported_mass = support.contains_draws(mixture_draws).mean()

    points, log_jacobians = transform.transform_points(test_draws)
    log_ratios = mixture.compute_log_density(points) - log_jacobians - test_draws[:, -1]
    log_ratios = np.where(is_supported, log_ratios, -np.inf)
    max_log_ratio = log_ratios.max()
    batch_means = np.exp(log_ratios - max_log_ratio).reshape(-1, _BATCH_COUNT).mean(axis=0)
    mean_ratio = batch_means.mean()
    log_mean_ratio = max_log_ratio + np.log(mean_ratio / supported_mass)
    log_reciprocal = log_mean_ratio - transform.log_jacobian_offset

    sampling_variance = np.var(batch_means / mean_ratio, ddof=1) / _BATCH_COUNT
    normalisation_variance = (1 / supported_mass - 1) / _MIXTURE_DRAW_COUNT
    leak_error = _RESIDUAL_LEAK_FRACTION * np.log(is_supported.mean() / supported_mass)
    error = np.hypot(np.sqrt(sampling_variance + normalisation_variance), leak_error)
    return float(log_reciprocal), float(error)


def _draw_from_mixture(
    mixture: StudentTMixture, transform: WhiteningTransform, any_draw: Floats
) -> Floats:
    """Return independent draws of the untruncated g, in the coordinates of the parameters."""
    origins = np.tile(any_draw, (_MIXTURE_DRAW_COUNT, 1))
    origin_points, _ = transform.transform_points(origins)
    step_sizes = np.ones(_MIXTURE_DRAW_COUNT)  # at 1, a step does not depend on its origin
    points, _ = mixture.propose_points(origin_points, step_sizes, np.random.default_rng(0))
    draws, _ = transform.invert_points(points, origins)
    return draws


class _Support:
    """The region that is near a training draw, and inside each plane that the mixture leaks past.

    ``training_draws`` are in random order. ``test_draws`` calibrate the distance that is near.
    """

    def __init__(self, training_draws: Floats, mixture_draws: Floats, test_draws: Floats) -> None:
        self._transform = WhiteningTransform(training_draws[:, :-1], {}, warps=False)
        training_points = self._whiten_draws(training_draws)
        self._reference_points = training_points[:_REFERENCE_DRAW_COUNT]

        axes = np.linalg.inv(self._transform.whitening_matrix)  # a column for each parameter
        initial_normals = np.hstack([axes, -axes, training_points[:_FACET_SEARCH_COUNT].T])
        facet_normals = _find_facet_normals(self._reference_points, initial_normals)
        self._normals = np.hstack([axes, -axes, facet_normals])

        offsets = np.quantile(training_points @ self._normals, 1 - _PLANE_TAIL_FRACTION, axis=0)
        mixture_heights = self._whiten_draws(mixture_draws) @ self._normals
        leak_fractions = np.mean(mixture_heights > offsets, axis=0)
        is_unused = leak_fractions < _MIN_LEAK_RATIO * _PLANE_TAIL_FRACTION
        self._offsets = np.where(is_unused, np.inf, offsets)

        test_points = self._whiten_draws(test_draws[::_RADIUS_DRAW_STRIDE])
        squared_distances = self._compute_squared_distances(test_points)
        self._squared_radius = np.quantile(squared_distances, 1 - _REMOTE_FRACTION)

    def contains_draws(self, draws: Floats) -> Bools:
        points = self._whiten_draws(draws)
        is_inside_planes = np.all(points @ self._normals < self._offsets, axis=1)
        is_near = self._compute_squared_distances(points) < self._squared_radius
        return np.asarray(is_inside_planes & is_near)

    def _whiten_draws(self, draws: Floats) -> Floats:
        points, _ = self._transform.transform_points(draws)
        return points

    def _compute_squared_distances(self, points: Floats) -> Floats:
        """Return the squared distance from each point to the nearest reference point."""
        references = self._reference_points
        squared_norms = np.sum(references**2, axis=1)
        chunks = np.array_split(points, len(points) // _DISTANCE_CHUNK_SIZE)
        minima = [np.min(squared_norms - 2 * chunk @ references.T, axis=1) for chunk in chunks]
        return np.asarray(np.concatenate(minima) + np.sum(points**2, axis=1))


def _find_facet_normals(points: Floats, normals: Floats) -> Floats:
    """Rotate each column of ``normals`` to where the whitened points end soonest, as at a bound.

    These are Newton steps on the sphere, which minimise log mean exp(tilt * point . normal).
    """
    for tilt in _TILTS:
        normals = normals / np.linalg.vector_norm(normals, axis=0)
        heights = points @ normals
        weights = np.exp(tilt * (heights - heights.max(axis=0)))
        tilted_means = points.T @ weights / weights.sum(axis=0)
        tangential_gradients = tilted_means - normals * np.sum(tilted_means * normals, axis=0)
        normals -= tangential_gradients / tilt
    return normals
