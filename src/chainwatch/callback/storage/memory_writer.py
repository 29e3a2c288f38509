"""Store steps in emcee's default backend, allocating memory as the run proceeds."""

import numpy as np
from emcee import State

from chainwatch.callback.storage.step_writer import Rows, StepWriter, get_backend_arrays
from chainwatch.sources.samplers import Backend
from chainwatch.stats.arrays import Bools

_FIRST_VALUE_COUNT = 2**23  # of the first allocation; each later one doubles the chain's rows
_MIN_ADDED_ROW_COUNT = 16


class MemoryWriter(StepWriter):
    """emcee itself would fill memory for all requested steps, however early the run ends."""

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend, int(backend.iteration))
        self._planned_step_count = self.step_count
        self._is_validated = False  # emcee has accepted a step without blobs, and so its shapes

    def grow(self, step_count: int, blobs: Rows | None) -> None:
        self._planned_step_count = self.step_count + step_count
        if (blobs is None) != (self.backend.blobs is None):
            # emcee creates the array of blobs, or raises. This call adds no rows.
            self.backend.grow(len(self.backend.chain) - self.step_count, blobs)

    def save_step(self, state: State, accepted: Bools) -> None:
        backend = self.backend
        row = backend.iteration
        if row >= len(backend.chain):
            self._allocate_rows(state.coords.size)
        if self._is_validated and state.blobs is None:
            # What emcee does after its validation, which takes as long as these assignments.
            backend.chain[row] = state.coords
            backend.log_prob[row] = state.log_prob
            backend.accepted += accepted
            backend.random_state = state.random_state
            backend.iteration = row + 1
        else:
            backend.save_step(state, accepted)
            self._is_validated = state.blobs is None
        self.step_count += 1

    def _allocate_rows(self, values_per_step: int) -> None:
        stored_step_count = self.stored_step_count
        added_row_count = min(
            max(_FIRST_VALUE_COUNT // values_per_step, _MIN_ADDED_ROW_COUNT, stored_step_count),
            self._planned_step_count - self.step_count,
        )
        for name, rows in get_backend_arrays(self.backend).items():
            # The system commits no memory to these rows until they are written.
            new_rows = np.empty((stored_step_count + added_row_count, *rows.shape[1:]), rows.dtype)
            new_rows[:stored_step_count] = rows[:stored_step_count]
            setattr(self.backend, name, new_rows)
