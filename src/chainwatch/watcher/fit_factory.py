"""Build the watcher of each fit, with its stop actions."""

import os

from chainwatch.common.clock import Clock
from chainwatch.common.errors import InputError
from chainwatch.common.token_bucket import TokenBucket
from chainwatch.monitor.source_reader import SourceReader
from chainwatch.sources.fit_locator import FitLocation
from chainwatch.sources.run_locator import RunLocator, Runs
from chainwatch.watcher.config import WatchConfig
from chainwatch.watcher.fit_tracker import FitTracker, get_run_key
from chainwatch.watcher.fit_view import EventDetector
from chainwatch.watcher.fit_watcher import FitWatcher
from chainwatch.watcher.growth import GrowthTracker
from chainwatch.watcher.poll_schedule import PollSchedule
from chainwatch.watcher.previous_status import PreviousStatus
from chainwatch.watcher.process import UnsafeStopError, WriterProcess
from chainwatch.watcher.process_stop import ProcessStopAction
from chainwatch.watcher.stop_file import PATH_PLACEHOLDER, StopFile, StopFileAction
from chainwatch.watcher.stop_sequence import StopAction, StopSequence

# All fits together may spend this much on polls and reports that no criterion asks for.
_OPTIONAL_CPU_FRACTION = 0.03
_OPTIONAL_BURST_SECONDS = 0.5


class FitFactory:
    """Relative paths refer to the working directory at construction."""

    def __init__(self, config: WatchConfig, previous_status: PreviousStatus, clock: Clock) -> None:
        self.cpu_budget = TokenBucket(_OPTIONAL_BURST_SECONDS, _OPTIONAL_CPU_FRACTION, clock)
        self._config = config
        self._previous_status = previous_status
        self._clock = clock
        self._base_directory = os.getcwd()
        self._stop_files: dict[str, StopFile] = {}  # by absolute path
        self._stop_template = "" if config.stop_file is None else os.fspath(config.stop_file)
        self._status_paths = (
            [] if config.status_file is None else [os.path.abspath(config.status_file)]
        )
        if self._stop_template == PATH_PLACEHOLDER:
            raise InputError("the stop file {path} would overwrite a chain: give '{path}.stop'")
        if config.is_each and config.pid is not None:
            raise UnsafeStopError(
                config.pid, "--pid stops the writer of a single file, so not with --each"
            )

    def create_single_fit(self, runs: Runs) -> FitWatcher:
        """Return the watcher of independent runs of one posterior. A bad option raises at once."""
        reader = self._create_reader(runs, None)
        inputs = [run_input for run_input in reader.inputs if run_input.path]
        actions: list[StopAction] = []
        writer = None
        if (pid := self._config.pid) is not None:
            if not len(inputs) == len(reader.inputs) == 1:
                raise UnsafeStopError(pid, "--pid stops the writer of a single file")
            writer = WriterProcess(pid, inputs[0].path)
            actions.append(ProcessStopAction(writer))
        if PATH_PLACEHOLDER in self._stop_template and not inputs:
            raise InputError(f"the stop file {self._stop_template} needs a run that is a file")
        run_paths = [run_input.path for run_input in inputs]
        shown_paths = [run_input.shown_path for run_input in inputs]
        if self._config.stop_file is not None:
            stop_files = (self._get_stop_file(path, run_paths) for path in shown_paths or [""])
            for stop_file in dict.fromkeys(stop_files):
                stop_file.open_file()
                actions.append(StopFileAction(stop_file, ""))
        location = FitLocation(shown_paths[0] if shown_paths else "", is_named=False)
        return self._create_watcher(location, reader, actions, writer, is_new=False)

    def create_separate_fit(self, location: FitLocation, is_new: bool) -> FitWatcher:
        """Return the watcher of one of many fits. ``is_new`` if it appeared during the watch."""
        reader = self._create_reader(location.path, location.group)
        actions: list[StopAction] = []
        if PATH_PLACEHOLDER in self._stop_template:
            run_paths = [run_input.path for run_input in reader.inputs]
            stop_file = self._get_stop_file(location.path, run_paths)
            actions.append(StopFileAction(stop_file, location.name))
        return self._create_watcher(location, reader, actions, None, is_new)

    def _create_reader(self, runs: Runs, group: str | None) -> SourceReader:
        config = self._config
        groups = group or config.groups
        include_blobs = config.monitor.include_blobs
        locator = RunLocator(runs, groups, include_blobs, self._clock, self._base_directory)
        return SourceReader(locator, config.monitor)

    def _get_stop_file(self, fit_path: str, run_paths: list[str]) -> StopFile:
        relative_path = self._stop_template.replace(PATH_PLACEHOLDER, fit_path.rstrip(os.sep))
        path = os.path.join(self._base_directory, relative_path)
        if path not in self._stop_files:
            self._stop_files[path] = StopFile(path, [*run_paths, *self._status_paths])
        return self._stop_files[path]

    def _create_watcher(
        self,
        location: FitLocation,
        reader: SourceReader,
        actions: list[StopAction],
        writer: WriterProcess | None,
        is_new: bool,
    ) -> FitWatcher:
        config = self._config
        clock = self._clock
        run_keys = [get_run_key(run_input, index) for index, run_input in enumerate(reader.inputs)]
        inherited_steps = (
            {} if is_new else self._previous_status.get_initial_steps(location.name, run_keys)
        )
        # A run in memory is this process's own, so it needs no proof of growth.
        inherited_steps |= {
            key: 0 for key, item in zip(run_keys, reader.inputs, strict=True) if not item.path
        }
        signalled_outcome = (
            None if is_new else self._previous_status.get_signalled_outcome(location.name)
        )
        growth = GrowthTracker(config.stall_seconds, inherited_steps, is_new)
        tracker = FitTracker(reader, growth, config.may_give_up, clock)
        return FitWatcher(
            location,
            tracker,
            StopSequence(tracker, actions, config.has_signals),
            PollSchedule(self.cpu_budget, clock.get_time()),
            EventDetector(tracker, signalled_outcome),
            writer,
            clock,
        )
