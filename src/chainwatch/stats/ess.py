"""Effective sample sizes (ESS) that account for differences between chains."""

import numpy as np

from chainwatch.stats.arrays import Floats
from chainwatch.stats.autocorr import compute_geyer_tau
from chainwatch.stats.autocovariance import compute_autocovariance
from chainwatch.stats.moments import Moments

_MAX_CHANCE_VARIANCE_RATIO = 2  # the variance of 32 means is twice its expectation once in 1,000
_MIN_LAG_COUNT = 48  # of the first attempt, as fewer would save no time


def compute_split_ess(halves: Floats) -> float:
    """Return Stan's ESS of the mean, for the draws (halves, steps) of split chains."""
    half_count, step_count = halves.shape
    means = halves.mean(axis=1)
    weights = np.full((1, half_count), 1 / halves.size)
    first_lag_count = min(step_count, max(_MIN_LAG_COUNT, step_count // 4))
    for lag_count in (first_lag_count, step_count):
        covariances = compute_autocovariance(halves[None], means[None], weights, lag_count)[0]
        total_variance = covariances[0] + means.var(ddof=1)
        if total_variance == 0:
            return float(halves.size)
        within_variance = covariances[0] * step_count / (step_count - 1)
        correlations = 1 - (within_variance - covariances) / total_variance
        correlations[0] = 1
        pair_sums = correlations[: lag_count - 4 : 2] + correlations[1 : lag_count - 3 : 2]
        if np.any(pair_sums <= 0):  # Geyer's sum ends within these lags
            break
    return float(halves.size / compute_geyer_tau(correlations[None], halves.size)[0])


def limit_ess_by_scatter(ess: Floats, means: Floats, variances: Floats) -> Floats:
    """Return the ESS that the scatter of the chains' means implies, where that is clearly lower.

    ``ess`` is (parameters,), and ``means`` and ``variances`` are (parameters, chains).
    """
    chain_count = means.shape[-1]
    between_squares = Moments.from_draws(means).squares
    total_squares = variances.sum(axis=-1) + between_squares
    implied_ess = total_squares / (between_squares / max(1, chain_count - 1))
    return np.where(_MAX_CHANCE_VARIANCE_RATIO * implied_ess < ess, implied_ess, ess)
