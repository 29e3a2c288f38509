"""The decisions at the end of an epoch, on synthetic chains with two parameters."""

import numpy as np
import pytest

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.steering.epochs import end_epoch
from chainwatch.steering.history import StepHistory
from chainwatch.steering.state import restore_state

WALKER_COUNT = 32


def draw_chain(step_count):
    return np.random.default_rng(0).standard_normal((step_count, WALKER_COUNT, 2))


def end_first_epoch(chain, log_prob_slope=0, is_searching_modes=False, hold_until_step=0):
    """Return the state after ``chain``, whose log_prob rises by ``log_prob_slope`` per step."""
    state = restore_state(Adaptation(), 0)
    state.is_searching_modes = is_searching_modes
    state.hold_until_step = hold_until_step
    state.extent = np.array([[-100.0, -100], [100, 100]])
    state.fit_extent = state.extent.copy()
    history = StepHistory(start_step=0, fit_step=0)
    for step, coords in enumerate(chain):
        history.append_step(coords, np.full(WALKER_COUNT, log_prob_slope * step))
    end_epoch(state, history, proposal=None, moves_per_step=1)
    return state


@pytest.mark.parametrize(("step_count", "expected"), [(6, 9), (120, 160)])
def test_next_epoch_is_third_of_run_and_at_least_three_steps(step_count, expected):
    state = end_first_epoch(draw_chain(step_count))
    assert state.burn_in == 0
    assert state.fit_step == step_count
    assert state.next_fit_step == expected


@pytest.mark.parametrize("log_prob_slope", [-1, 1])
def test_drift_during_expansion_is_burn_in(log_prob_slope):
    assert end_first_epoch(draw_chain(6), log_prob_slope).burn_in == 6


def test_late_rise_resets_extent_and_keeps_draws():
    state = end_first_epoch(draw_chain(30), log_prob_slope=1)
    assert state.burn_in == 0
    assert np.abs(state.fit_extent).max() < 5


def test_slow_first_half_becomes_burn_in():
    chain = draw_chain(120)
    chain[:60] *= 0.1
    assert end_first_epoch(chain).burn_in == 60


@pytest.mark.parametrize(
    ("step_count", "log_prob_slope", "expected"),
    [(100, 0, True), (101, 0, False), (399, 1, True), (400, 1, False)],
    ids=["short steps", "no ascent", "ascent", "timeout"],
)
def test_mode_search_continues_while_walkers_ascend(step_count, log_prob_slope, expected):
    state = end_first_epoch(draw_chain(step_count), log_prob_slope, is_searching_modes=True)
    assert state.is_searching_modes == expected
    assert state.burn_in == step_count


def test_hold_without_proposal_is_renewed_until_timeout():
    assert end_first_epoch(draw_chain(399)).hold_until_step == 532
    assert end_first_epoch(draw_chain(400)).hold_until_step == 0


def test_longer_hold_is_not_shortened():
    assert end_first_epoch(draw_chain(30), hold_until_step=500).hold_until_step == 500
