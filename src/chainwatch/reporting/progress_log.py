"""Reports as log lines, frequent at first and sparse once a run is days old."""

import logging
from dataclasses import dataclass, field
from time import monotonic

from chainwatch.common.log import logger
from chainwatch.convergence.report import Report

_MIN_INTERVAL_SECONDS = 1.0
_MAX_INTERVAL_SECONDS = 600.0
_INTERVAL_FRACTION = 1 / 3  # of the time since the start
# With more than this left, a faster way is worth a line.
_LONG_STEP_COUNT = 3000
_LONG_SECONDS = 600


@dataclass
class ProgressLog:
    """Logs a report when a line is due, when it brings news, and when it is the last.

    The fields are plain values, as they are pickled with a backend. Times are monotonic seconds.
    """

    speed_hint: str = ""  # how a healthy run could be faster
    start_time: float = field(default_factory=monotonic)
    next_line_time: float = 0.0
    logged_keys: set[str] = field(default_factory=set)  # problem kinds, and one-time messages
    converged_step: int | None = None  # of the last line, if that said "converged"

    def is_line_due(self) -> bool:
        """Return whether a line is worth a new report: it is time, and the logger is enabled."""
        if not logger.isEnabledFor(logging.INFO):
            return False
        return monotonic() >= max(self.next_line_time, self.start_time + _MIN_INTERVAL_SECONDS)

    def log_report(self, report: Report, now: float, note: str = "") -> None:
        """Log ``report``, followed by ``note``, unless it is too early and holds nothing new."""
        converged_step = report.steps if report.converged else None
        new_problems = [item for item in report.problems if item.kind not in self.logged_keys]
        has_verdict_changed = report.converged != (self.converged_step is not None)
        is_repeated_convergence = report.converged and converged_step == self.converged_step
        is_last_line = report.stop_reason and not is_repeated_convergence
        if now < self.next_line_time and not (new_problems or has_verdict_changed or is_last_line):
            return
        self.converged_step = converged_step
        interval = max((now - self.start_time) * _INTERVAL_FRACTION, _MIN_INTERVAL_SECONDS)
        self.next_line_time = now + min(interval, _MAX_INTERVAL_SECONDS)
        logger.info("%s%s", report, f" | {note}" if note else "", extra={"report": report})
        for problem in report.problems if report.stop_reason else new_problems:
            self.logged_keys.add(problem.kind)
            logger.warning("%s", problem)
        if self.speed_hint and _has_long_forecast(report) and self.mark_logged("speed-hint"):
            logger.info("%s", self.speed_hint)

    def has_logged(self, key: str) -> bool:
        return key in self.logged_keys

    def mark_logged(self, key: str) -> bool:
        """Record a one-time message. Returns True only on the first call with ``key``."""
        is_first = key not in self.logged_keys
        self.logged_keys.add(key)
        return is_first


def _has_long_forecast(report: Report) -> bool:
    has_many_steps = (report.steps_left or 0) > _LONG_STEP_COUNT
    return not report.stop_reason and (has_many_steps or (report.seconds_left or 0) > _LONG_SECONDS)
