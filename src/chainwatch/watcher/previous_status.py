"""What a restarted watcher learns from the status file of a watch that did not finish."""

from collections.abc import Sequence

from chainwatch.common.serialization import JsonRecord
from chainwatch.reporting.fit_status import EventKind

_SIGNALLED_REASONS = ("converged", "gave_up")


class PreviousStatus:
    """A watch that reached its verdict on all fits has sent its signals, and passes nothing on."""

    def __init__(self, record: JsonRecord) -> None:
        self._entries: dict[str, JsonRecord] = {}  # by fit name, which is "" for a single fit
        fits = record.get("fits")
        if isinstance(fits, list):
            if not record.get("converged"):
                self._entries = {str(fit.get("file")): fit for fit in fits if isinstance(fit, dict)}
        elif record.get("stop_reason") not in _SIGNALLED_REASONS:
            self._entries = {"": record}

    def get_initial_steps(self, fit_name: str, run_keys: Sequence[str]) -> dict[str, int]:
        """Return the step counts from which the earlier watch measured the growth of these runs."""
        entry = self._entries.get(fit_name, {})
        step_counts = entry.get("initial_steps")
        if not isinstance(step_counts, dict):
            # A status file without this key gives only the steps of its last report.
            step_counts = {run_keys[0]: entry.get("steps")} if len(run_keys) == 1 else {}
        return {key: step_counts[key] for key in run_keys if isinstance(step_counts.get(key), int)}

    def get_signalled_outcome(self, fit_name: str) -> EventKind | None:
        """Return the event ``converged`` or ``gave_up``, if the earlier watch sent it."""
        stop_reason = self._entries.get(fit_name, {}).get("stop_reason")
        return EventKind(stop_reason) if stop_reason in _SIGNALLED_REASONS else None
