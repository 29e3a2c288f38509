"""The stored form of the steering state, and when a run continues from it."""

import pytest

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.steering.state import restore_state

STORED_VALUES = [20, 150, 1, 7, 5, 90, 113, 0, 0.6, -4, -3, 4, 3, -2, -1, 2, 1]
STORED = Adaptation.from_stored_values(STORED_VALUES)


def test_state_is_read_from_version_2_layout():
    state = restore_state(STORED, 100)
    assert state.burn_in == 20
    assert state.hold_until_step == 150
    assert state.tail_parameter_index == 1
    assert state.failed_call_count == 7
    assert state.start_step == 5
    assert state.fit_step == 90
    assert state.next_fit_step == 113
    assert not state.is_searching_modes
    assert state.acceptance == 0.6
    assert state.extent.tolist() == [[-4, -3], [4, 3]]
    assert state.fit_extent.tolist() == [[-2, -1], [2, 1]]


def test_state_is_written_in_version_2_layout():
    assert restore_state(STORED, 100).to_adaptation().to_stored_values() == STORED_VALUES


def test_state_stores_only_counters_before_first_move():
    assert restore_state(Adaptation(), 0).to_adaptation().to_stored_values() == [0, 3, -1, 0]


@pytest.mark.parametrize("step_count", [90, 150], ids=["at the fit", "at the end of the hold"])
def test_state_is_continued_up_to_end_of_hold(step_count):
    assert restore_state(STORED, step_count).start_step == 5


@pytest.mark.parametrize("step_count", [89, 151], ids=["truncated chain", "abandoned hold"])
def test_state_restarts_if_chain_does_not_match(step_count):
    state = restore_state(STORED, step_count)
    assert state.start_step == step_count
    assert state.burn_in == step_count
    assert state.failed_call_count == 7


@pytest.mark.parametrize(
    ("stored_values", "expected_burn_in"),
    [([], 100), ([30, 0, 1], 30), ([130, 0, 1], 100), ([30, 120, 0], 100)],
    ids=["not steered", "released hold", "truncated chain", "active hold"],
)
def test_burn_in_without_move_state(stored_values, expected_burn_in):
    state = restore_state(Adaptation.from_stored_values(stored_values), 100)
    assert state.burn_in == expected_burn_in
