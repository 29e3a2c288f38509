"""Durations to and from text."""

import math
import re

from chainwatch.common.errors import InputError

Duration = float | str | None  # seconds, text for `parse_duration`, or None for no limit

_SECONDS_PER_UNIT = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_NUMBER_WITH_UNIT = re.compile(r"(\d*\.?\d+(?:e[-+]?\d+)?)\s*(s|min|m|h|d|)")
_SLURM_TIME = re.compile(r"(?:(\d+)-)?(\d+(?::\d+){0,2})")


def parse_duration(value: Duration, name: str = "timeout") -> float:
    """Return the seconds in a number, ``90m``, or Slurm's ``23:30:00`` and ``2-12``.

    None gives infinity. ``name`` is the parameter's name, for the error message.
    """
    if value is None:
        return math.inf
    if not isinstance(value, str) and value >= 0:
        return float(value)
    text = str(value).strip()
    if match := _NUMBER_WITH_UNIT.fullmatch(text):
        return float(match[1]) * _SECONDS_PER_UNIT[match[2]]
    if match := _SLURM_TIME.fullmatch(text):
        fields = [int(field) for field in match[2].split(":")]
        padding = [0] * (3 - len(fields))
        # After days, Slurm's fields begin with hours. Without days, they end with seconds.
        hours, minutes, seconds = fields + padding if match[1] else padding + fields
        return 86400.0 * int(match[1] or 0) + 3600 * hours + 60 * minutes + seconds
    raise InputError(f"{name} must be a time such as 300 (seconds), 90m or 23:30:00, not {value!r}")


def format_duration(seconds: float) -> str:
    """Format ``seconds`` in the largest unit of which it holds at least two."""
    for unit in ("d", "h", "min"):
        unit_count = seconds / _SECONDS_PER_UNIT[unit]
        if unit_count >= 2:
            decimal_count = 1 if unit_count < 10 else 0
            return f"{unit_count:.{decimal_count}f} {unit}"
    return f"{seconds:.0f} s"
