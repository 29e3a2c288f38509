"""How long a steered run must be. Where the proposal misses a tail, tau is far underestimated."""

from typing import NamedTuple

import numpy as np

from chainwatch.stats.arrays import Floats
from chainwatch.steering.proposal import MixtureProposal

# A walker stays at a point for about as many moves as the point's importance weight.
_MIN_HOLDING_TIME_COUNT = 15  # that must fit in the run
_TAIL_FRACTION = 0.01  # of the draws exceed the weight that sets this holding time

# Calibrated on the Rosenbrock density, whose ridge is found gradually, and on a faint line.
_HIDDEN_REGION_NON_GAUSSIANITY = 0.5  # above it, part of the posterior may be undiscovered
_MOVES_PER_NON_GAUSSIANITY = 300
_MAX_NEW_REGION_FRACTION = 0.002  # of the new draws may lie beyond the early ones
_CHANCE_OUTLIER_COUNT = 30  # draws lie beyond all earlier ones by chance, as each repeats ~5 times

_MAX_GROWTH_FACTOR = 2.5  # times the run so far, plus non_gaussianity / 2: a later fit may improve
_STRETCH_MOVES_PER_DIMENSION = 400  # the stretch move needs more, even on a Gaussian
_STRETCH_DIMENSION_OFFSET = 2  # added to the number of free parameters for that estimate
_HIGH_ACCEPTANCE = 0.4  # of independent draws: below it the local kernels set tau, which is valid


class MinRunLength(NamedTuple):
    """The required length after burn-in, and the parameter whose tail is least well covered."""

    move_count: float
    tail_parameter_index: int


def estimate_min_run_length(
    proposal: MixtureProposal,
    non_gaussianity: float,
    *,
    kept_rows: Floats,
    new_rows: Floats,
    kept_move_count: int,
    acceptance: float,
) -> MinRunLength:
    """Test ``proposal`` on the ``new_rows``, which were sampled after its fit.

    ``kept_rows`` span all ``kept_move_count`` moves since burn-in. ``acceptance`` is the recent
    acceptance fraction of independent draws.
    """
    free_indices = proposal.transform.free_indices
    column_count = kept_rows.shape[2]
    early_draws = kept_rows[: len(kept_rows) // 2].reshape(-1, column_count)
    new_draws = new_rows.reshape(-1, column_count)

    log_weights = proposal.compute_log_weights(new_rows).ravel()
    tail_log_weight = np.quantile(log_weights, 1 - _TAIL_FRACTION, method="higher")
    move_count = _MIN_HOLDING_TIME_COUNT * np.exp(tail_log_weight)
    tail_draws = new_draws[log_weights >= tail_log_weight]
    tail_scores = np.abs(proposal.transform.standardize_coords(tail_draws)).mean(axis=0)

    outside_fractions = _compute_outside_fractions(
        new_draws[:, free_indices], early_draws[:, free_indices]
    )
    max_outside_fraction = _MAX_NEW_REGION_FRACTION + _CHANCE_OUTLIER_COUNT / len(early_draws)
    may_have_hidden_region = non_gaussianity > _HIDDEN_REGION_NON_GAUSSIANITY
    if may_have_hidden_region and outside_fractions.max() > max_outside_fraction:
        move_count = np.inf
        tail_scores = outside_fractions

    move_count = min(move_count, (_MAX_GROWTH_FACTOR + non_gaussianity / 2) * kept_move_count)
    move_count = max(move_count, _MOVES_PER_NON_GAUSSIANITY * non_gaussianity)
    move_count = min(
        move_count, _compute_move_limit(len(free_indices), non_gaussianity, acceptance)
    )
    return MinRunLength(move_count, int(free_indices[tail_scores.argmax()]))


def _compute_outside_fractions(new_draws: Floats, early_draws: Floats) -> Floats:
    """Return, for each column, the larger of the fractions below and above all early draws."""
    below_fractions = np.mean(new_draws < early_draws.min(axis=0), axis=0)
    above_fractions = np.mean(new_draws > early_draws.max(axis=0), axis=0)
    return np.asarray(np.maximum(below_fractions, above_fractions))


def _compute_move_limit(dimension_count: int, non_gaussianity: float, acceptance: float) -> float:
    """Return what the stretch move would need, reduced where the local kernels dominate."""
    gaussian_count = _STRETCH_MOVES_PER_DIMENSION * (dimension_count + _STRETCH_DIMENSION_OFFSET)
    stretch_count = gaussian_count * np.exp(non_gaussianity)
    return float(stretch_count * min(1, acceptance / _HIGH_ACCEPTANCE) ** 2)
