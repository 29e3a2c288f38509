"""The keyword arguments of the sampler hooks, and their validated form."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import monotonic
from typing import TypedDict

from chainwatch.common.durations import Duration, parse_duration
from chainwatch.common.output_files import StrPath
from chainwatch.convergence.report import Report
from chainwatch.monitor.config import MONITOR_OPTION_NAMES, MonitorOptions


class LimitOptions(TypedDict, total=False):
    """When a run ends without having converged."""

    timeout: Duration
    give_up: bool


class SessionOptions(LimitOptions, total=False):
    """When sampling stops, and where reports go. `attach` describes each option."""

    stop: bool
    stop_file: StrPath | None
    status: StrPath | None
    quiet: bool
    on_report: Callable[[Report], object] | None


class CallbackOptions(SessionOptions, MonitorOptions, total=False):
    """The keyword arguments of `attach`, `zeus_callback` and `pymc_callback`."""


class EmceeOptions(TypedDict, total=False):
    """The arguments of ``emcee.EnsembleSampler.sample`` that are passed on unchanged."""

    thin_by: int
    store: bool
    tune: bool
    skip_initial_state_check: bool
    progress: bool | str
    progress_kwargs: Mapping[str, object] | None


class SampleOptions(LimitOptions, EmceeOptions, total=False):
    """The keyword arguments of `sample`."""


class RunOptions(CallbackOptions, EmceeOptions, total=False):
    """The keyword arguments of `run`."""


LIMIT_OPTION_NAMES = LimitOptions.__optional_keys__
SESSION_OPTION_NAMES = SessionOptions.__optional_keys__


@dataclass(frozen=True)
class StopOptions:
    """What may stop sampling before its last step."""

    deadline: float  # monotonic seconds, or infinity
    stops_on_own_verdict: bool  # a stop file replaces that verdict with a watcher's
    gives_up: bool

    @classmethod
    def from_options(cls, options: SessionOptions, enclosing: StopOptions | None) -> StopOptions:
        """The deadline and ``give_up`` of an ``enclosing`` block of `attach` apply too."""
        may_stop = options.get("stop", True)
        deadline = monotonic() + parse_duration(options.get("timeout"))
        gives_up = options.get("give_up", False)
        if enclosing:
            deadline = min(deadline, enclosing.deadline)
            gives_up = gives_up or enclosing.gives_up
        return cls(
            deadline=deadline,
            stops_on_own_verdict=may_stop and options.get("stop_file") is None,
            gives_up=may_stop and gives_up,
        )


def reject_unknown_options(function_name: str, options: Mapping[str, object]) -> None:
    """Raise TypeError for a key that is not one of `CallbackOptions`."""
    for name in sorted(options.keys() - SESSION_OPTION_NAMES - MONITOR_OPTION_NAMES):
        raise TypeError(f"{function_name}() got an unexpected keyword argument {name!r}")
