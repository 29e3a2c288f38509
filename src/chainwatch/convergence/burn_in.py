"""The burn-in of one run: a multiple of tau, or the end of the initial transient if later."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from chainwatch.accumulator.snapshot import ChainSnapshot
from chainwatch.convergence.restarts import find_restarts
from chainwatch.stats.arrays import Bools, compute_lower_median
from chainwatch.stats.autocorr import compute_block_tau
from chainwatch.stats.moment_rhat import MIN_RHAT_STEP_COUNT
from chainwatch.stats.moments import Moments

_BURN_IN_TAUS = 3.0
_MAX_ENSEMBLE_DEVIATIONS = 3  # in median absolute deviations, of which three are two sigma
_MAX_WALKER_SIGMAS = 4  # a Gaussian walker is further out once in 16,000 steps


class BurnIn(NamedTuple):
    """The burn-in of a snapshot, and the evidence for it."""

    step_count: int
    transient_end: int  # the step by which every walker and the ensemble had reached the posterior
    is_restart: Bools  # (columns, blocks + 1), for the entire run

    @classmethod
    def from_step_count(cls, snapshot: ChainSnapshot, step_count: int) -> BurnIn:
        """Take a given burn-in, for a sampler whose own warm-up has removed the transient."""
        shape = (len(snapshot.origin), snapshot.block_count + 1)
        return cls(step_count, transient_end=0, is_restart=np.zeros(shape, bool))


def estimate_burn_in(snapshot: ChainSnapshot, min_burn_in: int) -> BurnIn:
    """Estimate the burn-in, taking the second half of the run to represent the posterior."""
    middle_block = snapshot.block_count // 2
    late_blocks = snapshot.blocks.select_samples(slice(middle_block, None))
    late_walkers = late_blocks.pool_samples()
    parameters = slice(snapshot.parameter_count)
    estimate = compute_block_tau(
        late_blocks.select_rows(parameters), late_walkers.select_rows(parameters)
    )
    tau_burn_in = compute_tau_burn_in(estimate.tau.tolist(), snapshot.step_count)

    ensemble = snapshot.blocks.pool_samples(axis=1)
    is_restart = find_restarts(snapshot, ensemble)
    start_block = _find_transient_start(snapshot, is_restart)
    transient_block_count = max(
        _count_ensemble_transient_blocks(ensemble, start_block),
        _count_walker_transient_blocks(snapshot, late_walkers, start_block),
    )
    transient_end = (start_block + transient_block_count) * snapshot.blocks.size
    max_burn_in = (snapshot.step_count + min_burn_in) // 2
    step_count = max(min_burn_in, tau_burn_in, min(transient_end, max_burn_in))
    return BurnIn(step_count, transient_end, is_restart)


def compute_tau_burn_in(
    taus: Iterable[float], step_count: int, factor: float = _BURN_IN_TAUS
) -> int:
    """Return ``factor`` times the largest finite tau, and at most half of ``step_count``."""
    if step_count < MIN_RHAT_STEP_COUNT:
        return 0
    finite_taus = [tau for tau in taus if math.isfinite(tau)]
    if not finite_taus:
        return step_count // 2
    return max(0, math.ceil(min(factor * max(finite_taus), step_count // 2)))


def _find_transient_start(snapshot: ChainSnapshot, is_restart: Bools) -> int:
    """Return the block after the first half's last restart, or last walker outside the prior."""
    middle_block = snapshot.block_count // 2
    blocks: list[int] = np.flatnonzero(is_restart[:, :middle_block].any(axis=0)).tolist()
    if snapshot.has_log_prob:
        nonfinite_block = int(snapshot.last_nonfinite_step[-1].max()) // snapshot.blocks.size
        if nonfinite_block < middle_block:
            blocks.append(nonfinite_block)
    return max(blocks, default=-1) + 1


def _count_ensemble_transient_blocks(ensemble: Moments, start_block: int) -> int:
    """Count the blocks until each column's mean and variance have first been typical."""
    series = np.concatenate([ensemble.mean, np.log(ensemble.variance)])
    second_half = slice(series.shape[1] // 2, None)
    deviations = np.abs(series - compute_lower_median(series[:, second_half])[:, None])
    limits = _MAX_ENSEMBLE_DEVIATIONS * compute_lower_median(deviations[:, second_half])
    return _count_leading_blocks(deviations[:, start_block:] > limits[:, None])


def _count_walker_transient_blocks(
    snapshot: ChainSnapshot, late_walkers: Moments, start_block: int
) -> int:
    """Count the blocks until each walker has moved, and has first been near the median walker."""
    block_count = _count_leading_blocks(snapshot.move_counts[:, start_block:-1] == 0)
    centres = compute_lower_median(late_walkers.mean)
    limits = _MAX_WALKER_SIGMAS * np.sqrt(compute_lower_median(late_walkers.variance))
    means = snapshot.blocks.mean[..., start_block:]
    starts_far = (np.abs(means[..., 0].T - centres) > limits) & (limits > 0)
    for column in np.flatnonzero(starts_far.any(axis=0)):
        distances = np.abs(means[column, starts_far[:, column]] - centres[column])
        block_count = max(block_count, _count_leading_blocks(distances > limits[column]))
    return block_count


def _count_leading_blocks(is_transient: Bools) -> int:
    """Return the longest initial sequence of true values in any row.

    A row that is true throughout counts as zero: it is an outlier walker, not a transient.
    """
    return int(is_transient.argmin(axis=-1).max())
