"""The result of one read of an emcee file, and the tests that decide whether to trust it."""

from typing import NamedTuple

import numpy as np

from chainwatch.accumulator.step_batch import StepBatch

_MAX_WRITE_BYTES = 64 * 2**20  # at the end of a chain: the most that one write can change
CONFIRMATION_STEP_COUNT = 2  # by which the writer must advance between two reads that agree


class ZeroRow(NamedTuple):
    """The first row with a zero where the previous row had none."""

    step: int  # the batch's stop step if there is no such row
    is_suspect: bool  # False if the zeros may well be constants


class ReadResult(NamedTuple):
    """Rows that were read but are not yet trusted, and the state of the file at the time."""

    group_name: str
    resolved_path: str  # the file that holds the chain; the requested one may only link to it
    step_count: int  # the attribute ``iteration``
    settled_step_count: int  # rows in chunks that the writer has left
    readable_step_count: int  # rows that this read and its continuations may cover
    batch: StepBatch
    is_last_step_missing: bool  # the last consumed row is gone, so the batch begins at step 0
    is_compressed: bool
    shared_chunk_stop: int  # the rows below this share their chunks with the last consumed row

    def truncate_steps(self, stop_step: int) -> ReadResult:
        return self._replace(
            readable_step_count=stop_step, batch=self.batch.slice_steps(0, stop_step)
        )

    def confirms_read(self, earlier: ReadResult) -> bool:
        """Return whether the writer has advanced since ``earlier``, and its rows are unchanged."""
        return (
            self.step_count >= earlier.step_count + CONFIRMATION_STEP_COUNT
            and self.batch.start_step == earlier.batch.start_step
            and self.batch.layout == earlier.batch.layout
            and self.batch.contains_draws(earlier.batch)
        )

    def find_first_zero_row(self, previous_step: StepBatch | None) -> ZeroRow:
        """Search the batch for rows that have not arrived yet, which read as zeros."""
        batch = self.batch
        row_bytes = 8 * batch.layout.walker_count * batch.layout.parameter_count
        first_step = batch.stop_step
        is_suspect = False
        if batch.stop_step < self.step_count - _MAX_WRITE_BYTES // row_bytes:
            return ZeroRow(first_step, is_suspect)
        for name in ("chain", "log_prob", "blobs"):
            values = getattr(batch, name)
            if values is None or values.all():
                continue
            known_row = getattr(previous_step, name) if previous_step and batch.start_step else None
            previous_row = np.ones_like(values[:1]) if known_row is None else known_row
            is_zero = np.concatenate([previous_row, values]) == 0
            has_new_zero = (is_zero[1:] & ~is_zero[:-1]).reshape(len(values), -1).any(axis=1)
            if has_new_zero.any():
                first_step = min(first_step, batch.start_step + int(has_new_zero.argmax()))
                is_sometimes_zero = is_zero[1:].any(axis=0) & ~is_zero[1:].all(axis=0)
                is_suspect |= known_row is not None or bool(is_sometimes_zero.any())
        return ZeroRow(first_step, is_suspect)
