"""The watcher's results on stdout."""

import sys

from chainwatch.common.serialization import format_json_line
from chainwatch.reporting.fit_status import FitState
from chainwatch.reporting.sink import FitUpdate, ReportSink
from chainwatch.reporting.streams import write_line


class JsonLinesSink(ReportSink):
    """A line of JSON for each report on a single fit."""

    def publish_update(self, update: FitUpdate, now: float) -> None:
        write_line(format_json_line(update.status.report.as_dict()), sys.stdout)


class OutcomeRowSink(ReportSink):
    """For many fits: a row, as text or JSON, whenever a fit reaches a new outcome."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._outcomes: dict[str, tuple[str | None, FitState]] = {}

    def publish_update(self, update: FitUpdate, now: float) -> None:
        status = update.status
        outcome = (status.report.stop_reason, status.state)
        if status.report.stop_reason and outcome != self._outcomes.get(status.name):
            row = format_json_line(status.to_record()) if self._as_json else str(status)
            write_line(row, sys.stdout)
        self._outcomes[status.name] = outcome
