"""When the steps for an `HDFBackend` are written. `hdf5_group` has how."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic

import h5py
from emcee import State

from chainwatch.callback.storage import hdf5_group
from chainwatch.callback.storage.file_lock import RETRY_INTERVAL_SECONDS, LockWaiter
from chainwatch.callback.storage.hdf5_group import BufferedStep
from chainwatch.callback.storage.method_hook import call_before_method
from chainwatch.callback.storage.signals import call_before_handlers, defer_signals
from chainwatch.callback.storage.step_writer import ChainEnd, Rows, StepWriter
from chainwatch.common.errors import InputError
from chainwatch.sources.samplers import Backend
from chainwatch.stats.arrays import Bools

# A kill within a write can damage the file, and one between writes loses the buffered steps.
MIN_WRITE_INTERVAL_SECONDS = 2.0
MAX_WRITE_INTERVAL_SECONDS = 4.0
_WRITE_TIME_FRACTION = 0.02  # of the wall time, as far as those two limits allow

_MAX_BUFFER_BYTES = 64 * 2**20
_STEP_OVERHEAD_BYTES = 3500  # the random state, and the headers of a step's arrays
_MAX_PREALLOCATED_ROW_COUNT = 100_000  # HDF5 visits each unused chunk when it frees them


class ConcurrentWriteError(InputError):
    """Another program has changed the chain that this sampler was continuing."""

    @classmethod
    def for_backend(cls, backend: Backend) -> ConcurrentWriteError:
        return cls(
            f"another program has reset or extended the chain in {backend.filename}, so this "
            "sampler cannot continue it: give each run its own file"
        )


class FileWriter(StepWriter):
    """Writes each step at once, except within `buffer_steps`. A write succeeds or raises.

    With ``preallocate``, the datasets get rows for all requested steps, as they do from emcee.
    """

    def __init__(self, backend: Backend, preallocate: bool = False) -> None:
        super().__init__(backend, step_count=0)
        self._preallocate = preallocate
        self._buffer: list[BufferedStep] = []
        self._is_buffering = False
        self._is_writing = False  # a write opens the backend, which must not start another write
        self._thread_lock = threading.RLock()
        self._owner_pid = os.getpid()
        self._next_write_time = 0.0
        self._step_start_time = 0.0
        self._chain_end = ChainEnd(0)
        self._lock_waiter = LockWaiter(backend.filename)

        self._lock_waiter.try_operation(self._read_chain_end, wait=True)
        self.step_count = self.stored_step_count
        self._planned_step_count = self.step_count
        self._row_count = self.step_count  # of the datasets, as of the last write

    @property
    def chain_end(self) -> ChainEnd:
        return self._chain_end

    @property
    def stored_step_count(self) -> int:
        return self._chain_end.step_count

    @property
    def can_stop_without_loss(self) -> bool:
        return True  # `close` writes the buffer

    def grow(self, step_count: int, blobs: Rows | None) -> None:
        self._planned_step_count = self.step_count + min(step_count, _MAX_PREALLOCATED_ROW_COUNT)

    def save_step(self, state: State, accepted: Bools) -> None:
        step = BufferedStep.from_state(state, accepted)
        self._buffer.append(step)
        self.step_count += 1
        self.last_coords = step.chain

        buffer_bytes = len(self._buffer) * (step.byte_count + _STEP_OVERHEAD_BYTES)
        now = monotonic()
        next_step_end_time = now + (now - self._step_start_time)
        if not self._is_buffering or buffer_bytes > _MAX_BUFFER_BYTES:
            self._write_buffer()
        elif next_step_end_time >= self._next_write_time:
            self._write_buffer(wait=self._lock_waiter.has_timed_out(now))
        else:
            self._step_start_time = now

    @contextmanager
    def buffer_steps(self) -> Iterator[None]:
        """Buffer steps, but write them before the model or a signal handler reads the backend."""
        self._is_buffering = True
        try:
            with (
                call_before_method(self.backend, "open", self._write_buffer),
                call_before_handlers(self._write_buffer_in_handler),
            ):
                yield
        finally:
            self._is_buffering = False

    def close(self, trim: bool = False) -> None:
        # A user who has interrupted one wait for the lock does not want a second.
        self._write_buffer(wait=not self._lock_waiter.is_waiting)
        if trim and self._row_count > self.step_count:
            self._planned_step_count = self.step_count
            self._lock_waiter.try_operation(self._append_buffer, wait=True)

    def _write_buffer(self, wait: bool = True) -> None:
        """Without ``wait``, the steps stay in the buffer if another program holds the lock."""
        if os.getpid() != self._owner_pid:
            return  # in a child that the model has forked
        with self._thread_lock:
            if not self._buffer or self._is_writing:
                return
            start_time = monotonic()
            is_written = self._lock_waiter.try_operation(self._append_buffer, wait)
            end_time = monotonic()
            self._step_start_time = end_time
            if is_written:
                self._next_write_time = end_time + _compute_write_interval(end_time - start_time)
            else:
                self._next_write_time = end_time + RETRY_INTERVAL_SECONDS

    def _write_buffer_in_handler(self) -> None:
        with suppress(OSError, InputError):  # the next write raises it, outside the handler
            self._write_buffer(wait=False)

    def _read_chain_end(self) -> None:
        with self.backend.open() as file:
            self._chain_end = hdf5_group.read_chain_end(file[self.backend.name])

    def _append_buffer(self) -> None:
        with defer_signals():
            steps = self._buffer.copy()  # the sampler's thread may add steps meanwhile
            row_count = self.stored_step_count + len(steps)
            if self._preallocate:
                row_count = max(row_count, self._planned_step_count)
            self._is_writing = True
            try:
                with self.backend.open("a") as file:
                    chain_end = self._append_steps(file.get(self.backend.name), steps, row_count)
            finally:
                self._is_writing = False
            self._chain_end = chain_end
            self._row_count = row_count
            self._options = None  # they are written once
            del self._buffer[: len(steps)]

    def _append_steps(
        self, group: h5py.Group | None, steps: list[BufferedStep], row_count: int
    ) -> ChainEnd:
        if group is None or hdf5_group.read_chain_end(group) != self._chain_end:
            raise ConcurrentWriteError.for_backend(self.backend)
        start_step = self.stored_step_count
        if steps and not hdf5_group.matches_blobs(group, steps[0].blobs):
            hdf5_group.reserve_space(group.file, 0)
            # emcee creates the dataset, or raises if the blobs differ from the earlier ones.
            added_row_count = max(self._planned_step_count - start_step, len(steps))
            self.backend.grow(added_row_count, steps[0].blobs)
        adaptation = self._get_adaptation() if self._get_adaptation else None
        hdf5_group.write_rows(group, start_step, steps, row_count, self._options, adaptation)
        if not steps:
            return self._chain_end
        return hdf5_group.commit_steps(group, self._chain_end, steps)


def _compute_write_interval(write_seconds: float) -> float:
    interval = max(write_seconds / _WRITE_TIME_FRACTION, MIN_WRITE_INTERVAL_SECONDS)
    return min(interval, MAX_WRITE_INTERVAL_SECONDS)
