"""The source of time for the readers and the watcher."""

import time


class Clock:
    """The system's clock. A test passes a subclass, and simulates days in milliseconds."""

    def get_time(self) -> float:
        """Return monotonic seconds from an arbitrary origin."""
        return time.monotonic()

    def get_epoch_time(self) -> float:
        """Return seconds since the Unix epoch, for comparison with a file's modification time."""
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


SYSTEM_CLOCK = Clock()
