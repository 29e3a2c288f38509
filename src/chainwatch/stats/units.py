"""Differences between units that should sample one distribution: walkers, runs, or half runs."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from chainwatch.stats.arrays import Floats, compute_lower_median
from chainwatch.stats.discriminant import Discriminant, compute_discriminant
from chainwatch.stats.moments import Moments
from chainwatch.stats.scores import CLIP_SIGMAS

_FALSE_ALARM_PROBABILITY = 0.01  # that a converged run fails one comparison in one evaluation
# With fewer, the discriminant's scatter is the root of a chi-squared and not Marchenko-Pastur's.
_MIN_DEGREES_OF_FREEDOM = 9


class UnitScores(NamedTuple):
    """The scores of several units. The rows are the chain's columns, and then the discriminant."""

    clipped: Floats  # (rows, units, draws)
    discriminant: Discriminant
    ess: Floats  # (rows, 1): the effective sample size of one unit
    selection_factor: Floats  # (rows, 1): how much more a row scatters for having been optimised
    standard_error: Floats  # (rows, 1): of one unit's mean, in sigmas

    @classmethod
    def from_scores(cls, scores: Floats, parameter_count: int, column_ess: Floats) -> UnitScores:
        """Take ``scores`` (columns, units, draws) and one unit's ESS in each column."""
        column_count, unit_count, draw_count = scores.shape
        discriminant = compute_discriminant(scores[:parameter_count])
        clipped = np.empty((column_count + 1, unit_count, draw_count))
        scores.clip(-CLIP_SIGMAS, CLIP_SIGMAS, out=clipped[:-1])
        discriminant.scores.clip(-CLIP_SIGMAS, CLIP_SIGMAS, out=clipped[-1])

        discriminant_ess = column_ess[discriminant.leading_parameters].min(initial=np.inf)
        ess = np.concatenate([column_ess, [discriminant_ess]])[:, None]
        # The largest eigenvalue of a noise covariance, by Marchenko and Pastur (1967).
        degrees_of_freedom = max(unit_count - 1, _MIN_DEGREES_OF_FREEDOM)
        selection_factor = np.ones((column_count + 1, 1))
        selection_factor[-1] += math.sqrt(parameter_count / degrees_of_freedom)
        standard_error = selection_factor * np.sqrt(1 / ess + 1 / draw_count)
        return cls(clipped, discriminant, ess, selection_factor, standard_error)


class UnitDifferences(NamedTuple):
    """Each unit's difference from the median unit, (rows, units), in the median unit's sd."""

    mean: Floats
    spread: Floats  # of the sd, times sqrt(2), so that a Gaussian gives it the mean's error

    @classmethod
    def from_moments(cls, units: Moments) -> UnitDifferences:
        """Compare the samples (rows, units). A row whose median unit is constant gives zeros."""
        statistics = np.array([units.mean, np.sqrt(units.variance)])
        medians = compute_lower_median(statistics)[..., None]
        median_sd = medians[1]
        differences = np.where(median_sd > 0, (statistics - medians) / median_sd, 0)
        return cls(differences[0], math.sqrt(2) * differences[1])


def compute_critical_value(comparison_count: int) -> float:
    """Return the magnitude that the largest of so many standard normal values seldom exceeds."""
    return -NormalDist().inv_cdf(_FALSE_ALARM_PROBABILITY / (2 * max(comparison_count, 1)))
