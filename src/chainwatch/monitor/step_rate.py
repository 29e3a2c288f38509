"""The recent speed of a run."""

from collections import deque

_OBSERVATION_COUNT = 20


class StepRateMeter:
    """Estimates steps per second from the last few observations of the step count."""

    def __init__(self) -> None:
        self._observations: deque[tuple[float, int]] = deque(maxlen=_OBSERVATION_COUNT)

    @property
    def steps_per_second(self) -> float | None:
        """None until two observations differ."""
        if not self._observations:
            return None
        first_time, first_step_count = self._observations[0]
        last_time, last_step_count = self._observations[-1]
        if last_time <= first_time or last_step_count <= first_step_count:
            return None
        return (last_step_count - first_step_count) / (last_time - first_time)

    def record_steps(self, time: float, step_count: int) -> None:
        self._observations.append((time, step_count))

    def clear_observations(self) -> None:
        self._observations.clear()
