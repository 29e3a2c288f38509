"""How each fit of a session ended, in this process or in one of its workers."""

import os
from contextlib import suppress
from typing import NamedTuple

from chainwatch.callback.outcome import FitOutcome, StopReason
from chainwatch.callback.shared_log import SharedLog
from chainwatch.common.log import logger
from chainwatch.convergence.report import Report


class FitEntry(NamedTuple):
    """The state of a fit after its latest call."""

    call_time: int  # when that call began, in monotonic nanoseconds, which all processes share
    outcome: FitOutcome | None  # None for a burn-in, or a chain that a copy continues
    report: Report | None = None
    early_stop_reason: StopReason | None = None  # why a script got fewer steps than it requested
    is_logged: bool = True  # a worker may leave the logging of the report to its parent


_Update = tuple[str, FitEntry] | None  # a key and its entry, or None once the owner has closed


def generate_key() -> str:
    return os.urandom(8).hex()


class FitRegistry:
    """A `FitEntry` by key. Of several entries for one fit, that of the latest call is kept.

    The process that creates the registry owns it. Its workers hold copies, and send their entries
    back through a `SharedLog`.
    """

    def __init__(self) -> None:
        self.registry_id = generate_key()  # the same in every copy
        self._entries: dict[str, FitEntry] = {}
        self._owner_pid = os.getpid()
        self._shared_log: SharedLog[_Update] | None = None
        self._is_closed = False

    @property
    def is_in_worker(self) -> bool:
        return os.getpid() != self._owner_pid

    @property
    def reaches_owner(self) -> bool:
        """Whether new entries count. A pool's workers may outlive the owner's `close`."""
        if not self.is_in_worker:
            return True
        self._read_updates()
        return bool(self._shared_log and self._shared_log.is_open and not self._is_closed)

    def share_with_workers(self) -> None:
        """Call this before a worker inherits or unpickles a copy."""
        if not (self._shared_log or self.is_in_worker):
            self._shared_log = SharedLog()

    def close(self) -> None:
        """In the owner, collect the last entries, and tell the workers that no more are read."""
        if self._shared_log and not self.is_in_worker:
            self._read_updates()
            with suppress(OSError):
                self._shared_log.append_record(None)
            self._shared_log.close()
            self._shared_log = None

    def set_entry(self, key: str, entry: FitEntry) -> None:
        self._merge_entry(key, entry)
        if self._shared_log and self.is_in_worker:
            try:
                self._shared_log.append_record((key, entry))
            except OSError as error:
                logger.error("a worker cannot send its report to the main process: %s", error)

    def get_entry(self, key: str) -> FitEntry | None:
        self._read_updates()
        return self._entries.get(key)

    def get_counted_fits(self) -> dict[str, FitEntry]:
        """Return the entries that have an outcome, in the order of their latest calls."""
        self._read_updates()
        items = sorted(self._entries.items(), key=lambda item: item[1].call_time)
        return {key: entry for key, entry in items if entry.outcome}

    def has_other_fits(self, key: str) -> bool:
        return any(other_key != key for other_key in self._entries)

    def _merge_entry(self, key: str, entry: FitEntry) -> None:
        previous_entry = self._entries.get(key)
        if previous_entry is None or entry.call_time >= previous_entry.call_time:
            self._entries[key] = entry

    def _read_updates(self) -> None:
        if self._shared_log is None:
            return
        for update in self._shared_log.read_new_records():
            if update is None:
                self._is_closed = True
            else:
                self._merge_entry(*update)
