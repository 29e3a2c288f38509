"""The steps that the steered move retains for its fits, thinned to bound memory and time."""

import numpy as np

from chainwatch.stats.arrays import Floats

_MAX_FITTED_ROW_COUNT = 400  # before a fit: at so many, the stride doubles


class StepHistory:
    """Retains every ``stride``-th step from ``start_step`` on, as one row.

    The stride depends only on ``fit_step``, so a resumed run retains the same rows as a continuous
    one.
    """

    def __init__(self, start_step: int, fit_step: int) -> None:
        self._start_step = start_step
        self._rows: list[Floats] = []
        self.step_count = start_step
        self.stride = self._compute_stride(fit_step)

    @property
    def last_row(self) -> Floats:
        return self._rows[-1]

    @property
    def walker_count(self) -> int:
        return len(self.last_row)

    @property
    def parameter_count(self) -> int:
        return len(self.last_row[0]) - 1

    def append_step(self, coords: Floats, log_prob: Floats) -> None:
        if (self.step_count - self._start_step) % self.stride == 0:
            self._rows.append(np.column_stack([coords, log_prob]).astype(float))
        self.step_count += 1

    def thin_rows(self, fit_step: int) -> None:
        """Raise the stride as far as a fit at ``fit_step`` requires."""
        stride = self._compute_stride(fit_step)
        self._rows = self._rows[:: stride // self.stride]
        self.stride = stride

    def get_row_index(self, step: int) -> int:
        """Return the index of the last row that is not after ``step``, or 0 if there is none."""
        return max(0, step - self._start_step) // self.stride

    def get_row(self, step: int) -> Floats:
        return self._rows[self.get_row_index(step)]

    def get_rows_from(self, step: int) -> Floats:
        """Return ``get_row(step)`` and all later rows."""
        return np.array(self._rows[self.get_row_index(step) :])

    def get_rows_before(self, step: int) -> Floats:
        return np.array(self._rows[: self.get_row_index(step - 1) + 1])

    def _compute_stride(self, fit_step: int) -> int:
        """Return the least power of two that leaves at most the maximum number of rows."""
        return 1 << ((fit_step - self._start_step) // _MAX_FITTED_ROW_COUNT).bit_length()
