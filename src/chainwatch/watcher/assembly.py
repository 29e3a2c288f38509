"""Build a watch loop from its options. All of them are checked at once, and not days later."""

import os
from collections.abc import Sequence
from typing import cast

from chainwatch.common.clock import SYSTEM_CLOCK, Clock
from chainwatch.common.log import logger
from chainwatch.common.output_files import JsonFile
from chainwatch.reporting.log_sinks import EventLogSink, FitLogSink
from chainwatch.reporting.sink import ReportSink
from chainwatch.reporting.status_file import StatusFileSink
from chainwatch.sources.fit_locator import FitLocator, FitPaths
from chainwatch.sources.run_locator import Runs
from chainwatch.watcher.commands import EventCommandSink, UserCommand
from chainwatch.watcher.config import WatchConfig
from chainwatch.watcher.event_notifier import EventNotifier
from chainwatch.watcher.fit_factory import FitFactory
from chainwatch.watcher.fit_set import FitSet, ScannedFitSet
from chainwatch.watcher.loop import WatchLoop
from chainwatch.watcher.memory_budget import MemoryBudget
from chainwatch.watcher.notifier import ChangeNotifier
from chainwatch.watcher.previous_status import PreviousStatus
from chainwatch.watcher.publisher import UpdatePublisher
from chainwatch.watcher.set_actions import SetActions
from chainwatch.watcher.stop_file import PATH_PLACEHOLDER, StopFile


def create_watch_loop(
    files: Runs,
    config: WatchConfig,
    extra_sinks: Sequence[ReportSink] = (),
    clock: Clock = SYSTEM_CLOCK,
    notifier: ChangeNotifier | None = None,
    memory_budget: MemoryBudget | None = None,
) -> WatchLoop:
    """Return a loop that has not begun. By default it uses the system's clock and file events."""
    status_file = (
        None if config.status_file is None else JsonFile(config.status_file, "status file")
    )
    previous_status = PreviousStatus(status_file.read_record() if status_file else {})
    factory = FitFactory(config, previous_status, clock)
    if config.is_each:
        locator = FitLocator(cast(FitPaths, files))  # it refuses anything but paths
        fit_set: FitSet = ScannedFitSet(locator, factory, config)
    else:
        fit_set = FitSet([factory.create_single_fit(files)])
    fits = fit_set.fits.values()
    run_paths = [item.path for fit in fits for item in fit.tracker.reader.inputs if item.path]

    fit_log = None if config.is_each else FitLogSink(clock.get_time())
    sinks: list[ReportSink] = [fit_log or EventLogSink(clock.get_time())]
    if status_file:
        status_file.check_not_input(run_paths)
        sinks.append(StatusFileSink(status_file, config.is_each, clock))
    event_commands = None
    if config.on_event is not None:
        event_commands = EventCommandSink(UserCommand(config.on_event, "on_event"))
        sinks.append(event_commands)
    set_actions = _create_set_actions(config, run_paths)
    if not fit_set.is_bounded:
        logger.info("without --count, more fits may appear, so the watch does not end by itself")
    return WatchLoop(
        config,
        fit_set,
        UpdatePublisher([*sinks, *extra_sinks], fit_log),
        set_actions,
        event_commands,
        factory.cpu_budget,
        memory_budget or MemoryBudget(),
        notifier or EventNotifier(),
        clock,
    )


def _create_set_actions(config: WatchConfig, run_paths: list[str]) -> SetActions:
    stop_file = None
    if config.is_each and config.stop_file is not None:
        stop_path = os.fspath(config.stop_file)
        if PATH_PLACEHOLDER not in stop_path:
            status_paths = [] if config.status_file is None else [os.fspath(config.status_file)]
            stop_file = StopFile(stop_path, [*run_paths, *status_paths])
            stop_file.open_file()
    command = (
        None if config.on_converged is None else UserCommand(config.on_converged, "on_converged")
    )
    return SetActions(stop_file, command, config.is_each)
