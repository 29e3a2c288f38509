"""`hpd_interval`, `one_sided_limit` and `posterior_summary`, against manual calculations."""

import numpy as np
import pytest

import chainwatch

INVALID_CALLS = {
    "level": lambda: chainwatch.hpd_interval([1, 2], 68),
    "NaN": lambda: chainwatch.hpd_interval([1, np.nan]),
    "side": lambda: chainwatch.one_sided_limit([1, 2], side="left"),
    "no samples": lambda: chainwatch.posterior_summary(np.zeros((0, 1)), ["a"]),
    "1 names for 2": lambda: chainwatch.posterior_summary(np.zeros((5, 2)), ["a"]),
    "interval": lambda: chainwatch.posterior_summary(np.zeros((5, 1)), ["a"], "wide"),
}


def test_hpd_interval_is_shortest_interval():
    assert chainwatch.hpd_interval([9, 0, 1, 2, 5], 0.6) == (0, 2)
    assert chainwatch.hpd_interval([0, 1, 2, 3], 0.5) == (0, 1)
    assert chainwatch.hpd_interval([7]) == (7, 7)


def test_one_sided_limit_is_quantile():
    assert chainwatch.one_sided_limit(np.arange(101)) == pytest.approx(95)
    assert chainwatch.one_sided_limit(np.arange(101), 0.9, "lower") == pytest.approx(10)


def test_posterior_summary_gives_median_and_chosen_interval():
    samples = np.arange(101.0)[:, None]
    expected = {"median": 50, "plus": 34, "minus": 34, "low": 16, "high": 84}
    assert chainwatch.posterior_summary(samples, ["a"]) == {"a": pytest.approx(expected)}
    assert chainwatch.posterior_summary(samples**2, ["a"], "hpd")["a"]["low"] == 0


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_interval_function_names_invalid_argument(message):
    with pytest.raises(ValueError, match=message):
        INVALID_CALLS[message]()
