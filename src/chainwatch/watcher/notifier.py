"""How the watch loop waits between polls."""

from collections.abc import Set

from chainwatch.common.clock import Clock


class ChangeNotifier:
    """Waits on the clock alone. `EventNotifier` also wakes when a file changes."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def watch_paths(self, file_paths: Set[str], directories: Set[str]) -> None:
        """Set the files to watch, and further directories in which files may appear.

        The paths contain no symbolic links.
        """

    def wait_for_changes(self, timeout: float) -> set[str]:
        """Return the files that have changed, and the directories whose entries have."""
        self._clock.sleep(timeout)
        return set()

    def interrupt_wait(self) -> None:
        """Make the current or next wait return early. Any thread may call this."""

    def close(self) -> None:
        """Stop watching."""
