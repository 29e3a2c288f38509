"""A mixture of multivariate Student-t distributions: its density, and proposals from it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from chainwatch.stats.arrays import Floats

type RandomSource = np.random.Generator | np.random.RandomState

# The default degrees of freedom are _DOF_PER_DIMENSION * (dimensions + _DOF_DIMENSION_OFFSET).
# Such tails cost a Gaussian posterior under a tenth of its acceptance.
_DOF_PER_DIMENSION = 5.0
_DOF_DIMENSION_OFFSET = 4


@dataclass(frozen=True)
class StudentTMixture:
    """Weighted components. ``first + second`` has the components of both, with their weights."""

    weights: Floats  # (components,)
    means: Floats  # (components, dimensions)
    scale_factors: Floats  # (components, dimensions, dimensions): Cholesky factors of the scales
    degrees_of_freedom: Floats  # (components,)

    @classmethod
    def from_components(
        cls,
        weights: ArrayLike,
        means: Floats,
        scale_factors: Floats,
        degrees_of_freedom: float | None = None,
    ) -> StudentTMixture:
        """Build a mixture with common degrees of freedom. One component needs no leading axis."""
        dimension_count = means.shape[-1]
        if degrees_of_freedom is None:
            degrees_of_freedom = _DOF_PER_DIMENSION * (dimension_count + _DOF_DIMENSION_OFFSET)
        weight_array = np.atleast_1d(weights).astype(float)
        return cls(
            weight_array,
            means.reshape(-1, dimension_count),
            scale_factors.reshape(-1, dimension_count, dimension_count),
            np.full(len(weight_array), degrees_of_freedom),
        )

    @property
    def component_count(self) -> int:
        return len(self.weights)

    def __add__(self, other: StudentTMixture) -> StudentTMixture:
        return StudentTMixture(
            np.concatenate([self.weights, other.weights]),
            np.concatenate([self.means, other.means]),
            np.concatenate([self.scale_factors, other.scale_factors]),
            np.concatenate([self.degrees_of_freedom, other.degrees_of_freedom]),
        )

    def normalize_weights(self, total_weight: float = 1) -> StudentTMixture:
        """Return the same components, with weights that sum to ``total_weight``."""
        return replace(self, weights=self.weights * total_weight / self.weights.sum())

    def compute_log_density(self, points: Floats) -> Floats:
        """Return the log-density at each of ``points``, of shape (points, dimensions)."""
        log_terms, _ = self._evaluate_components(points)
        return _compute_log_sum_exp(log_terms)

    def compute_responsibilities(self, points: Floats) -> Floats:
        """Return each component's fraction of the density, with shape (components, points)."""
        log_terms, _ = self._evaluate_components(points)
        return np.asarray(np.exp(log_terms - _compute_log_sum_exp(log_terms)))

    def propose_points(
        self, points: Floats, step_sizes: Floats, rng: RandomSource
    ) -> tuple[Floats, Floats]:
        """Return one proposal from each of ``points``, and the log of its Hastings factor.

        A step size of 1 gives an independent draw. A smaller one gives a t-preconditioned
        Crank-Nicolson (tpCN) step, within a component that is drawn by its responsibility for the
        point. Both are reversible with respect to the mixture.
        """
        point_count, dimension_count = points.shape
        is_independent = step_sizes == 1
        log_terms, squared_distances = self._evaluate_components(points)

        # The Gumbel-max trick draws one component for each point.
        log_odds = np.where(is_independent, np.log(self.weights)[:, None], log_terms)
        components = np.argmax(log_odds + rng.gumbel(size=log_odds.shape), axis=0)

        # A Student-t is a Gaussian with a random scale. A tpCN step conditions it on the point.
        prior_dof = self.degrees_of_freedom[components]
        conditional_dof = np.where(is_independent, prior_dof, prior_dof + dimension_count)
        own_distances = squared_distances[components, np.arange(point_count)]
        sums_of_squares = np.where(is_independent, prior_dof, prior_dof + own_distances)
        scales = step_sizes * np.sqrt(sums_of_squares / rng.chisquare(conditional_dof))

        unit_noise = rng.standard_normal((point_count, dimension_count, 1))
        noise = (self.scale_factors[components] @ unit_noise)[..., 0]
        means = self.means[components]
        contracted_offsets = np.sqrt(1 - step_sizes**2)[:, None] * (points - means)
        proposals = means + contracted_offsets + scales[:, None] * noise
        return proposals, _compute_log_sum_exp(log_terms) - self.compute_log_density(proposals)

    def _evaluate_components(self, points: Floats) -> tuple[Floats, Floats]:
        """Return weighted log-densities and squared Mahalanobis distances, (components, points)."""
        whitened = (points - self.means[:, None]) @ self._whitening_matrices
        squared_distances = np.einsum("knd,knd->kn", whitened, whitened)
        dof = self.degrees_of_freedom[:, None]
        exponents = (dof + points.shape[1]) / 2
        log_terms = self._log_peak_heights[:, None] - exponents * np.log1p(squared_distances / dof)
        return log_terms, squared_distances

    @cached_property
    def _whitening_matrices(self) -> Floats:
        return np.ascontiguousarray(np.linalg.inv(self.scale_factors).swapaxes(1, 2), float)

    @cached_property
    def _log_peak_heights(self) -> Floats:
        """Each component's weighted log-density at its mean."""
        dimension_count = self.means.shape[1]
        log_gamma_ratios = [
            math.lgamma((dof + dimension_count) / 2) - math.lgamma(dof / 2)
            for dof in self.degrees_of_freedom
        ]
        log_volumes = np.log(np.diagonal(self.scale_factors, axis1=1, axis2=2)).sum(axis=1)
        log_dof_terms = dimension_count / 2 * np.log(np.pi * self.degrees_of_freedom)
        log_normalizations = log_gamma_ratios - log_volumes - log_dof_terms
        return np.asarray(np.log(self.weights) + log_normalizations)


def _compute_log_sum_exp(log_terms: Floats) -> Floats:
    max_terms = log_terms.max(axis=0)
    return np.asarray(max_terms + np.log(np.exp(log_terms - max_terms).sum(axis=0)))
