"""Durations to and from text."""

import math

import pytest

from chainwatch.common.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("value", "expected_seconds"),
    [
        pytest.param("90", 90, id="seconds"),
        pytest.param("1.5h", 5400, id="unit"),
        pytest.param("5:30", 330, id="minutes:seconds"),
        pytest.param("23:30:00", 84_600, id="hours:minutes:seconds"),
        pytest.param("2-12", 216_000, id="days-hours"),
        pytest.param("1-0:01", 86_460, id="days-hours:minutes"),
        pytest.param(2.5, 2.5, id="number"),
        pytest.param(None, math.inf, id="no limit"),
    ],
)
def test_parse_duration_returns_seconds(value, expected_seconds):
    assert parse_duration(value) == expected_seconds


@pytest.mark.parametrize("value", ["soon", "1:2:3:4", -1, math.nan], ids=str)
def test_parse_duration_names_parameter_and_invalid_value(value):
    with pytest.raises(ValueError, match=f"^stall must be .* not {value!r}$"):
        parse_duration(value, "stall")


@pytest.mark.parametrize(
    ("seconds", "expected_text"),
    [(119, "119 s"), (120, "2.0 min"), (43_200, "12 h"), (259_200, "3.0 d")],
    ids=str,
)
def test_format_duration_uses_largest_unit_with_count_of_two(seconds, expected_text):
    assert format_duration(seconds) == expected_text
