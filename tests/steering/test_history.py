"""Which steps the steered move retains."""

import numpy as np
import pytest

from chainwatch.steering.history import StepHistory


def create_history(start_step, fit_step, step_count):
    """Each row has its step number as its only coordinate."""
    history = StepHistory(start_step, fit_step)
    for step in range(start_step, step_count):
        history.append_step(np.array([[step]]), np.zeros(1))
    return history


@pytest.mark.parametrize(("fit_step", "expected"), [(409, 1), (410, 2), (809, 2), (810, 4)])
def test_stride_doubles_at_400_rows(fit_step, expected):
    assert StepHistory(10, fit_step).stride == expected


def test_thinned_history_equals_resumed_history():
    continuous = create_history(10, 10, 451)
    continuous.thin_rows(451)
    resumed = create_history(10, 451, 451)
    np.testing.assert_array_equal(continuous.get_rows_from(0), resumed.get_rows_from(0))


def test_rows_are_selected_by_step_number():
    history = create_history(10, 410, 20)
    assert history.get_rows_before(14)[:, 0, 0].tolist() == [10, 12]
    assert history.get_rows_from(15)[:, 0, 0].tolist() == [14, 16, 18]
    assert history.get_row(3)[0, 0] == 10
