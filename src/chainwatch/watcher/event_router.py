"""Connect the fits to the notifier: which paths to watch, and whose poll an event advances."""

import os
from collections import defaultdict

from chainwatch.watcher.fit_set import FitSet
from chainwatch.watcher.fit_watcher import FitWatcher
from chainwatch.watcher.notifier import ChangeNotifier


class EventRouter:
    """Events name the target of a symbolic link, so each path is resolved once."""

    def __init__(self, notifier: ChangeNotifier) -> None:
        self._notifier = notifier
        self._resolved_paths: dict[str, str] = {}
        self._fits_by_path: dict[str, list[FitWatcher]] = {}

    def register_fits(self, fit_set: FitSet) -> None:
        """Watch the current files. Call this before they are polled, or a write may be missed."""
        resolved_paths = {}
        fits_by_path = defaultdict(list)
        for fit in fit_set.fits.values():
            for path in filter(None, (run_input.path for run_input in fit.tracker.reader.inputs)):
                resolved_paths[path] = self._resolved_paths.get(path) or os.path.realpath(path)
                fits_by_path[resolved_paths[path]].append(fit)
        self._resolved_paths = resolved_paths
        self._fits_by_path = dict(fits_by_path)
        directories = {os.path.realpath(directory) for directory in fit_set.directories}
        self._notifier.watch_paths(self._fits_by_path.keys(), directories)

    def route_changes(self, changed_paths: set[str], now: float) -> bool:
        """Pass each change to its fits. Returns whether the entries of a directory have changed."""
        for path in changed_paths:
            for fit in self._fits_by_path.get(path, ()):
                fit.schedule.record_event(now, is_urgent=not fit.is_growing)
        return not changed_paths <= self._fits_by_path.keys()
