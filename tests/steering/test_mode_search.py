"""When the mode search starts and ends, and how it clusters the walkers."""

import numpy as np
import pytest

from chainwatch.steering import mode_search


@pytest.mark.parametrize(("lowest", "expected"), [(-23, False), (-25, True), (-np.inf, True)])
def test_ensemble_is_scattered_beyond_twice_equilibrium_range(lowest, expected):
    assert mode_search.is_ensemble_scattered(np.array([0, -1, lowest]), 4) == expected


@pytest.mark.parametrize(
    ("first_log_prob", "last_log_prob", "expected"),
    [(-200, -100, True), (-101, -100, False), (-4, -1, False)],
    ids=["catching up", "too slow", "fluctuating near the best"],
)
def test_walker_is_ascending_only_if_it_can_catch_up(first_log_prob, last_log_prob, expected):
    rows = np.zeros((30, 4, 3))
    rows[:, 0, -1] = np.linspace(first_log_prob, last_log_prob, 30)
    assert mode_search.is_any_walker_ascending(rows, 1) == expected


def test_each_cluster_is_led_by_its_best_walker():
    points = np.array([[0.0], [1], [2], [100], [101], [102]])
    log_prob = np.array([-1.0, 0, -2, -7, -6, -5])
    assert mode_search.find_cluster_leaders(points, log_prob).tolist() == [1, 1, 1, 5, 5, 5]
