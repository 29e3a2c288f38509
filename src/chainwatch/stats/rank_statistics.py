"""Rank-normalised R-hat, and the bulk and tail ESS (Vehtari et al. 2021)."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from chainwatch.stats.arrays import Floats, Ints
from chainwatch.stats.ess import compute_split_ess
from chainwatch.stats.intervals import compute_sorted_quantile
from chainwatch.stats.moment_rhat import MIN_RHAT_STEP_COUNT, compute_rhat
from chainwatch.stats.moments import Moments

_TAIL_PROBABILITIES = (0.05, 0.95)
_BLOM_OFFSET = 3 / 8
_MIN_NORMAL_SCORE = -7  # lower than the score of the first of 1e11 ranks
_SCORE_GRID_SIZE = 2**15  # interpolation on this grid is accurate to 1e-8


class RankStatistics(NamedTuple):
    """Stan's diagnostics of one parameter. Each is NaN where it is undefined."""

    rhat_rank: float
    ess_bulk: float
    ess_tail: float
    ess_mean: float


def compute_rank_statistics(runs: Sequence[Floats]) -> RankStatistics:
    """Compute the diagnostics from one parameter's draws, (chains, steps) for each run.

    Runs of different lengths are compared over their last common steps, and the sample sizes are
    scaled up to all draws. The cost is one sort and four transforms.
    """
    step_count = min(run.shape[1] for run in runs)
    if step_count < MIN_RHAT_STEP_COUNT or not all(np.isfinite(run).all() for run in runs):
        return RankStatistics(np.nan, np.nan, np.nan, np.nan)
    chains = np.concatenate([run[:, -step_count:] for run in runs])
    half_length = step_count // 2
    halves = np.concatenate([chains[:, :half_length], chains[:, -half_length:]])
    order = np.argsort(halves, axis=None)
    sorted_draws = halves.ravel()[order]
    if sorted_draws[0] == sorted_draws[-1]:
        return RankStatistics(1.0, np.nan, np.nan, np.nan)

    bulk_scores = _compute_rank_scores(sorted_draws, order).reshape(halves.shape)
    middle_index = len(sorted_draws) // 2
    median = np.mean(sorted_draws[middle_index - 1 : middle_index + 1])
    distances = np.abs(sorted_draws - median)
    # The distances fall and then rise, so a stable sort has only two sequences to merge.
    distance_order = np.argsort(distances, kind="stable")
    folded_scores = _compute_rank_scores(distances[distance_order], order[distance_order])
    # The tail quantiles include the middle step, which neither half holds.
    all_sorted_draws = np.sort(chains, axis=None) if step_count % 2 else sorted_draws
    thresholds = [compute_sorted_quantile(all_sorted_draws, level) for level in _TAIL_PROBABILITIES]
    size_ratio = sum(run.size for run in runs) / chains.size
    with np.errstate(all="ignore"):
        bulk_rhat = _compute_split_rhat(bulk_scores)
        folded_rhat = _compute_split_rhat(folded_scores.reshape(halves.shape))
        tail_ess = min(compute_split_ess((halves <= value).astype(float)) for value in thresholds)
        return RankStatistics(
            rhat_rank=max(bulk_rhat, folded_rhat),
            ess_bulk=size_ratio * compute_split_ess(bulk_scores),
            ess_tail=size_ratio * tail_ess,
            ess_mean=size_ratio * compute_split_ess(halves - median),
        )


def _compute_split_rhat(halves: Floats) -> float:
    moments = Moments.from_draws(halves)
    return float(compute_rhat(moments.mean, moments.squares, moments.size))


def _compute_rank_scores(sorted_values: Floats, order: Ints) -> Floats:
    """Return normal scores in the original order. Ties get the score of their mean rank."""
    size = len(sorted_values)
    change_indices = np.flatnonzero(sorted_values[1:] != sorted_values[:-1]) + 1
    tie_bounds = np.concatenate([[0], change_indices, [size]])
    tie_scores = _tabulate_normal_scores(size)[tie_bounds[:-1] + tie_bounds[1:] - 1]
    scores = np.empty(size)
    scores[order] = np.repeat(tie_scores, np.diff(tie_bounds))
    return scores


@lru_cache(maxsize=1)
def _tabulate_normal_scores(size: int) -> Floats:
    """Return the scores of Blom (1958) for the ranks 1, 1.5, 2, ..., ``size``."""
    score_grid = np.linspace(_MIN_NORMAL_SCORE, 0, _SCORE_GRID_SIZE)
    erfc_arguments = (-score_grid / math.sqrt(2)).tolist()
    log_probability_grid = np.log(np.fromiter(map(math.erfc, erfc_arguments), float) / 2)
    lower_ranks = 1 + np.arange(size) / 2
    probabilities = (lower_ranks - _BLOM_OFFSET) / (size + 1 - 2 * _BLOM_OFFSET)
    lower_scores = np.interp(np.log(probabilities), log_probability_grid, score_grid)
    return np.concatenate([lower_scores, -lower_scores[-2::-1]])
