"""Rounding a value to its error."""

import pytest

from chainwatch.common.formatting import format_rounded


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        pytest.param(1.23456, 0.02, "1.23", id="decimal"),
        pytest.param(2450000.1234567, 3e-6, "2450000.123457", id="julian-date"),
        pytest.param(-0.001, 0.1, "0.0", id="negative-zero"),
        pytest.param(1234.5, 20, "1230", id="tens"),
        pytest.param(3.14159e-12, 1e-14, "3.14e-12", id="exponent"),
        pytest.param(4.2e-5, 2e-6, "0.000042", id="small"),
        pytest.param(0.1, 0, "0.1", id="no-error"),
    ],
)
def test_format_rounded_keeps_first_digit_of_error(value, error, expected):
    assert format_rounded(value, error) == expected
