"""Deliver the loop's updates to the sinks, and hold the latest status of each fit."""

import math
from collections.abc import Sequence

from chainwatch.reporting.fit_status import FitStatus
from chainwatch.reporting.log_sinks import FitLogSink
from chainwatch.reporting.sink import FitUpdate, ReportSink, WatchProgress
from chainwatch.watcher.fit_set import FitSet


class UpdatePublisher:
    """Merges the updates of one iteration, so that each fit is published at most once in it.

    ``fit_log`` is given for a single fit. Its report is then repeated whenever a log line is due,
    and only the last one has a ``stop_reason``.
    """

    def __init__(self, sinks: Sequence[ReportSink], fit_log: FitLogSink | None) -> None:
        self.statuses: dict[str, FitStatus] = {}  # replaced, never modified: other threads read it
        self._sinks = sinks
        self._fit_log = fit_log
        self._pending_updates: dict[str, FitUpdate] = {}
        self.is_first_pass_done = False

    @property
    def heartbeat_time(self) -> float:
        return self._fit_log.next_line_time if self._fit_log else math.inf

    @property
    def next_flush_time(self) -> float:
        return min((sink.next_flush_time for sink in self._sinks), default=math.inf)

    def add_update(self, update: FitUpdate | None) -> None:
        if update:
            earlier = self._pending_updates.get(update.status.name)
            events = [*(earlier.events if earlier else ()), *update.events]
            self._pending_updates[update.status.name] = FitUpdate(update.status, events)

    def publish_updates(self, fit_set: FitSet, now: float, is_final: bool) -> list[FitUpdate]:
        """Send the pending updates to the sinks, flush these, and return the updates."""
        updates = list(self._pending_updates.values())
        if (
            self._fit_log
            and not is_final
            and any(item.status.report.stop_reason for item in updates)
        ):
            updates = []  # the outcome waits for the end of the watch
        else:
            self._pending_updates = {}
        if updates or self.statuses.keys() != fit_set.fits.keys():
            statuses = self.statuses | {update.status.name: update.status for update in updates}
            self.statuses = {
                name: statuses.get(name) or fit.create_status()
                for name, fit in fit_set.fits.items()
            }
        if not self.is_first_pass_done:
            self.is_first_pass_done = all(fit.has_published for fit in fit_set.fits.values())
        progress = WatchProgress(
            self.statuses, now, fit_set.is_complete, self.is_first_pass_done, is_final
        )
        for sink in self._sinks:
            for update in updates:
                sink.publish_update(update, now)
            sink.flush_output(progress)
        return updates
