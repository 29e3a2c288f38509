"""The attribute of a backend that names its fit, so that a pickled copy is recognised."""

from typing import Any, NamedTuple

from chainwatch.callback.outcome import StopReason
from chainwatch.sources.samplers import Backend

TAG_ATTRIBUTE = "_chainwatch_fit"

# The attribute is a dictionary of plain values, so that the backend unpickles without chainwatch.
_STORED_KEYS = {
    "registry_id": "ledger",
    "key": "key",
    "call_time": "at",
    "first_call_time": "began",
    "untaken_step_count": "untaken",
    "early_stop_reason": "early_end",
    "progress_log_fields": "lines",
}


class FitTag(NamedTuple):
    """The state of a fit as of its latest call. Times are monotonic nanoseconds."""

    registry_id: str
    key: str
    call_time: int
    first_call_time: int
    untaken_step_count: int  # requested by the script, but not taken
    early_stop_reason: StopReason | None  # why not
    progress_log_fields: dict[str, Any]  # the arguments of a `ProgressLog`


def read_tag(backend: Backend, registry_id: str) -> FitTag | None:
    """Return the backend's tag, unless it has none or that is from an earlier job."""
    stored = vars(backend).get(TAG_ATTRIBUTE, {})
    if stored.get(_STORED_KEYS["registry_id"]) != registry_id:
        return None
    return FitTag(**{field: stored[key] for field, key in _STORED_KEYS.items()})


def write_tag(backend: Backend, tag: FitTag) -> None:
    stored = {key: getattr(tag, field) for field, key in _STORED_KEYS.items()}
    backend.__dict__[TAG_ATTRIBUTE] = stored
