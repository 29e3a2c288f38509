"""The time without steps after which a run has stalled."""

import pytest

from chainwatch.watcher.stall import StallDetector
from support.simulation import HOUR


@pytest.mark.parametrize(
    ("gaps", "expected_limit"),
    [
        pytest.param([], 6 * HOUR, id="no steps"),
        pytest.param([2, 2, 2], 6 * HOUR, id="too few gaps"),
        pytest.param([2, 2, 2, 2], 300, id="fast run"),
        pytest.param([HOUR, 2, 2, 2], 300, id="late first step"),
        pytest.param([2, HOUR, 2, 2], 10 * HOUR, id="longest gap"),
    ],
)
def test_stall_limit_follows_gaps_between_steps(gaps, expected_limit):
    detector = StallDetector(fixed_limit=None)
    for gap in gaps:
        detector.record_poll(gap, has_new_steps=True)
    assert detector.limit_seconds == expected_limit
