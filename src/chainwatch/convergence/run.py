"""One run as the verdict takes it: a snapshot, and what is known about its sampler."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chainwatch.accumulator.snapshot import ChainSnapshot
from chainwatch.convergence.window import Window, compute_window
from chainwatch.stats.arrays import Bools
from chainwatch.stats.nuts import NutsStats

MIN_WINDOW_STEP_COUNT = 100  # steps after burn-in before a run can have converged
# A window's length in tau from which tau is reliable. Even a random walk shows 10 to 12.
MIN_RELIABLE_TAU_COUNT = 15
# Likewise. In a shorter window, the initial transient resembles a drift or a funnel.
MIN_STATIONARY_TAU_COUNT = 20


class Hold(NamedTuple):
    """A period in which the sampler is still exploring, so that the run cannot have converged."""

    name: str  # its entry in `Report.waiting_for`
    until_step: int
    reason: str


@dataclass(frozen=True)
class Run:
    """One ensemble, or one independent chain. Its arrays are valid until more steps are added."""

    snapshot: ChainSnapshot
    names: tuple[str, ...]
    sampled_count: int  # of the leading parameters, which are not derived from others
    periods: Mapping[str, float]
    is_ensemble: bool
    walker_indices: Sequence[int]  # the sampler's index of each walker in the snapshot
    skipped_walkers: Sequence[int]
    skipped_snapshot: ChainSnapshot | None
    is_warmed_up: bool  # the sampler has its own warm-up
    warm_up_step_count: int  # the steps that precede the snapshot
    nuts_stats: NutsStats
    min_burn_in: int  # including the warm-up
    hold: Hold | None
    is_adaptive: bool  # its moves are tuned as it runs, so its ESS is corrected for tau's bias

    @property
    def step_count(self) -> int:
        """The number of steps, including the warm-up."""
        return self.warm_up_step_count + self.snapshot.step_count

    @property
    def column_names(self) -> tuple[str, ...]:
        return (*self.names, "log_prob") if self.snapshot.has_log_prob else self.names

    @cached_property
    def window(self) -> Window | None:
        return compute_window(self.snapshot, self._discarded_step_count, self.is_warmed_up)

    @property
    def burn_in(self) -> int:
        """The steps to discard, including the warm-up."""
        step_count = self.window.burn_in.step_count if self.window else self._discarded_step_count
        return self.warm_up_step_count + step_count

    @cached_property
    def has_nonfinite_draws(self) -> Bools:
        """(columns, walkers): NaN or inf in a parameter, or in log_prob after burn-in.

        Only a burn-in that the user has set exempts the draws of a parameter.
        """
        last_steps = self.snapshot.last_nonfinite_step
        is_nonfinite = last_steps >= self._discarded_step_count
        if self.snapshot.has_log_prob:
            is_nonfinite[-1] = last_steps[-1] >= self.burn_in - self.warm_up_step_count
        return is_nonfinite

    def apply_min_burn_in(self, min_burn_in: int) -> Run:
        """Return the run with a burn-in of at least ``min_burn_in``."""
        return replace(self, min_burn_in=min_burn_in) if min_burn_in > self.min_burn_in else self

    def truncate_steps(self, fraction: float) -> Run:
        """Return the run as it was after this fraction of its steps."""

        def truncate_snapshot(snapshot: ChainSnapshot) -> ChainSnapshot:
            return snapshot.truncate_blocks(max(1, int(fraction * snapshot.block_count)))

        return replace(
            self,
            snapshot=truncate_snapshot(self.snapshot),
            skipped_snapshot=self.skipped_snapshot and truncate_snapshot(self.skipped_snapshot),
            min_burn_in=0,
            hold=None,
        )

    def exclude_walkers(self, walker_indices: Collection[int]) -> Run:
        """Return the run without the walkers that have these indices in the sampler."""
        rows = np.flatnonzero(~np.isin(self.walker_indices, list(walker_indices))).tolist()
        return replace(
            self,
            snapshot=self.snapshot.select_series(list(range(len(self.names))), rows),
            walker_indices=[self.walker_indices[row] for row in rows],
            skipped_snapshot=None,
        )

    @property
    def _discarded_step_count(self) -> int:
        """The steps of the snapshot that `min_burn_in` discards, whatever they hold."""
        return max(0, min(self.step_count, self.min_burn_in) - self.warm_up_step_count)
