"""The record of one fit that every sink receives."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from chainwatch.common.escaping import escape_to_ascii
from chainwatch.common.serialization import JsonRecord
from chainwatch.convergence.report import Report


class FitState(StrEnum):
    """The values of ``state`` in JSON and of ``--list``."""

    WAITING = auto()  # its file is missing, or has no steps
    RUNNING = auto()
    BLOCKED = auto()  # a problem prevents convergence
    STALLED = auto()  # it has not converged, and gains no steps
    CONVERGED = auto()
    GAVE_UP = auto()
    ERROR = auto()  # its file cannot be read


class EventKind(StrEnum):
    """The values of ``CHAINWATCH_EVENT``."""

    CONVERGED = auto()
    PROBLEM = auto()
    STALLED = auto()
    RESUMED = auto()
    RESET = auto()
    GAVE_UP = auto()
    ERROR = auto()


class FitEvent(NamedTuple):
    """A change in a fit, for the log and the ``on_event`` command."""

    kind: EventKind
    message: str


@dataclass(frozen=True)
class FitStatus:
    """A fit at one time. Its report has a ``stop_reason`` while the watcher needs nothing more."""

    name: str  # its path, with the group if the file holds several fits
    path: str
    group: str | None
    state: FitState
    report: Report
    run_paths: tuple[str, ...] = ()  # absolute
    initial_steps: Mapping[str, int] | None = None  # by run, from which the watcher counts growth
    note: str = ""  # for the log line: the file that is awaited

    def to_record(self) -> JsonRecord:
        """Return the row of ``--each --json``."""
        identity = {"file": self.name, "path": self.path, "group": self.group, "state": self.state}
        return identity | self.report.as_dict()

    def __str__(self) -> str:
        return escape_to_ascii(f"{self.name}: {self.error_message or self.report}")

    @property
    def error_message(self) -> str:
        """The error without the file's name, or "" if there is none."""
        error = self.report.error
        return f"error: {error.removeprefix(f'{self.path}: ')}" if error else ""


def format_totals(statuses: Iterable[FitStatus]) -> str:
    """Return a line such as ``3 fits: 1 running, 2 converged``."""
    counts = Counter(status.state for status in statuses)
    totals = ", ".join(f"{counts[state]} {state}" for state in FitState if counts[state])
    noun = "fit" if counts.total() == 1 else "fits"
    return f"{counts.total()} {noun}: {totals}" if totals else "0 fits"
