"""File system events from watchdog, with back-pressure."""

import os
import threading
import time
from collections.abc import Set
from contextlib import suppress
from typing import NamedTuple

from watchdog import events, observers
from watchdog.observers.api import BaseObserver, ObservedWatch

from chainwatch.common.clock import SYSTEM_CLOCK
from chainwatch.common.errors import describe_error
from chainwatch.common.log import logger
from chainwatch.common.token_bucket import TokenBucket
from chainwatch.watcher.notifier import ChangeNotifier

# The filter takes exact classes. It leaves out reads, which the watcher itself causes.
_CONTENT_EVENTS = (events.FileClosedEvent, events.FileModifiedEvent)
_ENTRY_EVENTS = (
    events.FileCreatedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
)
_INVALIDATING_EVENTS = (events.DirDeletedEvent, events.EventsLostEvent)

_MAX_DIRECTORY_COUNT = 64  # each takes a thread, and a user's threads are limited on a cluster
_OBSERVER_TIMEOUT_SECONDS = 0.05  # for which Windows gathers events
# A fast writer causes thousands of events per second, and watchdog's queues are unbounded. So a
# directory's watch is removed for a pause once the events exceed this rate.
_MAX_EVENT_BURST = 100
_MAX_EVENTS_PER_SECOND = 5
_PAUSE_SECONDS = 0.4
_PAUSE_SECONDS_PER_DIRECTORY = 0.05  # for each other one that is paused
_MAX_EXTENSION_COUNT = 10  # of a pause while writes continue, as those may be another node's
_TIMESTAMP_TOLERANCE_SECONDS = 0.1  # for coarse file times, and events that were still queued


class _Pause(NamedTuple):
    resume_time: float  # monotonic
    start_epoch_time: float
    extension_count: int


class EventNotifier(ChangeNotifier, events.FileSystemEventHandler):
    """If the observer cannot start, or dies, this logs one line and continues as a timer."""

    def __init__(self) -> None:
        super().__init__(SYSTEM_CLOCK)
        self._observer: BaseObserver | None = None
        self._has_failed = False
        self._files_by_directory: dict[str, set[str]] = {}
        self._event_budget = TokenBucket(_MAX_EVENT_BURST, _MAX_EVENTS_PER_SECOND, SYSTEM_CLOCK)
        # The observer's thread shares the rest. The condition is never held in a call to the
        # observer, which holds a lock of its own while it dispatches.
        self._condition = threading.Condition()
        self._watches: dict[str, ObservedWatch] = {}
        self._pauses: dict[str, _Pause] = {}
        self._changed_paths: set[str] = set()
        self._is_wake_requested = False

    def watch_paths(self, file_paths: Set[str], directories: Set[str]) -> None:
        files_by_directory: dict[str, set[str]] = {directory: set() for directory in directories}
        for path in file_paths:
            files_by_directory.setdefault(os.path.dirname(path), set()).add(path)
        self._files_by_directory = files_by_directory
        with self._condition:
            known_directories = self._watches.keys() | self._pauses.keys()
        for directory in known_directories - files_by_directory.keys():
            self._remove_watch(directory)
        for directory in sorted(files_by_directory.keys() - known_directories):
            if len(known_directories) < _MAX_DIRECTORY_COUNT and self._add_watch(directory):
                known_directories.add(directory)

    def wait_for_changes(self, timeout: float) -> set[str]:
        deadline = time.monotonic() + timeout
        while True:
            self._check_observer()
            self._resume_watches()
            with self._condition:
                now = time.monotonic()
                if self._changed_paths or self._is_wake_requested or now >= deadline:
                    changed_paths = self._changed_paths
                    self._changed_paths = set()
                    self._is_wake_requested = False
                    return changed_paths
                resume_times = (pause.resume_time for pause in self._pauses.values())
                self._condition.wait(min([deadline, *resume_times]) - now)

    def interrupt_wait(self) -> None:
        with self._condition:
            self._is_wake_requested = True
            self._condition.notify()

    def close(self) -> None:
        observer = self._observer
        self._observer = None
        if observer:
            with suppress(Exception):  # it may have failed half way through its start
                observer.stop()
                observer.join()
        with self._condition:
            self._watches.clear()
            self._pauses.clear()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        """Called in the observer's thread."""
        source_path = os.fsdecode(event.src_path)
        if isinstance(event, _INVALIDATING_EVENTS) and source_path in self._watches:
            self._pause_watch(source_path)
            return
        directory = os.path.dirname(source_path)
        event_paths = {source_path, os.fsdecode(event.dest_path)}
        changed_paths = event_paths & self._files_by_directory.get(directory, set())
        if not isinstance(event, _CONTENT_EVENTS):
            changed_paths.add(directory)
        if changed_paths:
            with self._condition:
                self._changed_paths |= changed_paths
                self._condition.notify()
        self._event_budget.consume_tokens(1)
        if not self._event_budget.has_tokens:
            self._pause_watch(directory)

    def _add_watch(self, directory: str) -> bool:
        """Return whether it is now watched. A directory that is missing is tried again later."""
        if self._has_failed or not os.path.isdir(directory):
            return False
        try:
            if self._observer is None:
                self._observer = observers.Observer(timeout=_OBSERVER_TIMEOUT_SECONDS)
                self._observer.start()
            event_filter: list[type[events.FileSystemEvent]]
            event_filter = [*_CONTENT_EVENTS, *_ENTRY_EVENTS, *_INVALIDATING_EVENTS]
            watch = self._observer.schedule(self, directory, event_filter=event_filter)
        except FileNotFoundError:
            return False
        except Exception as error:  # inotify's limits, or no thread to be had
            self._disable_events(f"cannot start: {describe_error(error)}")
            return False
        with self._condition:
            self._watches[directory] = watch
        return True

    def _remove_watch(self, directory: str) -> None:
        with self._condition:
            watch = self._watches.pop(directory, None)
            self._pauses.pop(directory, None)
        self._unschedule_watch(watch)

    def _pause_watch(self, directory: str) -> None:
        watch = self._watches.get(directory)
        if watch is None:
            return
        start_epoch_time = time.time()
        self._unschedule_watch(watch)
        self._add_pause(directory, start_epoch_time, extension_count=0)

    def _add_pause(self, directory: str, start_epoch_time: float, extension_count: int) -> None:
        with self._condition:
            self._watches.pop(directory, None)
            seconds = _PAUSE_SECONDS + _PAUSE_SECONDS_PER_DIRECTORY * len(self._pauses)
            resume_time = time.monotonic() + seconds
            self._pauses[directory] = _Pause(resume_time, start_epoch_time, extension_count)
            self._condition.notify()

    def _unschedule_watch(self, watch: ObservedWatch | None) -> None:
        observer = self._observer
        if watch and observer:
            with suppress(KeyError):
                observer.unschedule(watch)

    def _resume_watches(self) -> None:
        with self._condition:
            now = time.monotonic()
            ended = {key: pause for key, pause in self._pauses.items() if pause.resume_time <= now}
            for directory in ended:
                del self._pauses[directory]
        for directory, pause in ended.items():
            scan_epoch_time = time.time()
            last_change_time = self._report_changes(directory, pause.start_epoch_time)
            is_still_busy = last_change_time > scan_epoch_time - _TIMESTAMP_TOLERANCE_SECONDS
            if is_still_busy and pause.extension_count < _MAX_EXTENSION_COUNT:
                self._add_pause(directory, scan_epoch_time, pause.extension_count + 1)
            elif self._add_watch(directory):
                self._report_changes(directory, scan_epoch_time)  # those just before the new watch

    def _report_changes(self, directory: str, since_epoch_time: float) -> float:
        """Find changes by the files' times, and return the time of the latest."""
        change_times = {}
        for path in (directory, *self._files_by_directory.get(directory, ())):
            with suppress(OSError):
                change_times[path] = os.stat(path).st_ctime
        min_time = since_epoch_time - _TIMESTAMP_TOLERANCE_SECONDS
        with self._condition:
            self._changed_paths |= {path for path in change_times if change_times[path] >= min_time}
        return max(change_times.values(), default=0.0)

    def _check_observer(self) -> None:
        if self._observer and not self._observer.is_alive():
            self._disable_events("has died")

    def _disable_events(self, cause: str) -> None:
        logger.warning("the observer of file events %s; polling on the timer alone", cause)
        self._has_failed = True
        self.close()
