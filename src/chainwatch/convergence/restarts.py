"""Find where all walkers jump or collapse at once, as when a new start is appended to a chain.

Each block is compared with the one before last, as a restart within a block is spread over two.
"""

import math

import numpy as np

from chainwatch.accumulator.snapshot import ChainSnapshot
from chainwatch.stats.arrays import Bools, Floats, compute_lower_median
from chainwatch.stats.moments import Moments

# In sigmas, over sqrt(walkers). The median walker differs between any two times by 1.8 of these.
_MIN_ENSEMBLE_JUMP = 10
# In sigmas, over the number of walkers. With few walkers, the exponential tail of log_prob
# dominates: 20 sigma have a probability of 1e-6.
_MIN_SINGLE_WALKER_JUMP = 20
_MIN_JUMP_RATIO = 5  # over the largest change in the preceding blocks
_PRECEDING_BLOCK_COUNT = 8
_SEGMENT_COUNT = 8  # the median over these parts of the run is stationary, even if a few are not
_MIN_ENSEMBLE_SIZE = 4  # fewer walkers can all enter a parameter's heavy tail at once
_MIN_LOG_PROB_SD = math.sqrt(0.5)  # that of a Gaussian in one dimension
# A collapse leaves at most this fraction of the variance, and chance must seldom leave as little.
_MAX_COLLAPSE_VARIANCE_RATIO = 0.02
_MAX_COLLAPSE_PROBABILITY = 1e-10


def find_restarts(snapshot: ChainSnapshot, ensemble: Moments) -> Bools:
    """Return (columns, blocks + 1), true at a restart. The last entry is for the last step.

    ``ensemble`` (columns, blocks) holds the blocks pooled over walkers.
    """
    last_draw = snapshot.last_draw - snapshot.origin[:, None]
    last_moments = Moments.from_draws(last_draw)
    means = np.concatenate([ensemble.mean, last_moments.mean[:, None]], axis=1)
    sd = _estimate_stationary_sd(ensemble)
    is_restart = _find_jumps(snapshot, means, last_draw, sd)

    walker_count = last_draw.shape[1]
    free_columns = np.flatnonzero(sd[: snapshot.parameter_count] > 0)
    if walker_count >= _MIN_ENSEMBLE_SIZE and len(free_columns):
        variances = np.concatenate([ensemble.variance, last_moments.variance[:, None]], axis=1)
        collapse_indices = _find_collapses(variances[free_columns], walker_count)
        is_restart[free_columns[:, None], collapse_indices] = True
    return is_restart


def _estimate_stationary_sd(ensemble: Moments) -> Floats:
    column_count, block_count = ensemble.mean.shape
    segment_length = max(1, block_count // _SEGMENT_COUNT)
    blocks = ensemble.select_samples(slice(block_count % segment_length, None))
    shape = (column_count, -1, segment_length)
    segments = Moments(blocks.size, blocks.mean.reshape(shape), blocks.squares.reshape(shape))
    return np.sqrt(compute_lower_median(segments.pool_samples().variance))


def _find_jumps(snapshot: ChainSnapshot, means: Floats, last_draw: Floats, sd: Floats) -> Bools:
    """Return where the mean changes far and suddenly, and the median walker moves as far."""
    walker_count = last_draw.shape[1]
    changes = means[:, 2:] - means[:, :-2]
    scales = np.where(sd > 0, sd, np.inf)
    if walker_count < _MIN_ENSEMBLE_SIZE and snapshot.has_log_prob:
        # Metropolis-Hastings may raise log_prob by any amount, but lowers it by a few at most.
        changes[:-1] = 0
        changes[-1] = np.minimum(changes[-1], 0)
        scales[-1] = max(sd[-1], _MIN_LOG_PROB_SD)
    min_sigmas = max(
        1, _MIN_ENSEMBLE_JUMP / math.sqrt(walker_count), _MIN_SINGLE_WALKER_JUMP / walker_count
    )
    limits = min_sigmas * scales
    distances = np.abs(changes)

    is_jump = np.zeros(means.shape, bool)
    for flat_index in np.flatnonzero(distances > limits[:, None]).tolist():
        column, block = divmod(flat_index, distances.shape[1])
        stop_block = max(0, block - 1)
        preceding = distances[column, max(0, stop_block - _PRECEDING_BLOCK_COUNT) : stop_block]
        if len(preceding) and distances[column, block] > _MIN_JUMP_RATIO * preceding.max():
            positions = snapshot.blocks.mean[column]
            is_last_step = block + 2 == snapshot.block_count
            new_positions = last_draw[column] if is_last_step else positions[:, block + 2]
            median_change = np.median(new_positions - positions[:, block])
            is_jump[column, block + 2] = abs(median_change) > limits[column]
    return is_jump


def _find_collapses(variances: Floats, walker_count: int) -> list[int]:
    """Return the blocks in which every row of ``variances`` (parameters, blocks + 1) collapses.

    A new start in a small ball at the peak does not change the mean.
    """
    chance_ratio = _MAX_COLLAPSE_PROBABILITY ** (2 / (walker_count - 1))
    max_ratio = min(_MAX_COLLAPSE_VARIANCE_RATIO, chance_ratio)
    new_variances = variances[:, 2:]
    has_fallen = (new_variances < max_ratio * variances[:, :-2]).all(axis=0)
    if not has_fallen.any():
        return []
    second_half = variances[:, (variances.shape[1] - 1) // 2 :]
    typical = np.maximum(compute_lower_median(variances), compute_lower_median(second_half))
    is_small = (new_variances < max_ratio * typical[:, None]) & (new_variances > 0)
    indices: list[int] = (np.flatnonzero(has_fallen & is_small.all(axis=0)) + 2).tolist()
    return indices
