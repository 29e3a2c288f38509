"""The watcher as a background thread."""

import threading
from types import TracebackType
from typing import Self, Unpack

from chainwatch.common.durations import Duration, parse_duration
from chainwatch.common.errors import describe_error
from chainwatch.common.log import logger
from chainwatch.convergence.report import Report
from chainwatch.sources.run_locator import Runs
from chainwatch.watcher.assembly import create_watch_loop
from chainwatch.watcher.config import WatchConfig, WatchOptions
from chainwatch.watcher.loop import WatchLoop

_FIRST_REPORT_SECONDS = 1.0  # for which `start_watcher` waits, so that small files have a report


class BackgroundWatcher:
    """A watch in a thread, as returned by `start_watcher`.

    As a context manager, it calls `stop` at the end of the block. Its properties never block.

    Examples
    --------
    >>> watcher = start_watcher("run.h5")
    >>> print(watcher.latest_report)
    >>> watcher.stop()
    """

    def __init__(self, loop: WatchLoop) -> None:
        self._loop = loop
        self._latest_report = Report()
        self._error: Exception | None = None
        self._has_reports = threading.Event()
        self._thread = threading.Thread(target=self._run_loop, name="chainwatch", daemon=True)
        self._thread.start()
        if loop.fit_set.fits:
            self._has_reports.wait(_FIRST_REPORT_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._loop.request_stop()
        self._thread.join()
        if error is None:
            self._raise_watch_error()

    @property
    def latest_report(self) -> Report:
        """The most recent report on any fit. It has no steps until a file has been read."""
        return self._latest_report

    @property
    def reports(self) -> dict[str, Report]:
        """The latest report on each fit, by path and sorted. Each access gives a new dictionary."""
        statuses = self._loop.publisher.statuses.values()
        return dict(sorted((status.name or status.path, status.report) for status in statuses))

    def wait_until_finished(self, timeout: Duration = None) -> bool:
        """Wait for the watch to end by itself, and return whether it has.

        Parameters
        ----------
        timeout : float or str, optional
            Seconds, or a time such as ``"90m"``. By default there is no limit. The watch continues
            after it.

        Returns
        -------
        bool
            False if ``timeout`` expired first. True does not imply convergence: see the
            ``stop_reason`` of `latest_report`.

        Raises
        ------
        ValueError
            If an unusable file has ended the watch.

        Examples
        --------
        >>> watcher = start_watcher("run.h5")
        >>> while not watcher.wait_until_finished("10m"):
        ...     print(watcher.latest_report)
        """
        self._thread.join(min(parse_duration(timeout), threading.TIMEOUT_MAX))
        self._raise_watch_error()
        return not self._thread.is_alive()

    def stop(self) -> None:
        """End the watch, and wait for its last report. A second call does nothing.

        A fit that has no outcome yet gets the ``stop_reason`` ``"interrupted"``.

        Raises
        ------
        ValueError
            If an unusable file has ended the watch.
        """
        self.__exit__(None, None, None)

    def _run_loop(self) -> None:
        try:
            for update in self._loop.iterate_updates():
                self._latest_report = update.status.report
                if self._loop.publisher.is_first_pass_done:
                    self._has_reports.set()
        except Exception as error:
            logger.error("the watch has ended: %s", describe_error(error))
            self._error = error
        finally:
            self._has_reports.set()

    def _raise_watch_error(self) -> None:
        error = self._error
        self._error = None
        if error:
            raise error


def start_watcher(
    files: Runs, *, each: bool = False, count: int | None = None, **options: Unpack[WatchOptions]
) -> BackgroundWatcher:
    """Start a watch in a background thread. This is safe beside a sampler in the same process.

    Parameters
    ----------
    files : path or list of paths
        As for `watch`. With ``each``, also directories and glob patterns, which files join as they
        appear.
    each : bool, default False
        Treat the files as separate fits.
    count : int, optional
        With ``each``, the number of fits that will come. Without it, the watch of a directory or a
        pattern does not end by itself.
    timeout, stall, give_up, pid, stop_file, status, on_converged, on_event, group
        As for `watch`. With ``each``, ``pid`` is refused, and ``on_converged`` and a
        ``stop_file`` without ``{path}`` apply once all fits have converged.
    names, criteria, params, skip_walkers, blobs, periodic, derived
        As for `check`.

    Returns
    -------
    BackgroundWatcher
        With ``latest_report``, ``reports``, ``wait_until_finished(timeout)`` and ``stop()``.

    Raises
    ------
    ValueError
        For an invalid option.
    TypeError
        For any other keyword argument.

    Examples
    --------
    >>> with start_watcher("run.h5") as watcher:
    ...     watcher.wait_until_finished()
    True
    >>> watcher.latest_report.converged
    True
    """
    return BackgroundWatcher(
        create_watch_loop(files, WatchConfig.from_options(options, each, count))
    )
