"""Records as strict JSON."""

import json
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np

JsonValue = Any  # what the json module reads and writes, for which it has no type
JsonRecord = dict[str, JsonValue]


def convert_to_json_types(value: object) -> JsonValue:
    """Convert arrays and numbers, at any depth, to plain Python, with None for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [convert_to_json_types(item) for item in value]
    if isinstance(value, dict):
        return {key: convert_to_json_types(item) for key, item in value.items()}
    return value


def format_json_line(record: Mapping[str, object]) -> str:
    """Serialize ``record`` on one line, with the current time as the last key, ``time``."""
    return json.dumps({**record, "time": datetime.now(UTC).isoformat()}, allow_nan=False)
