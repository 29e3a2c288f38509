"""Parse the text of the flags whose values are lists, pairs or ranges."""

import math
import re
from argparse import ArgumentTypeError

# A comma that is neither inside brackets, as in x[0,1], nor part of LaTeX's thin space "\,".
_SEPARATOR = re.compile(r"(?<!\\),(?![^\[{(]*[\]})])")
# At most seven digits, so that a mistyped range cannot exhaust the memory.
_INDEX_RANGE = r"\d{1,7}(-\d{1,7})?"
_INDEX_RANGE_LIST = re.compile(rf"({_INDEX_RANGE}( *, *{_INDEX_RANGE})*)?")


def parse_name_list(text: str) -> list[str]:
    """Parse ``m, x[0,1]``. Empty items are dropped."""
    names = (name.strip() for name in _SEPARATOR.split(text))
    return [name for name in names if name]


def parse_periods(text: str) -> list[tuple[str, float]]:
    """Parse ``w,phase=1``. A name without a value has the period 2 pi."""
    periods = []
    for item in parse_name_list(text):
        if "=" not in item:
            periods.append((item, math.tau))
            continue
        name, _, period = item.rpartition("=")
        try:
            periods.append((name.strip(), float(period)))
        except ValueError:
            raise ArgumentTypeError(f"expected angles such as w,phase=1, not {text!r}") from None
    return periods


def parse_bounds(text: str) -> list[tuple[str, tuple[float, ...]]]:
    """Parse ``m=-5:5,b=0:10``. `evidence` validates the names and the number of values."""
    bounds = []
    for item in parse_name_list(text):
        name, _, interval = item.rpartition("=")
        try:
            limits = tuple(float(limit) for limit in interval.split(":"))
        except ValueError:
            message = f"expected bounds such as m=-5:5,b=0:10, not {text!r}"
            raise ArgumentTypeError(message) from None
        bounds.append((name.strip(), limits))
    return bounds


def parse_walker_indices(text: str) -> list[int]:
    """Parse ``3,7,10-12``. A range includes both of its limits."""
    if not _INDEX_RANGE_LIST.fullmatch(text.strip()):
        raise ArgumentTypeError(f"expected walker indices such as 3,7,10-12, not {text!r}")
    indices: list[int] = []
    for item in parse_name_list(text):
        limits = [int(limit) for limit in item.split("-")]
        indices += range(min(limits), max(limits) + 1)
    return indices


def parse_discard(text: str) -> int | str:
    """Parse a step count. `attach` validates other text, of which it accepts ``auto``."""
    return int(text) if text.isdecimal() else text
