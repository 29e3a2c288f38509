"""The options of a watch."""

from dataclasses import dataclass
from numbers import Integral
from typing import cast

from chainwatch.common.durations import Duration, parse_duration
from chainwatch.common.errors import InputError
from chainwatch.common.output_files import StrPath
from chainwatch.monitor.config import MONITOR_OPTION_NAMES, MonitorConfig, MonitorOptions
from chainwatch.sources.run_locator import Groups
from chainwatch.watcher.commands import CommandLine


class WatchOptions(MonitorOptions, total=False):
    """The keyword arguments of `watch`, which describes each."""

    timeout: Duration
    stall: Duration
    give_up: bool
    pid: int | None
    stop_file: StrPath | None
    status: StrPath | None
    on_converged: CommandLine | None
    on_event: CommandLine | None
    group: Groups


@dataclass(frozen=True)
class WatchConfig:
    """Validated `WatchOptions`."""

    monitor: MonitorConfig
    groups: Groups
    is_each: bool
    expected_count: int | None
    timeout_seconds: float
    stall_seconds: float | None  # None follows each run's step interval
    may_give_up: bool
    pid: int | None
    stop_file: StrPath | None
    status_file: StrPath | None
    on_converged: CommandLine | None
    on_event: CommandLine | None

    @classmethod
    def from_options(
        cls, options: WatchOptions, each: bool = False, count: int | None = None
    ) -> WatchConfig:
        if count is not None and not each:
            raise InputError("count is the number of separate fits, so it needs --each (each=True)")
        if count is not None and not (isinstance(count, Integral) and count >= 1):
            raise InputError(f"count must be an integer of at least 1, not {count!r}")
        own_keys = WatchOptions.__optional_keys__ - MONITOR_OPTION_NAMES
        monitor_options = {key: value for key, value in options.items() if key not in own_keys}
        groups = options.get("group")
        stall = options.get("stall")
        return cls(
            monitor=MonitorConfig.from_options(cast(MonitorOptions, monitor_options)),
            groups=groups if groups is None or isinstance(groups, str) else tuple(groups),
            is_each=each,
            expected_count=count,
            timeout_seconds=parse_duration(options.get("timeout")),
            stall_seconds=None if stall is None else parse_duration(stall, "stall"),
            may_give_up=options.get("give_up", False),
            pid=options.get("pid"),
            stop_file=options.get("stop_file"),
            status_file=options.get("status"),
            on_converged=options.get("on_converged"),
            on_event=options.get("on_event"),
        )

    @property
    def has_signals(self) -> bool:
        """Whether anything acts on a verdict, which then needs growth and a confirmation."""
        signals = (self.pid, self.stop_file, self.on_converged, self.on_event)
        return any(signal is not None for signal in signals)
