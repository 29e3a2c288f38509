"""Decide when a run that gains no steps is idle, and when it has stalled."""

from collections import deque

from chainwatch.monitor.check import DEFAULT_STALL_SECONDS, MIN_IDLE_SECONDS

_STALL_GAP_FACTOR = 10  # times the longest recent gap between steps
_IDLE_GAP_FACTOR = 3
_MIN_GAP_SECONDS = 1.0
_MIN_GAP_COUNT = 3  # from which the step interval counts as known
_MAX_GAP_COUNT = 200


class StallDetector:
    """Compares the time without new steps with the run's step intervals, or ``fixed_limit``."""

    def __init__(self, fixed_limit: float | None) -> None:
        self.idle_seconds = 0.0
        self._fixed_limit = fixed_limit
        self._gaps: deque[float] = deque(maxlen=_MAX_GAP_COUNT)
        self._longest_gap = 0.0
        self._has_seen_steps = False

    @property
    def has_enough_gaps(self) -> bool:
        return len(self._gaps) >= _MIN_GAP_COUNT

    @property
    def limit_seconds(self) -> float:
        if self._fixed_limit is not None:
            return self._fixed_limit
        min_limit = MIN_IDLE_SECONDS if self.has_enough_gaps else DEFAULT_STALL_SECONDS
        return max(min_limit, _STALL_GAP_FACTOR * self._longest_gap)

    @property
    def is_idle(self) -> bool:
        """Whether a step is overdue. This only affects what is shown and when it is evaluated."""
        return self.idle_seconds > _IDLE_GAP_FACTOR * max(_MIN_GAP_SECONDS, self._longest_gap)

    @property
    def is_stalled(self) -> bool:
        return self.idle_seconds > self.limit_seconds

    def record_poll(self, elapsed_seconds: float, has_new_steps: bool) -> None:
        self.idle_seconds += elapsed_seconds
        if not has_new_steps:
            return
        # The first gap began when the watcher did, not when a step did.
        if self._has_seen_steps:
            self._gaps.append(self.idle_seconds)
            self._longest_gap = max(self._gaps)
        self._has_seen_steps = True
        self.idle_seconds = 0.0
