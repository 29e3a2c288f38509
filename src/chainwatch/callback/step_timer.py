"""Predict whether one more step fits before a deadline."""

_DURATION_MARGIN = 1.25  # the next step may take this multiple of the slowest recent one
_DECAY_PER_STEP = 0.99  # so that one slow step is forgotten within a few hundred


class StepTimer:
    """Tracks the duration of the slowest recent step. Times are monotonic seconds."""

    def __init__(self) -> None:
        self._step_start_time = 0.0
        self._slowest_step_seconds = 0.0

    def start_step(self, now: float) -> None:
        self._step_start_time = now

    def record_step(self, now: float) -> float:
        """End a step and start the next. Returns the time by which that should have ended."""
        step_seconds = now - self._step_start_time
        self._slowest_step_seconds = max(step_seconds, _DECAY_PER_STEP * self._slowest_step_seconds)
        self._step_start_time = now
        return now + _DURATION_MARGIN * self._slowest_step_seconds
