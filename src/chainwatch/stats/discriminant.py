"""Fisher's discriminant: the combination of parameters along which groups of draws differ most.

Modes that are separated along the thin axis of a degeneracy overlap in every single parameter.
"""

from typing import NamedTuple

import numpy as np

from chainwatch.stats.arrays import Floats, Ints
from chainwatch.stats.scores import Scores

_MIN_DRAWS_PER_PARAMETER = 20  # with fewer, the noise of a covariance resembles a thin axis
_MAX_PARAMETER_COUNT = 200  # beyond this, an eigendecomposition would dominate an evaluation
_MIN_LEADING_WEIGHT = 0.3  # of the largest weight; a smaller one adds under 0.1 of its variance
# Of the largest variance. Fixed and exactly dependent parameters leave axes of rounding error.
_MIN_RELATIVE_VARIANCE = 1e-13
_MIN_VARIANCE = 1e-200  # keeps the whitening finite


class Discriminant(NamedTuple):
    """The draws along the discriminant. With too few draws to find it, they are all zero."""

    scores: Floats  # (groups, draws), in sigmas
    leading_parameters: Ints  # those of which it mostly consists


def compute_discriminant(scores: Floats) -> Discriminant:
    """Find the discriminant of ``scores`` (parameters, groups, draws)."""
    parameter_count, group_count, draw_count = scores.shape
    has_enough_draws = group_count * (draw_count - 1) >= _MIN_DRAWS_PER_PARAMETER * parameter_count
    if not (group_count > 1 and has_enough_draws and 1 < parameter_count <= _MAX_PARAMETER_COUNT):
        return Discriminant(np.zeros((group_count, draw_count)), np.empty(0, np.intp))
    means = np.einsum("pgd->pg", scores) / draw_count
    deviations = (scores - means[..., None]).reshape(parameter_count, -1)
    variances, axes = np.linalg.eigh(deviations @ deviations.T)
    is_resolved = variances >= _MIN_RELATIVE_VARIANCE * variances[-1]
    whitening = axes[:, is_resolved] / np.sqrt(np.maximum(variances[is_resolved], _MIN_VARIANCE))
    offsets = whitening.T @ (means - means.sum(axis=1, keepdims=True) / group_count)
    offsets /= max(1.0, np.abs(offsets).max())  # keeps their squares finite
    weights = whitening @ np.linalg.eigh(offsets @ offsets.T).eigenvectors[:, -1]
    projection = np.einsum("p,pgd->gd", weights, scores)
    magnitudes = np.abs(weights)
    return Discriminant(
        scores=Scores.from_draws(projection[None]).values[0],
        leading_parameters=np.flatnonzero(magnitudes > _MIN_LEADING_WEIGHT * magnitudes.max()),
    )
