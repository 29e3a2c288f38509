"""Measure how much less often walkers move in the tails of each parameter."""

import numpy as np

from chainwatch.convergence.window import Window
from chainwatch.stats.arrays import Floats

TAIL_NAMES = ("lower", "upper")
_TAIL_FRACTION = 0.01
# In tau, for which a tail must hold a walker. For the stretch move on a Gaussian it is less.
_MIN_DWELL_TAUS = 0.1
# In sigmas. The outer 3% of a uniform distribution cover 0.09, and those of a Gaussian 2.
_MIN_TAIL_WIDTH = 0.15
_WIDTH_TAIL_MULTIPLE = 3  # that width is measured over so many times the tail's draws
_MAX_BLOCK_COUNT = 10_000  # of all walkers: enough for a hundred visits, at a bounded cost


def compute_tail_slowdown(window: Window, sampled_count: int) -> Floats:
    """Return (2, sampled): the mean acceptance over that in each of `TAIL_NAMES`.

    It is 0 at a bound, beyond which there is no probability, and where walkers stay too briefly
    for tau to have missed it.
    """
    sorted_draws = window.scores.sorted_draws[:sampled_count]
    tail_size = int(_TAIL_FRACTION * sorted_draws.shape[1])
    if not (tail_size and sampled_count):
        return np.zeros((2, 1))
    thresholds = sorted_draws[:, [tail_size, -tail_size - 1]].T
    visit_counts, move_counts, expected_move_counts = _count_tail_moves(window, thresholds)

    dwell_steps = visit_counts * window.snapshot.blocks.size / (move_counts + 1)
    max_tau = window.step_count / window.tau_counts[:sampled_count].min()
    outer_size = _WIDTH_TAIL_MULTIPLE * tail_size
    widths = np.abs(sorted_draws[:, [outer_size, -outer_size - 1]] - sorted_draws[:, [0, -1]]).T
    sigmas = (window.scores.high - window.scores.low)[:sampled_count] / 2
    is_relevant = (dwell_steps > _MIN_DWELL_TAUS * max_tau) & (widths > _MIN_TAIL_WIDTH * sigmas)
    # One standard error is added, so that the noise of a small count does not give a large ratio.
    slowdown = expected_move_counts / (move_counts + np.sqrt(move_counts) + 1)
    return np.where(is_relevant, slowdown, 0)


def _count_tail_moves(window: Window, thresholds: Floats) -> Floats:
    """Count the blocks beyond ``thresholds`` (2, sampled), their moves, and the ensemble's mean.

    A block's mean is more often extreme if the walker did not move, so the moves are those of the
    following block.
    """
    snapshot = window.snapshot
    sampled_count = thresholds.shape[1]
    start_block = window.start_block
    stride = max(1, window.walker_count * (snapshot.block_count - start_block) // _MAX_BLOCK_COUNT)
    positions = snapshot.blocks.mean[:sampled_count, :, start_block:-1:stride]
    next_moves = snapshot.move_counts[:, start_block + 1 : -1 : stride]
    mean_next_moves = next_moves.sum(axis=0) / window.walker_count

    low, high = (thresholds - snapshot.origin[:sampled_count])[..., None, None]
    is_in_tail = np.concatenate([positions <= low, positions >= high])
    # Division by a scalar is vectorised, which `divmod` and `nonzero` of three axes are not.
    flat_indices = np.flatnonzero(is_in_tail)
    tails = flat_indices // next_moves.size
    visits = flat_indices - tails * next_moves.size
    walkers = visits // next_moves.shape[1]
    blocks = visits - walkers * next_moves.shape[1]
    counts = [
        np.bincount(tails, weights, minlength=len(is_in_tail))
        for weights in (None, next_moves[walkers, blocks], mean_next_moves[blocks])
    ]
    return np.array(counts, float).reshape(3, 2, sampled_count)
