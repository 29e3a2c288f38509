"""The interface between the watch loop and everything that shows or stores its results."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from chainwatch.reporting.fit_status import FitEvent, FitStatus


class FitUpdate(NamedTuple):
    """A fit's new status, and the events that led to it."""

    status: FitStatus
    events: Sequence[FitEvent] = ()


@dataclass(frozen=True)
class WatchProgress:
    """All fits, after one iteration of the loop."""

    statuses: Mapping[str, FitStatus]  # by name
    now: float  # monotonic seconds
    is_set_complete: bool  # no further fit is expected
    is_first_pass_done: bool  # every fit that was there at the start has a report
    is_final: bool

    @property
    def is_converged(self) -> bool:
        all_converged = all(status.report.converged for status in self.statuses.values())
        return self.is_set_complete and all_converged


class ReportSink:
    """Receives each update, and is flushed after each iteration of the loop."""

    next_flush_time = math.inf  # at which the loop must wake for this sink

    def publish_update(self, update: FitUpdate, now: float) -> None:
        """Take the new status of one fit."""

    def flush_output(self, progress: WatchProgress) -> None:
        """Write what concerns all fits together, if that is due."""
