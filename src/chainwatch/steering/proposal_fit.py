"""The two fits of a proposal: to log_prob while the walkers spread out, and then to their draws."""

from collections.abc import Mapping

import numpy as np

from chainwatch.stats.arrays import Floats
from chainwatch.stats.laplace import MAX_QUADRATIC_DIMENSION_COUNT, fit_laplace_approximation
from chainwatch.stats.mixture import MixtureFit, fit_mixture
from chainwatch.stats.student_t import StudentTMixture
from chainwatch.stats.whitening import WhiteningTransform
from chainwatch.steering import exploration
from chainwatch.steering.proposal import PLATEAU_SIGMAS, MixtureProposal, PosteriorModel

# What a fit raises for walkers that do not spread. NumPy's LinAlgError is a ValueError.
DEGENERATE_FIT_ERRORS = (ValueError, IndexError, ArithmeticError)

_MIN_EXPANSION_STEP_COUNT = 8  # three fits, of which the last uses draws that have spread
_EXPANSION_DRAWS_PER_SQUARED_COLUMN = 1.5  # about three draws for each coefficient of a quadratic
_BEST_POINTS_WEIGHT = 0.3  # of a component near the best points, relative to the quadratic's
_BEST_POINTS_DIVISOR = 4  # it is centred on the best quarter of them

_SKIPPED_ROW_DIVISOR = 3  # the mixture is not fitted to the first third of the rows after burn-in
# The posterior has mass down to a margin below the log-density that 99% of the draws exceed.
_MASS_QUANTILE = 0.01
_MASS_LOG_DENSITY_MARGIN = 3.0  # a Gaussian has 0.1% of its mass beyond
_MASS_BOUNDS_DIVISOR = 10  # its bounds lie a tenth of the draws' range beyond the draws
_ONE_SIGMA_QUANTILES = (0.16, 0.84)
_MAX_PLATEAU_LENGTH = 8  # in units of 2 * PLATEAU_SIGMAS: a longer one adds no non-Gaussianity


def count_expansion_steps(walker_count: int, parameter_count: int) -> int:
    """Return the steps in which a small ball yields enough points for a quadratic, and expands."""
    if parameter_count > MAX_QUADRATIC_DIMENSION_COUNT:
        return _MIN_EXPANSION_STEP_COUNT
    draw_count = _EXPANSION_DRAWS_PER_SQUARED_COLUMN * (parameter_count + 1) ** 2
    return _MIN_EXPANSION_STEP_COUNT + int(draw_count / walker_count)


def fit_laplace_proposal(rows: Floats, periods: Mapping[int, float]) -> MixtureProposal | None:
    """Fit a quadratic to the best points of walkers that have not spread over the posterior yet.

    Return None if there are too few distinct points, or too many parameters.
    """
    _, walker_count, column_count = rows.shape
    draws = np.unique(rows[np.isfinite(rows[..., -1])], axis=0)
    # At least two draws for each walker, and for each coefficient of the quadratic.
    best_count = max(2 * walker_count, column_count * (column_count + 1))
    best_draws = draws[np.argsort(-draws[:, -1])[:best_count]]
    transform = WhiteningTransform(best_draws[:, :-1], periods, warps=False)
    points, log_jacobians = transform.transform_points(best_draws)
    mixture = fit_laplace_approximation(points, best_draws[:, -1] + log_jacobians)
    if mixture is None:
        return None
    best_mean = points[: len(points) // _BEST_POINTS_DIVISOR].mean(axis=0)
    identity = np.eye(len(best_mean))
    mixture += StudentTMixture.from_components(_BEST_POINTS_WEIGHT, best_mean, identity)
    broad_components = exploration.create_broad_components(mixture)
    mixture = mixture.normalize_weights(1 - exploration.BROAD_WEIGHT) + broad_components
    return MixtureProposal(transform, mixture)


def fit_posterior_proposal(
    rows: Floats, kept_row_count: int, extent: Floats, periods: Mapping[int, float]
) -> MixtureProposal:
    """Fit a mixture to the draws, and add exploratory components.

    The last ``kept_row_count`` of ``rows`` follow burn-in. Earlier rows only show modes to revisit.
    """
    fitted_row_count = kept_row_count - kept_row_count // _SKIPPED_ROW_DIVISOR
    fit = fit_mixture(rows[-fitted_row_count:], periods)
    fitted_weight = 1 - exploration.BROAD_WEIGHT - exploration.PLATEAU_WEIGHT
    mixture = fit.mixture.normalize_weights(fitted_weight)
    mixture += exploration.create_broad_components(fit.mixture)
    mixture += exploration.create_plateau_component(fit.transform, extent)
    if fit.mixture.component_count > 1:
        mixture += exploration.create_ridge_components(fit.mixture)
    partial_proposal = MixtureProposal(fit.transform, mixture)
    for components in exploration.create_revisit_components(partial_proposal, fit.mixture, rows):
        mixture += components
    posterior = _build_posterior_model(fit, extent)
    return MixtureProposal(fit.transform, mixture.normalize_weights(), posterior)


def _build_posterior_model(fit: MixtureFit, extent: Floats) -> PosteriorModel:
    points, _ = fit.transform.transform_points(fit.draws)
    log_densities = fit.mixture.compute_log_density(points)
    gaussian_entropy = points.shape[1] * (1 + np.log(2 * np.pi)) / 2
    mixture_gain = min(log_densities.mean() + gaussian_entropy, np.log(fit.mixture.component_count))

    minima = fit.draws[:, :-1].min(axis=0)
    maxima = fit.draws[:, :-1].max(axis=0)
    margins = (maxima - minima) / _MASS_BOUNDS_DIVISOR
    return PosteriorModel(
        mixture=fit.mixture,
        min_log_density=np.quantile(log_densities, _MASS_QUANTILE) - _MASS_LOG_DENSITY_MARGIN,
        lower_bounds=minima - margins,
        upper_bounds=maxima + margins,
        non_gaussianity=max(mixture_gain, _compute_plateau_log_length(fit, extent)),
    )


def _compute_plateau_log_length(fit: MixtureFit, extent: Floats) -> float:
    """Return 0 if there is no plateau. It uses the user's coordinates: a warp would shorten one."""
    free_indices = fit.transform.free_indices
    lower, upper = np.quantile(fit.draws[:, free_indices], _ONE_SIGMA_QUANTILES, axis=0)
    half_length_sigmas = np.max(np.ptp(extent[:, free_indices], axis=0) / (upper - lower))
    length = half_length_sigmas / (2 * PLATEAU_SIGMAS)
    return float(np.log(np.clip(length, 1, _MAX_PLATEAU_LENGTH)))
