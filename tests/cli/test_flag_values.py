"""The text of flags whose values are lists, pairs or ranges."""

import math
from argparse import ArgumentTypeError

import pytest

from chainwatch.cli import flag_values


def test_parse_name_list_keeps_commas_in_brackets_and_latex():
    names = flag_values.parse_name_list(r"x[0,1], a\,b ,f_{i,j},")
    assert names == ["x[0,1]", r"a\,b", "f_{i,j}"]


def test_parse_periods_defaults_to_two_pi():
    assert flag_values.parse_periods("w, phase = 1") == [("w", math.tau), ("phase", 1)]


def test_parse_bounds_returns_limits_by_name():
    assert flag_values.parse_bounds("m=-5:5,x[0,1]=0:1") == [("m", (-5, 5)), ("x[0,1]", (0, 1))]


@pytest.mark.parametrize(
    ("text", "expected_indices"),
    [("3, 7-9", [3, 7, 8, 9]), ("5-4", [4, 5]), ("", [])],
    ids=["index and range", "reversed range", "empty"],
)
def test_parse_walker_indices_expands_inclusive_ranges(text, expected_indices):
    assert flag_values.parse_walker_indices(text) == expected_indices


@pytest.mark.parametrize(
    ("parse_value", "text"),
    [
        (flag_values.parse_periods, "w=pi"),
        (flag_values.parse_bounds, "m"),
        (flag_values.parse_walker_indices, "-1"),
        (flag_values.parse_walker_indices, "0-99999999"),
    ],
)
def test_invalid_text_is_named_in_error(parse_value, text):
    with pytest.raises(ArgumentTypeError, match=f"expected .*, not '{text}'"):
        parse_value(text)
