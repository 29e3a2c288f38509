"""The window of a run, which is its steps after burn-in, and the statistics of that window."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chainwatch.accumulator.snapshot import ChainSnapshot, count_strides
from chainwatch.convergence.burn_in import BurnIn, estimate_burn_in
from chainwatch.stats.arrays import Bools, Floats
from chainwatch.stats.autocorr import compute_block_tau
from chainwatch.stats.moment_rhat import MIN_RHAT_STEP_COUNT, compute_group_rhat
from chainwatch.stats.moments import Moments
from chainwatch.stats.scores import Scores
from chainwatch.stats.units import UnitScores

RECENT_FRACTION = 0.2  # of the window: its last part, where a newly trapped walker shows first
_MIN_TAU_STEP_COUNT = 20  # in fewer, a random walk resembles white noise
_UNDEFINED_TAU_COUNT = 4.0  # assumed, as tau is undefined only in a window of a few tau at most
_MAX_TAU_PER_DIMENSION = 50  # in steps: five times that of the stretch move on a Gaussian


@dataclass(frozen=True)
class Window:
    """The steps ``start_step:stop_step`` of a snapshot, which are complete blocks after burn-in."""

    snapshot: ChainSnapshot
    burn_in: BurnIn
    start_step: int
    stop_step: int
    half_moments: tuple[Moments, Moments]  # (columns, walkers)
    walker_moments: Moments  # (columns, walkers)
    draws: Floats  # (columns, walkers, retained)
    is_fixed: Bools  # (columns,)
    rhat: Floats  # (columns,), between groups of walkers
    tau: Floats  # (columns,), in steps

    @property
    def step_count(self) -> int:
        return self.stop_step - self.start_step

    @property
    def start_block(self) -> int:
        return self.start_step // self.snapshot.blocks.size

    @property
    def walker_count(self) -> int:
        return int(self.draws.shape[1])

    @property
    def burn_in_block(self) -> int:
        """The block that holds the first step after burn-in."""
        return self.burn_in.step_count // self.snapshot.blocks.size

    @property
    def is_restart(self) -> Bools:
        """(columns, blocks from `burn_in_block`): where all walkers jump or collapse."""
        return self.burn_in.is_restart[:, self.burn_in_block :]

    @cached_property
    def is_walker_finite(self) -> Bools:
        """(walkers,): whether all of a walker's draws are finite, so that it can be compared."""
        return np.asarray(np.isfinite(self.walker_moments.mean).all(axis=0))

    @cached_property
    def tau_counts(self) -> Floats:
        """(columns,): the window's length in units of tau."""
        return np.where(np.isnan(self.tau), _UNDEFINED_TAU_COUNT, self.step_count / self.tau)

    @cached_property
    def typical_tau_count(self) -> float:
        """The upper median of `tau_counts`, which one faulty column cannot lower.

        Its lower bound grows with the window, even if tau stays undefined.
        """
        tau_counts = np.sort(self.tau_counts[~self.is_fixed])
        median = float(tau_counts[len(tau_counts) // 2]) if len(tau_counts) else 0.0
        max_tau = _MAX_TAU_PER_DIMENSION * (self.snapshot.parameter_count + 2)
        return max(median, self.step_count / max_tau)

    @cached_property
    def scores(self) -> Scores:
        return Scores.from_draws(self.draws)

    @cached_property
    def walker_scores(self) -> UnitScores:
        """The scores with each walker as a unit."""
        parameter_count = self.snapshot.parameter_count
        return UnitScores.from_scores(self.scores.values, parameter_count, self.tau_counts)


@np.errstate(all="ignore")
def compute_window(snapshot: ChainSnapshot, min_burn_in: int, is_warmed_up: bool) -> Window | None:
    """Return the window, or None if too few steps follow the burn-in.

    The cost is a few passes over the blocks, whatever the number of steps.
    """
    block_length = snapshot.blocks.size
    block_count = snapshot.block_count
    if block_count < MIN_RHAT_STEP_COUNT:
        return None
    if is_warmed_up:
        burn_in = BurnIn.from_step_count(snapshot, min_burn_in)
    else:
        burn_in = estimate_burn_in(snapshot, min_burn_in)

    start_block = count_strides(burn_in.step_count, block_length)
    if block_length > 1 and (block_count - start_block) % 2:
        start_block += 1  # a middle block of several steps cannot be shared between the halves
    start_step = start_block * block_length
    half_block_count, has_middle_step = divmod(block_count - start_block, 2)
    draws = snapshot.draws[..., count_strides(start_step, snapshot.stride) :]
    if half_block_count * block_length < MIN_RHAT_STEP_COUNT // 2 or not draws.size:
        return None

    blocks = snapshot.blocks.select_samples(slice(start_block, None))
    first_half = blocks.select_samples(slice(half_block_count)).pool_samples()
    second_half = blocks.select_samples(slice(-half_block_count, None)).pool_samples()
    walker_moments = first_half.merge_samples(second_half)
    middle_draw = None
    if has_middle_step:
        middle_block = blocks.select_samples(half_block_count)
        walker_moments = walker_moments.merge_samples(middle_block)
        middle_draw = middle_block.mean
    return Window(
        snapshot=snapshot,
        burn_in=burn_in,
        start_step=start_step,
        stop_step=block_count * block_length,
        half_moments=(first_half, second_half),
        walker_moments=walker_moments,
        draws=draws,
        is_fixed=_find_fixed_columns(walker_moments, draws, snapshot.last_draw),
        rhat=compute_group_rhat(first_half, second_half, middle_draw),
        tau=_estimate_tau(blocks, walker_moments),
    )


def _find_fixed_columns(walker_moments: Moments, draws: Floats, last_draw: Floats) -> Bools:
    """Return (columns,): whether all walkers have one value throughout."""
    is_fixed = np.asarray(~walker_moments.squares.any(axis=1))
    if is_fixed.any():
        is_fixed &= walker_moments.pool_samples().squares == 0
        # Squares of tiny differences underflow to zero, so the draws must confirm it.
        is_fixed[is_fixed] = (draws[is_fixed] == last_draw[is_fixed, :1, None]).all(axis=(1, 2))
    return is_fixed


def _estimate_tau(blocks: Moments, walker_moments: Moments) -> Floats:
    _, walker_count, block_count = blocks.mean.shape
    step_count = walker_moments.size
    if step_count < _MIN_TAU_STEP_COUNT:
        return np.full(len(blocks.mean), np.nan)
    # Past half of the series, Sokal's window closes only because the sum over all lags is zero.
    estimate = compute_block_tau(blocks, walker_moments, max_lag_count=block_count // 2 + 1)
    tau = np.maximum(estimate.tau, 1) if walker_count > 1 else estimate.tau
    return np.where(estimate.window_length < step_count / 2, tau, np.nan)
