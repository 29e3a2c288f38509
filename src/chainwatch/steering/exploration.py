"""Heavy-tailed components that a proposal adds, to reach what its fitted mixture misses.

Each weight is a fraction of the proposals, and costs about as much acceptance. Components are in
the whitened space, whose origin is the mean of the draws.
"""

import numpy as np

from chainwatch.stats.arrays import Floats
from chainwatch.stats.linear_algebra import compute_cholesky_factor
from chainwatch.stats.student_t import StudentTMixture
from chainwatch.stats.whitening import WhiteningTransform
from chainwatch.steering.proposal import PLATEAU_SIGMAS, MixtureProposal

BROAD_WEIGHT = 0.04
PLATEAU_WEIGHT = 0.04
_RIDGE_WEIGHT = 0.15
_REVISIT_WEIGHT = 0.1

_DEGREES_OF_FREEDOM = 3.0  # of every component here, for heavy tails
_BROAD_SCALE_FACTOR = 1.5  # times the width of the fitted component
_EXTENSION_SIGMAS = 2.0  # by which a component is shifted outwards, or lengthened

_MAX_REVISITED_WALKER_COUNT = 3  # which share _REVISIT_WEIGHT
_MIN_UNCOVERED_LOG_WEIGHT = 3.0  # above it, the proposal does not cover a walker's position
_REVISIT_ROW_COUNT = 50  # rows are thinned to about so many, to bound the cost
_REVISIT_PATH_DIVISOR = 4  # a mode's width is estimated from a quarter of the rows
_REVISIT_COMPONENT_COUNT = 4  # for each walker, with widths in geometric progression
_MIN_REVISIT_WIDTH = 1e-8  # of the main component's width, for a walker that hardly moves


def create_broad_components(mixture: StudentTMixture) -> StudentTMixture:
    """Return a wider copy of each component."""
    scale_factors = _BROAD_SCALE_FACTOR * mixture.scale_factors
    components = StudentTMixture.from_components(
        mixture.weights, mixture.means, scale_factors, _DEGREES_OF_FREEDOM
    )
    return components.normalize_weights(BROAD_WEIGHT)


def create_plateau_component(transform: WhiteningTransform, extent: Floats) -> StudentTMixture:
    """Return a component that spans and exceeds ``extent``, in the parameters with a plateau."""
    bounds = transform.standardize_coords(extent)
    has_plateau = np.abs(bounds).max(axis=0) > PLATEAU_SIGMAS
    lower_bounds, upper_bounds = np.where(has_plateau, bounds, 0)
    mean = (lower_bounds + upper_bounds) / 2 @ transform.whitening_matrix
    half_axes = (upper_bounds - lower_bounds)[:, None] / 2 * transform.whitening_matrix
    scale = half_axes.T @ half_axes + _EXTENSION_SIGMAS**2 * np.eye(len(half_axes))
    return StudentTMixture.from_components(
        PLATEAU_WEIGHT, mean, compute_cholesky_factor(scale), _DEGREES_OF_FREEDOM
    )


def create_ridge_components(mixture: StudentTMixture) -> StudentTMixture:
    """Extend each component outwards, since a curved ridge may continue beyond the last one."""
    scales = mixture.scale_factors @ mixture.scale_factors.swapaxes(1, 2)
    shifts = (scales @ mixture.means[..., None])[..., 0]
    shifts *= _EXTENSION_SIGMAS / np.sqrt(np.sum(shifts * mixture.means, axis=1))[:, None]
    scale_factors = compute_cholesky_factor(scales + shifts[:, :, None] * shifts[:, None])
    weights = np.sum(mixture.means**2, axis=1)  # the outermost components get the most
    components = StudentTMixture.from_components(
        weights, mixture.means + shifts, scale_factors, _DEGREES_OF_FREEDOM
    )
    return components.normalize_weights(_RIDGE_WEIGHT)


def create_revisit_components(
    proposal: MixtureProposal, fitted_mixture: StudentTMixture, rows: Floats
) -> list[StudentTMixture]:
    """Return components at positions in ``rows`` that ``proposal`` does not cover.

    Other walkers can then reach such a mode and determine its weight, even if its walker has left.
    """
    newest_first = rows[:: -max(1, len(rows) // _REVISIT_ROW_COUNT)]
    log_weights = np.nan_to_num(proposal.compute_log_weights(newest_first), nan=0)
    max_log_weights = log_weights.max(axis=0)
    uncovered_walkers = [
        walker
        for walker in np.argsort(-max_log_weights)[:_MAX_REVISITED_WALKER_COUNT]
        if max_log_weights[walker] > _MIN_UNCOVERED_LOG_WEIGHT
    ]
    main_scale_factor = fitted_mixture.scale_factors[fitted_mixture.weights.argmax()]
    path_length = 1 + len(newest_first) // _REVISIT_PATH_DIVISOR
    mixtures = []
    for walker in uncovered_walkers:
        path = newest_first[log_weights[:, walker].argmax() :, walker][:path_length]
        path_points, _ = proposal.transform.transform_points(path)
        components = _create_nested_components(path_points, main_scale_factor)
        mixtures.append(components.normalize_weights(_REVISIT_WEIGHT / len(uncovered_walkers)))
    return mixtures


def _create_nested_components(path_points: Floats, main_scale_factor: Floats) -> StudentTMixture:
    """Centre several widths on the first point. Its mode is no narrower than the path's spread."""
    offsets = np.linalg.solve(main_scale_factor, (path_points - path_points[0]).T)
    min_width = np.clip(np.median(np.abs(offsets).mean(axis=0)), _MIN_REVISIT_WIDTH, 1)
    widths = np.geomspace(1, min_width, _REVISIT_COMPONENT_COUNT)
    return StudentTMixture.from_components(
        weights=np.ones(_REVISIT_COMPONENT_COUNT),
        means=np.tile(path_points[0], (_REVISIT_COMPONENT_COUNT, 1)),
        scale_factors=widths[:, None, None] * main_scale_factor,
        degrees_of_freedom=_DEGREES_OF_FREEDOM,
    )
