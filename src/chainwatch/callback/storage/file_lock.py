"""Retry an operation on an HDF5 file while another program holds its lock."""

import math
from collections.abc import Callable
from contextlib import suppress
from time import monotonic, sleep

from chainwatch.common.log import logger

RETRY_INTERVAL_SECONDS = 0.1
_BUFFERING_TIMEOUT_SECONDS = 20.0  # for which sampling continues while the file is locked
_WARNING_INTERVAL_SECONDS = 60.0


class LockWaiter:
    """Tracks for how long the file ``filename`` has been locked, and warns about it."""

    def __init__(self, filename: str) -> None:
        self.is_waiting = False  # it stays True if an exception interrupts a wait
        self._filename = filename
        self._lock_start_time: float | None = None
        self._warning_times: dict[bool, float] = {}  # by whether the warning was about a wait

    def has_timed_out(self, now: float) -> bool:
        """Return whether the file has been locked for so long that sampling must wait for it."""
        if self._lock_start_time is None:
            return False
        return now - self._lock_start_time > _BUFFERING_TIMEOUT_SECONDS

    def try_operation(self, operation: Callable[[], None], wait: bool) -> bool:
        """Return whether ``operation`` ran. With ``wait``, retry it until it does."""
        while True:
            with suppress(BlockingIOError):
                operation()
                self._lock_start_time = None
                self.is_waiting = False
                return True
            if self._lock_start_time is None:
                self._lock_start_time = monotonic()
            self._log_warning(wait)
            if not wait:
                return False
            self.is_waiting = True
            sleep(RETRY_INTERVAL_SECONDS)

    def _log_warning(self, wait: bool) -> None:
        now = monotonic()
        if now < self._warning_times.get(wait, -math.inf) + _WARNING_INTERVAL_SECONDS:
            return
        self._warning_times[wait] = now
        if wait:
            consequence = "waiting until it is closed"
        else:
            consequence = f"sampling continues for up to {_BUFFERING_TIMEOUT_SECONDS:.0f} s"
        logger.warning("another program has %s open: %s", self._filename, consequence)
