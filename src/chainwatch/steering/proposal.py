"""A proposal distribution: a Student-t mixture in whitened coordinates."""

from typing import NamedTuple

import numpy as np

from chainwatch.stats.arrays import Floats
from chainwatch.stats.student_t import StudentTMixture
from chainwatch.stats.whitening import WhiteningTransform
from chainwatch.steering.metropolis import Candidates

PLATEAU_SIGMAS = 8  # from the mean: a Gaussian has no high log_prob so far out, but a plateau does


class PosteriorModel(NamedTuple):
    """The part of a proposal that approximates the posterior, without exploratory components."""

    mixture: StudentTMixture
    # The posterior has mass where the mixture exceeds this density, within these bounds.
    min_log_density: float
    lower_bounds: Floats
    upper_bounds: Floats
    # The mixture's gain in log-density over a Gaussian, or the log of a plateau's relative length.
    non_gaussianity: float


class MixtureProposal(NamedTuple):
    """Proposes from ``mixture``, which is defined in the whitened space of ``transform``."""

    transform: WhiteningTransform
    mixture: StudentTMixture
    posterior: PosteriorModel | None = None  # None until the walkers have spread over the posterior

    def draw_candidates(
        self, coords: Floats, step_sizes: Floats, rng: np.random.RandomState
    ) -> Candidates:
        """A step size of 1 gives an independent draw, and a smaller one a Crank-Nicolson step."""
        points, log_jacobians = self.transform.transform_points(coords)
        new_points, log_hastings_factors = self.mixture.propose_points(points, step_sizes, rng)
        new_coords, new_log_jacobians = self.transform.invert_points(new_points, coords)
        return Candidates(new_coords, log_hastings_factors + new_log_jacobians - log_jacobians)

    def compute_log_weights(self, rows: Floats) -> Floats:
        """Return the log importance weights relative to their median, of shape (steps, walkers)."""
        draws = rows.reshape(-1, rows.shape[-1])
        points, log_jacobians = self.transform.transform_points(draws)
        log_weights = draws[:, -1] + log_jacobians - self.mixture.compute_log_density(points)
        median = np.median(log_weights[np.isfinite(log_weights)])
        return np.reshape(log_weights - median, rows.shape[:-1])

    def covers_extent(self, extent: Floats) -> bool:
        """Whether ``extent`` shows no plateau beyond the draws that were fitted."""
        return bool(np.abs(self.transform.standardize_coords(extent)).max() < PLATEAU_SIGMAS)

    @np.errstate(all="ignore")
    def has_mass_at(self, coords: Floats) -> bool:
        """Whether the posterior is known to have mass at any of ``coords``."""
        posterior = self.posterior
        if posterior is None:
            return False
        points, _ = self.transform.transform_points(coords)
        is_dense = posterior.mixture.compute_log_density(points) > posterior.min_log_density
        # A warp can map a distant position close to the draws, so the density alone is not enough.
        is_in_bounds = (posterior.lower_bounds <= coords) & (coords <= posterior.upper_bounds)
        return bool(np.any(is_dense & is_in_bounds.all(axis=1)))
