"""The watcher's log lines."""

import logging

from chainwatch.common.log import logger
from chainwatch.reporting.fit_status import EventKind, FitState, format_totals
from chainwatch.reporting.progress_log import ProgressLog
from chainwatch.reporting.sink import FitUpdate, ReportSink, WatchProgress

_MIN_TOTALS_SECONDS = 30.0  # between lines of totals that differ
_MAX_TOTALS_SECONDS = 600.0  # after which the same totals are repeated, as a heartbeat
_ROUTINE_EVENTS = (EventKind.CONVERGED, EventKind.RESUMED, EventKind.RESET)


class FitLogSink(ReportSink):
    """A progress line for a single fit."""

    def __init__(self, start_time: float) -> None:
        self._log = ProgressLog(start_time=start_time)

    @property
    def next_line_time(self) -> float:
        return self._log.next_line_time

    def publish_update(self, update: FitUpdate, now: float) -> None:
        for event in update.events:
            if event.kind is EventKind.RESET:
                self._log.logged_keys.clear()
            elif event.kind is EventKind.ERROR:
                logger.warning("cannot read, will try again: %s", event.message)
            elif event.kind is EventKind.STALLED and update.status.state is not FitState.STALLED:
                logger.warning("stalled: %s", event.message)
        self._log.log_report(update.status.report, now, update.status.note)


class EventLogSink(ReportSink):
    """For many fits: a line for each event, and the totals by state."""

    def __init__(self, start_time: float) -> None:
        self._logged_totals = ""
        self._logged_time = start_time
        self._has_updates = True
        self._is_first_pass_logged = False

    def publish_update(self, update: FitUpdate, now: float) -> None:
        status = update.status
        for event in update.events:
            level = logging.INFO if event.kind in _ROUTINE_EVENTS else logging.WARNING
            message = event.message.removeprefix(f"{status.path}: ")
            logger.log(level, "%s: %s: %s", status.name, event.kind, message)
        self._has_updates = True

    def flush_output(self, progress: WatchProgress) -> None:
        has_first_pass_ended = progress.is_first_pass_done and not self._is_first_pass_logged
        self._is_first_pass_logged = progress.is_first_pass_done
        if progress.is_final or has_first_pass_ended or progress.now >= self._get_due_time():
            totals = format_totals(progress.statuses.values())
            is_heartbeat = progress.now >= self._logged_time + _MAX_TOTALS_SECONDS
            if totals != self._logged_totals or is_heartbeat:
                logger.info("%s", totals)
                self._logged_totals = totals
                self._logged_time = progress.now
            self._has_updates = False
        self.next_flush_time = self._get_due_time()

    def _get_due_time(self) -> float:
        return self._logged_time + (
            _MIN_TOTALS_SECONDS if self._has_updates else _MAX_TOTALS_SECONDS
        )
