"""The watcher's status file."""

import json
import math
from collections.abc import Iterable

from chainwatch.common.clock import Clock
from chainwatch.common.output_files import JsonFile
from chainwatch.common.serialization import JsonRecord, format_json_line
from chainwatch.common.token_bucket import TokenBucket
from chainwatch.reporting.fit_status import FitState, FitStatus
from chainwatch.reporting.sink import FitUpdate, ReportSink, WatchProgress

# The file of 1,000 fits has about 4 MB, and may lie on a shared file system.
_MAX_BYTES_PER_SECOND = 400_000
_MAX_BURST_BYTES = 200_000_000
_FIRST_PASS_INTERVAL_SECONDS = 30.0  # between writes until every fit has a first report


class StatusFileSink(ReportSink):
    """Keeps the latest report in ``file``, or with ``is_each`` a list of all fits.

    Writes are paced by the file's size. A new state or step count may exceed that pace for a while.
    """

    def __init__(self, file: JsonFile, is_each: bool, clock: Clock) -> None:
        self._file = file
        self._is_each = is_each
        self._burst_budget = TokenBucket(_MAX_BURST_BYTES, _MAX_BYTES_PER_SECOND, clock)
        self._paced_time = clock.get_time() + _FIRST_PASS_INTERVAL_SECONDS
        self._has_update = False
        self._has_priority_update = False
        self._progress_by_fit: dict[str, tuple[FitState, int, str | None]] = {}
        self._set_state: tuple[int, bool, bool] | None = None
        # By name. Serializing all fits for every write would cost more than polling them.
        self._serialized_fits: dict[str, str] = {}

    def publish_update(self, update: FitUpdate, now: float) -> None:
        status = update.status
        self._serialized_fits.pop(status.name, None)
        fit_progress = (status.state, status.report.steps, status.report.stop_reason)
        self._has_priority_update |= fit_progress != self._progress_by_fit.get(status.name)
        self._progress_by_fit[status.name] = fit_progress
        self._has_update = True

    def flush_output(self, progress: WatchProgress) -> None:
        set_state = (len(progress.statuses), progress.is_set_complete, progress.is_first_pass_done)
        self._has_priority_update |= set_state != self._set_state
        self._set_state = set_state
        self.next_flush_time = (
            self._paced_time if self._has_update or self._has_priority_update else math.inf
        )
        if self._has_priority_update and progress.is_first_pass_done:
            self.next_flush_time = min(self._paced_time, self._burst_budget.available_time)
        if progress.is_final or progress.now >= self.next_flush_time:
            self._write_status(progress)

    def _write_status(self, progress: WatchProgress) -> None:
        if self._is_each:
            line = self._serialize_all_fits(progress)
        else:
            (status,) = progress.statuses.values()
            line = format_json_line(status.report.as_dict() | _get_watch_fields(status))
        self._file.write_line(line)
        if self._has_priority_update:
            self._burst_budget.consume_tokens(len(line))
        interval = len(line) / _MAX_BYTES_PER_SECOND
        if not progress.is_first_pass_done:
            interval = max(interval, _FIRST_PASS_INTERVAL_SECONDS)
        self._paced_time = progress.now + interval
        self._has_update = False
        self._has_priority_update = False
        self.next_flush_time = math.inf

    def _serialize_all_fits(self, progress: WatchProgress) -> str:
        self._serialized_fits = {
            name: self._serialized_fits.get(name)
            or json.dumps(status.to_record() | _get_watch_fields(status), allow_nan=False)
            for name, status in progress.statuses.items()
        }
        template = format_json_line(create_set_record(progress.is_converged, []))
        fits = ", ".join(self._serialized_fits.values())
        return template.replace('"fits": []', f'"fits": [{fits}]')


def create_set_record(is_converged: bool, statuses: Iterable[FitStatus]) -> JsonRecord:
    """Return the record of all fits under ``--each``."""
    return {
        "converged": is_converged,
        "waiting_for": [] if is_converged else ["fits"],
        "fits": [status.to_record() for status in statuses],
    }


def _get_watch_fields(status: FitStatus) -> JsonRecord:
    return {"state": status.state, "initial_steps": status.initial_steps}
