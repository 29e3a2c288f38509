"""Whether, and how fast, each run of a fit gains steps."""

from collections.abc import Mapping

from chainwatch.monitor.step_rate import StepRateMeter
from chainwatch.watcher.stall import StallDetector


class GrowthTracker:
    """Follows the step count of each run, by a key that identifies the run's file and group.

    A file that has not grown may be an earlier job's, so it must not cause a signal. Growth counts
    from ``inherited_steps`` for the runs that this names, and otherwise from the first observation.
    If ``is_new``, the fit appeared during the watch, so all of its steps are growth.
    """

    def __init__(
        self, stall_seconds: float | None, inherited_steps: Mapping[str, int], is_new: bool
    ) -> None:
        self.stall = StallDetector(stall_seconds)  # of all runs together
        self.step_counts: dict[str, int] = {}
        self.has_observation = False
        self.shortest_run_idle_seconds = 0.0
        self._stall_seconds = stall_seconds
        self._initial_steps = dict(inherited_steps)
        self._is_new = is_new
        self._run_stalls: dict[str, StallDetector] = {}
        self._rate_meter = StepRateMeter()

    @property
    def initial_steps(self) -> dict[str, int]:
        """The step counts from which growth is measured, as far as they are known."""
        return {key: self._initial_steps.get(key, 0) for key in self.step_counts} or dict(
            self._initial_steps
        )

    @property
    def advanced_runs(self) -> set[str]:
        initial_steps = self._initial_steps
        return {key for key, count in self.step_counts.items() if count > initial_steps.get(key, 0)}

    @property
    def has_steps(self) -> bool:
        return any(self.step_counts.values())

    @property
    def steps_per_second(self) -> float | None:
        """Of the shortest run."""
        return self._rate_meter.steps_per_second

    def get_idle_seconds(self, key: str) -> float:
        return self._run_stalls[key].idle_seconds

    def is_run_idle(self, key: str) -> bool:
        return self._run_stalls[key].is_idle or self.is_run_stalled(key)

    def is_run_stalled(self, key: str) -> bool:
        """A run whose own step interval is unknown is held to that of the others."""
        detector = self._run_stalls[key]
        limit_seconds = (detector if detector.has_enough_gaps else self.stall).limit_seconds
        return detector.idle_seconds > limit_seconds

    def record_poll(
        self, step_counts: Mapping[str, int] | None, now: float, elapsed_seconds: float
    ) -> bool:
        """Take the result of a poll, or None if it gave none. Returns whether a run has grown."""
        if step_counts is not None and not self.has_observation:
            self._record_first_observation(step_counts)
        previous_counts = self.step_counts
        if step_counts is not None:
            self.step_counts = dict(step_counts)
        has_new_steps = False
        for key, step_count in self.step_counts.items():
            has_run_advanced = step_count > previous_counts.get(key, 0)
            if key not in self._run_stalls:
                self._run_stalls[key] = StallDetector(self._stall_seconds)
            self._run_stalls[key].record_poll(elapsed_seconds, has_run_advanced)
            has_new_steps |= has_run_advanced
        self.stall.record_poll(elapsed_seconds, has_new_steps)

        self.shortest_run_idle_seconds += elapsed_seconds
        min_step_count = min(self.step_counts.values(), default=0)
        if min_step_count > min(previous_counts.values(), default=0):
            self.shortest_run_idle_seconds = 0.0
            self._rate_meter.record_steps(now, min_step_count)
        return has_new_steps

    def reset_run(self, key: str) -> None:
        """A new run has replaced ``key``. All of its steps are growth, at a new rate."""
        self._initial_steps[key] = 0
        if key in self.step_counts:
            self.step_counts[key] = 0
        self._run_stalls[key] = StallDetector(self._stall_seconds)
        self.stall = StallDetector(self._stall_seconds)
        self._rate_meter.clear_observations()

    def _record_first_observation(self, step_counts: Mapping[str, int]) -> None:
        self.has_observation = True
        if self._is_new:
            return
        self.step_counts = dict(step_counts)
        for key, step_count in step_counts.items():
            initial_count = self._initial_steps.setdefault(key, step_count)
            if initial_count > step_count:  # it was reset while nothing watched it
                self._initial_steps[key] = 0
