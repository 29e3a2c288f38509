"""Describe a tracked fit for the sinks: its report as it should be shown, and what has changed."""

from dataclasses import replace

from chainwatch.common.durations import format_duration
from chainwatch.common.errors import describe_error
from chainwatch.common.formatting import format_list
from chainwatch.convergence.report import Report
from chainwatch.reporting.fit_status import EventKind, FitEvent, FitState
from chainwatch.watcher.fit_tracker import FitTracker


def describe_report(tracker: FitTracker, stop_reason: str | None, epoch_time: float) -> Report:
    """Return the latest report, with what has happened to the files since it was computed."""
    has_error = tracker.error and (stop_reason or not tracker.is_error_tentative)
    report = replace(
        tracker.report,
        stop_reason=stop_reason,
        steps_per_second=tracker.growth.steps_per_second,
        error=describe_error(tracker.error) if tracker.error and has_error else None,
    )
    if report.converged and tracker.is_content_uncertain:
        return replace(report, converged=False, waiting_for=("a readable file",), steps_left=None)
    idle_times = {} if report.converged else get_idle_times(tracker, epoch_time)
    if not idle_times:
        return report
    # The other runs cannot make up for one that has stalled.
    is_forecast_void = len(tracker.runs) > 1 and list_stalled_runs(tracker)
    return replace(
        report,
        idle_runs=tuple(idle_times),
        idle_since=max(idle_times.values()),
        steps_per_second=None,
        steps_left=None if is_forecast_void else report.steps_left,
    )


def get_idle_times(tracker: FitTracker, epoch_time: float) -> dict[str, float]:
    """Return the time of the last step of each run whose next step is overdue, by name."""
    growth = tracker.growth
    idle_times = {}
    for key, run_input in tracker.runs.items():
        source = run_input.source
        has_steps = growth.step_counts.get(key)
        if source and has_steps and not source.is_finished and growth.is_run_idle(key):
            observed_time = epoch_time - growth.get_idle_seconds(key)
            idle_times[run_input.name] = min(observed_time, source.modified_time or observed_time)
    return idle_times


def list_stalled_runs(tracker: FitTracker) -> list[str]:
    growth = tracker.growth
    return [
        run_input.name
        for key, run_input in tracker.runs.items()
        if growth.step_counts.get(key)
        and growth.is_run_stalled(key)
        and not (run_input.source and run_input.source.is_finished)
    ]


def classify_report(report: Report, has_steps: bool) -> FitState:
    if report.error:
        return FitState.ERROR
    if report.converged:
        return FitState.CONVERGED
    if report.stop_reason == "gave_up":
        return FitState.GAVE_UP
    if report.stop_reason == "stalled":
        return FitState.STALLED
    if report.blocked:
        return FitState.BLOCKED
    if report.stop_reason in ("finished", "process_ended"):
        return FitState.STALLED
    return FitState.RUNNING if has_steps else FitState.WAITING


class EventDetector:
    """Compares successive states of one fit.

    ``signalled_outcome`` is the event of this fit that an earlier watcher has already sent, if any.
    """

    def __init__(self, tracker: FitTracker, signalled_outcome: EventKind | None) -> None:
        self._tracker = tracker
        self._state = FitState.WAITING
        self.reset_count = 0
        self._problem_kinds: set[str] = set()
        self._has_stalled_run = False
        self._signalled_outcome = signalled_outcome

    def detect_events(self, state: FitState, report: Report, is_signalled: bool) -> list[FitEvent]:
        tracker = self._tracker
        events = []
        if tracker.reset_count != self.reset_count:
            self.reset_count = tracker.reset_count
            self._problem_kinds.clear()
            self._signalled_outcome = None
            events.append(FitEvent(EventKind.RESET, "its earlier steps no longer count"))
        if state is FitState.ERROR and self._state is not FitState.ERROR:
            events.append(FitEvent(EventKind.ERROR, report.error or ""))
        events += self._detect_stall_change(state, report.stop_reason)
        for problem in report.problems:
            if problem.kind not in self._problem_kinds:
                self._problem_kinds.add(problem.kind)
                events.append(FitEvent(EventKind.PROBLEM, str(problem)))
        outcome = EventKind.CONVERGED if tracker.report.converged else EventKind.GAVE_UP
        if tracker.report.steps and not tracker.is_decided:
            self._signalled_outcome = None
        elif is_signalled and outcome is not self._signalled_outcome:
            self._signalled_outcome = outcome
            events.append(FitEvent(outcome, f"at step {report.steps}"))
        self._state = state
        return events

    def _detect_stall_change(self, state: FitState, stop_reason: str | None) -> list[FitEvent]:
        """A fit stalls when all of its runs have, and also when one has while the rest continue."""
        tracker = self._tracker
        stall = tracker.growth.stall
        was_stalled = self._state is FitState.STALLED or self._has_stalled_run
        if state is FitState.STALLED:
            message = f"no new steps for {format_duration(stall.idle_seconds)}"
            if stop_reason != "stalled":
                message = "its sampler has ended before convergence"
            return [] if self._state is state else [FitEvent(EventKind.STALLED, message)]
        if state is FitState.ERROR or stall.is_idle:
            return []
        stalled_runs = [] if tracker.is_decided or stall.is_stalled else list_stalled_runs(tracker)
        self._has_stalled_run = bool(stalled_runs)
        if stalled_runs and not was_stalled:
            message = f"no new steps in {format_list(stalled_runs)}, while the other runs continue"
            return [FitEvent(EventKind.STALLED, message)]
        if was_stalled and not stalled_runs:
            return [FitEvent(EventKind.RESUMED, "it gains steps again")]
        return []
