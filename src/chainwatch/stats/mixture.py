"""The fit of a Student-t mixture to a posterior's draws and their log_prob.

Expectation maximization (EM) is tried with a growing number of components. A Laplace approximation
replaces the result where it fits as well. The fit is deterministic.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from chainwatch.stats.arrays import Floats
from chainwatch.stats.laplace import fit_laplace_approximation
from chainwatch.stats.linear_algebra import compute_cholesky_factor
from chainwatch.stats.student_t import StudentTMixture
from chainwatch.stats.whitening import WhiteningTransform

# The fit takes the larger of these numbers of draws. A covariance from them costs 5% of acceptance.
_BASE_DRAW_COUNT = 3000
_DRAWS_PER_COLUMN = 200
_ESS_STEP_COUNT = 10  # the latest steps, whose lengths give the ESS at a bounded cost

_COMPONENT_COUNTS = (2, 2, 4, 8, 12)  # tried in turn; the first is seeded before decorrelation
_MAX_FAILED_TRIAL_COUNT = 3  # consecutive component counts without a gain, which end the search
_MAX_COEFFICIENTS_PER_POINT = 1.5  # in the means and scales: a larger mixture is not tried
_EM_ITERATION_COUNT = 10  # the fit only has to propose well, so EM need not converge
_MIN_SCORE_GAIN = 0.03  # in log-density, beyond Akaike's penalty: about 2% more acceptance
_CLOSE_FIT_SD = 0.5  # of log(posterior / mixture), at which three proposals in four are accepted
_SHRINKAGE_DRAWS_PER_DIMENSION = 0.02  # the effective draws that the pooled covariance counts as

_MAX_LOG_IMPORTANCE_WEIGHT = 4.0  # bounds the noise of the weights
_MAX_REWEIGHTED_ITERATION_COUNT = 3  # of EM, which then starts from a finished fit


class MixtureFit(NamedTuple):
    """A mixture in the whitened space of ``transform``."""

    transform: WhiteningTransform
    mixture: StudentTMixture
    draws: Floats  # (draws, parameters and log_prob): the random subset that was fitted


class _TrainingSet(NamedTuple):
    """Distinct draws. A rejected proposal repeats a draw, which its weight accounts for."""

    points: Floats  # whitened
    correlated_points: Floats  # the same, before decorrelation
    weights: Floats  # with a mean of 1
    log_prob: Floats  # in the whitened space
    ess: float


def fit_mixture(rows: Floats, periods: Mapping[int, float]) -> MixtureFit:
    """Fit ``rows``, of shape (steps, walkers, parameters and log_prob).

    ``periods`` maps the index of each periodic parameter to its period.
    """
    draws = np.random.default_rng(0).permutation(rows[np.isfinite(rows[..., -1])])
    draws = draws[: max(_BASE_DRAW_COUNT, _DRAWS_PER_COLUMN * rows.shape[2])]
    distinct_draws, repeat_counts = np.unique(draws, axis=0, return_counts=True)
    transform = WhiteningTransform(draws[:, :-1], periods)
    points, log_jacobians = transform.transform_points(distinct_draws)
    training_set = _TrainingSet(
        points=points,
        correlated_points=transform.standardize_coords(distinct_draws),
        weights=repeat_counts / repeat_counts.mean(),
        log_prob=distinct_draws[:, -1] + log_jacobians,
        ess=min(len(points), _estimate_ess(rows, transform)),
    )
    mixture = _reweight_by_log_prob(_select_mixture(training_set), training_set)

    if laplace := fit_laplace_approximation(points, training_set.log_prob):
        log_ratios = mixture.compute_log_density(points) - laplace.compute_log_density(points)
        # A fit to the draws' positions overstates its own density there, by Akaike's penalty.
        # A fit to their log_prob does not.
        coefficient_count = mixture.component_count * _count_component_coefficients(points)
        if np.average(log_ratios, weights=repeat_counts) < coefficient_count / training_set.ess:
            mixture = laplace
    return MixtureFit(transform, mixture, draws)


def _estimate_ess(rows: Floats, transform: WhiteningTransform) -> float:
    """A step to an independent point has a mean squared length of 2 in each whitened dimension."""
    latest_points = [transform.transform_points(row)[0] for row in rows[-_ESS_STEP_COUNT:]]
    displacements = np.diff(latest_points, axis=0)
    ess: float = np.mean(displacements**2) / 2 * rows[..., 0].size
    return ess


def _count_component_coefficients(points: Floats) -> int:
    """Return the number of free values in one component's mean and scale matrix."""
    dimension_count: int = points.shape[1]
    return dimension_count * (dimension_count + 3) // 2


def _select_mixture(training_set: _TrainingSet) -> StudentTMixture:
    """Add components for as long as they raise the penalized likelihood."""
    points = training_set.points
    weights = training_set.weights
    point_count = len(points)
    coefficient_count = _count_component_coefficients(points)
    component_penalty = 2 * coefficient_count / training_set.ess

    def compute_score(mixture: StudentTMixture) -> float:
        mean_log_density = weights @ mixture.compute_log_density(points) / point_count
        return float(mean_log_density - mixture.component_count * component_penalty)

    rng = np.random.default_rng(0)
    best_mixture = _maximize_likelihood(points, weights, np.ones((1, point_count)))
    failed_trial_count = 0
    for trial_index, component_count in enumerate(_COMPONENT_COUNTS):
        if component_count * coefficient_count > _MAX_COEFFICIENTS_PER_POINT * point_count:
            break
        log_ratios = training_set.log_prob - best_mixture.compute_log_density(points)
        is_close_fit = np.std(log_ratios) < _CLOSE_FIT_SD
        # Two equal modes are close to one Gaussian at every draw, so two are always tried.
        if is_close_fit and component_count > 2:
            break
        seed_points = training_set.correlated_points if trial_index == 0 else points
        responsibilities = _seed_responsibilities(seed_points, component_count, rng)
        iteration_count = _EM_ITERATION_COUNT // 2 if is_close_fit else _EM_ITERATION_COUNT
        trial_mixture = _run_em(points, weights, responsibilities, iteration_count)
        if compute_score(trial_mixture) > compute_score(best_mixture) + _MIN_SCORE_GAIN:
            best_mixture = trial_mixture
            failed_trial_count = 0
        else:
            failed_trial_count += 1
        if failed_trial_count == _MAX_FAILED_TRIAL_COUNT:
            break
    return best_mixture


def _reweight_by_log_prob(mixture: StudentTMixture, training_set: _TrainingSet) -> StudentTMixture:
    """Refit with importance weights: a short chain underrepresents the tails, as log_prob shows."""
    points = training_set.points
    log_ratios = training_set.log_prob - mixture.compute_log_density(points)
    # Without tempering, a few draws would take all the weight.
    tempered = (log_ratios - np.median(log_ratios)) / max(1, log_ratios.std())
    clipped = np.clip(tempered, -_MAX_LOG_IMPORTANCE_WEIGHT, _MAX_LOG_IMPORTANCE_WEIGHT)
    weights = training_set.weights * np.exp(clipped)
    responsibilities = mixture.compute_responsibilities(points)
    iteration_count = min(_MAX_REWEIGHTED_ITERATION_COUNT, mixture.component_count)
    return _run_em(points, weights / weights.mean(), responsibilities, iteration_count)


def _seed_responsibilities(
    points: Floats, component_count: int, rng: np.random.Generator
) -> Floats:
    """Choose distant seeds as k-means++ does, and assign each point to the nearest."""
    squared_distances = np.empty((component_count, len(points)))
    seed_weights = np.ones(len(points))
    for component in range(component_count):
        seed_index = np.searchsorted(np.cumsum(seed_weights), rng.random() * seed_weights.sum())
        squared_distances[component] = np.sum((points - points[seed_index]) ** 2, axis=1)
        seed_weights = squared_distances[: component + 1].min(axis=0)
    is_nearest = np.arange(component_count)[:, None] == squared_distances.argmin(axis=0)
    return np.asarray(is_nearest, float)


def _run_em(
    points: Floats, weights: Floats, responsibilities: Floats, iteration_count: int
) -> StudentTMixture:
    """Start from ``responsibilities``, of shape (components, points)."""
    mixture = _maximize_likelihood(points, weights, responsibilities)
    for _ in range(iteration_count - 1):
        mixture = _maximize_likelihood(points, weights, mixture.compute_responsibilities(points))
    return mixture


def _maximize_likelihood(
    points: Floats, weights: Floats, responsibilities: Floats
) -> StudentTMixture:
    """The M step of EM. It drops any component that is responsible for one point or less."""
    memberships = (responsibilities * weights)[responsibilities.sum(axis=1) > 1]
    totals = memberships.sum(axis=1)
    means = memberships @ points / totals[:, None]
    centred = points - means[:, None]
    scatters = (centred * memberships[..., None]).swapaxes(1, 2) @ centred

    # Shrinkage keeps a component from collapsing onto one point that a walker has often repeated.
    prior_draw_count = _SHRINKAGE_DRAWS_PER_DIMENSION * points.shape[1]
    shrinkages = (prior_draw_count * np.sum(memberships**2, axis=1) / totals)[:, None, None]
    scatters += shrinkages * scatters.sum(axis=0) / totals.sum()
    covariances = scatters / (totals[:, None, None] + shrinkages)
    scale_factors = compute_cholesky_factor(covariances)
    return StudentTMixture.from_components(totals / totals.sum(), means, scale_factors)
