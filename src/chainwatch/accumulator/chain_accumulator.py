"""All running statistics of one source: a block accumulator for each of its runs."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.accumulator.block_accumulator import BlockAccumulator
from chainwatch.accumulator.column_selection import ColumnSelection
from chainwatch.accumulator.snapshot import ChainSnapshot
from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.stats.angles import CUT_CENTRES, choose_branch_cut, wrap_angles
from chainwatch.stats.nuts import NutsStats

_CHAIN_ID_STEP_COUNT = 16  # two runs from one start differ by then, even if they seldom move


class ChainAccumulator:
    """Accumulates the selected columns of an ensemble, or of independent chains.

    Each angle has a further column for each candidate branch cut, as the best one is known only
    once the run has settled.
    """

    def __init__(self, selection: ColumnSelection) -> None:
        layout = selection.layout
        run_count = len(selection.run_slices)
        run_size = len(selection.walker_indices) // run_count
        column_count = len(selection.column_indices) + len(CUT_CENTRES) * len(selection.periods)
        self.selection = selection
        self.adaptation = Adaptation()
        self.warm_up_step_count = 0
        self.nuts_stats = [NutsStats() for _ in range(run_count)]
        self.run_accumulators = [
            BlockAccumulator(run_size, column_count, layout.has_log_prob) for _ in range(run_count)
        ]
        self._step_checksums = b""
        # A skipped walker may be the one that found the better mode.
        self._skipped_selection = replace(selection, walker_indices=selection.skipped_walkers)
        self._skipped_accumulator: BlockAccumulator | None = None
        if selection.skipped_walkers and layout.has_log_prob and not layout.is_independent:
            skipped_count = len(selection.skipped_walkers)
            self._skipped_accumulator = BlockAccumulator(skipped_count, column_count, True)

    @property
    def step_count(self) -> int:
        return self.warm_up_step_count + self.run_accumulators[0].step_count

    @property
    def chain_id(self) -> str | None:
        """An identifier that every copy of the chain shares, or None in its first few steps."""
        return self._step_checksums.hex() if self.step_count >= _CHAIN_ID_STEP_COUNT else None

    @property
    def byte_count(self) -> int:
        accumulators = filter(None, [*self.run_accumulators, self._skipped_accumulator])
        return sum(accumulator.byte_count for accumulator in accumulators)

    def add_batch(self, batch: StepBatch, expected_step_count: int = 0) -> None:
        """Add steps. ``expected_step_count`` is how many the source is known to hold in all."""
        sampled = batch
        if batch.warm_up_step_count:
            first_sampled_step = batch.start_step + batch.warm_up_step_count
            sampled = batch.slice_steps(first_sampled_step, batch.stop_step)
        # A derived function may raise, so this precedes every change of state.
        selected = self._append_wrapped_angles(self.selection.select_draws(sampled))
        if self.step_count < _CHAIN_ID_STEP_COUNT:
            stop_step = batch.start_step + _CHAIN_ID_STEP_COUNT - self.step_count
            rows = batch.get_row_indices(0, stop_step)
            self._step_checksums += _compute_step_checksums(batch[rows])
        self.warm_up_step_count += batch.warm_up_step_count
        self.adaptation = batch.adaptation or self.adaptation
        if len(selected.chain):
            for run_index, walkers in enumerate(self.selection.run_slices):
                self._add_run_steps(run_index, selected[:, walkers], expected_step_count)
        if self._skipped_accumulator:
            skipped = self._append_wrapped_angles(self._skipped_selection.select_draws(sampled))
            self._skipped_accumulator.add_steps(skipped.chain, skipped.log_prob)

    def take_snapshots(self, cut_columns: list[int]) -> list[ChainSnapshot]:
        """Return a snapshot of each run. ``cut_columns`` comes from `choose_cut_columns`."""
        return [_take_snapshot(accumulator, cut_columns) for accumulator in self.run_accumulators]

    def take_skipped_snapshot(self, cut_columns: list[int]) -> ChainSnapshot | None:
        """Return the snapshot of the skipped walkers, if they are tracked."""
        accumulator = self._skipped_accumulator
        return _take_snapshot(accumulator, cut_columns) if accumulator else None

    def _add_run_steps(self, run_index: int, batch: StepBatch, expected_step_count: int) -> None:
        accumulator = self.run_accumulators[run_index]
        accumulator.reserve_steps(expected_step_count - self.warm_up_step_count)
        if batch.weights is None:
            accumulator.add_steps(batch.chain, batch.log_prob)
        else:
            rows = np.c_[batch.chain[:, 0], batch.log_prob]
            accumulator.add_weighted_rows(rows, batch.weights[:, 0])
        if batch.nuts_stats is not None:
            new_stats = batch.nuts_stats.reshape(-1, 3)
            self.nuts_stats[run_index] = self.nuts_stats[run_index].add_draws(new_stats)

    def _append_wrapped_angles(self, batch: StepBatch) -> StepBatch:
        angles = [
            wrap_angles(
                batch.chain[..., [index]].astype(float), period * np.array(CUT_CENTRES), period
            )
            for index, period in self.selection.periods.items()
        ]
        return replace(batch, chain=np.dstack([batch.chain, *angles])) if angles else batch


def choose_cut_columns(accumulators: Sequence[ChainAccumulator]) -> list[int]:
    """Return the column to evaluate for each parameter in all runs, or [] if none is an angle."""
    selection = accumulators[0].selection
    if not selection.periods:
        return []
    snapshots = [snapshot for source in accumulators for snapshot in source.take_snapshots([])]
    columns = list(range(len(selection.column_indices)))
    for angle_index, (column_index, period) in enumerate(selection.periods.items()):
        first_cut_column = len(columns) + angle_index * len(CUT_CENTRES)
        candidates = [column_index, *range(first_cut_column, first_cut_column + len(CUT_CENTRES))]
        late_draws = np.hstack([_flatten_second_half(item, candidates) for item in snapshots])
        if late_draws.size:
            columns[column_index] = candidates[choose_branch_cut(list(late_draws), period)]
    return columns


def _flatten_second_half(snapshot: ChainSnapshot, columns: list[int]) -> np.ndarray:
    draws = snapshot.draws[columns]
    return draws[..., draws.shape[-1] // 2 :].reshape(len(columns), -1)


def _take_snapshot(accumulator: BlockAccumulator, cut_columns: list[int]) -> ChainSnapshot:
    snapshot = accumulator.take_snapshot()
    return snapshot.select_series(cut_columns) if cut_columns else snapshot


def _compute_step_checksums(batch: StepBatch) -> bytes:
    """Return four bytes for each step. They are taken in float32, as a file may store that."""
    step_count, walker_count, parameter_count = batch.chain.shape
    rows = batch.chain.reshape(step_count, walker_count * parameter_count)
    with np.errstate(all="ignore"):
        if batch.log_prob is not None:
            rows = np.hstack([rows, batch.log_prob])
        return b"".join(zlib.crc32(row.astype(np.float32).tobytes()).to_bytes(4) for row in rows)
