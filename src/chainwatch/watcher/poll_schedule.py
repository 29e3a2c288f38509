"""When one fit is next polled, and when it is worth a report that no criterion asks for.

The timer is the guarantee, as another node's writes cause no event. An event only brings a poll
forward.
"""

import math

from chainwatch.common.token_bucket import TokenBucket
from chainwatch.watcher.fit_tracker import FitTracker

# The timer. A poll takes about 40 us if the file is unchanged, and 1 ms if it has grown.
_MIN_IDLE_INTERVAL_SECONDS = 0.5
_IDLE_SECONDS_PER_FIT = 0.01
_IDLE_BACKOFF_FRACTION = 0.1  # of the time without new steps
_MAX_BACKOFF_SECONDS = 10.0
_MIN_GROWING_INTERVAL_SECONDS = 2.0
_GROWING_SECONDS_PER_FIT = 0.05
_MAX_INTERVAL_SECONDS = 60.0
_MIN_FORECAST_SECONDS = 0.1
# Polls are aligned to a grid, so that the loop wakes for many fits at once.
_GRID_SECONDS_PER_FIT = 0.002
_MAX_GRID_FRACTION = 0.2  # of the interval

# Events. A write is a burst of them, and a fast writer's never end.
_QUIET_SECONDS = 0.5  # without an event, after which the next begins a burst
_BURST_SECONDS = 0.15  # in which the file is polled until the write shows
_BURST_INTERVAL_SECONDS = 0.005

# The fraction of a core that one fit's optional reports may take.
_EVENT_REPORT_FRACTION = 0.1
_TIMER_REPORT_FRACTION = 0.004
_MIN_TIMER_REPORT_SECONDS = 0.9


class PollSchedule:
    """Work that is only optional is done while ``cpu_budget``, which all fits share, lasts."""

    def __init__(self, cpu_budget: TokenBucket, now: float) -> None:
        self._cpu_budget = cpu_budget
        self._timer_time = now
        self._timer_interval = 0.0
        self._poll_time = now
        self._event_poll_time = math.inf
        self._last_event_time = -math.inf
        self._burst_end_time = -math.inf
        self._is_event_urgent = False
        self._report_time = -math.inf
        self._report_seconds = 0.0

    @property
    def next_poll_time(self) -> float:
        return min(self._timer_time, self._event_poll_time)

    def record_event(self, now: float, is_urgent: bool) -> None:
        """Poll at the start and after the end of a series of events.

        An urgent event is one on a fit that was not growing. It is exempt from the CPU budget.
        """
        if now - self._last_event_time > _QUIET_SECONDS:
            self._burst_end_time = now + _BURST_SECONDS
            self._is_event_urgent = is_urgent
        self._last_event_time = now
        if now < self._burst_end_time:
            self._event_poll_time = min(self._event_poll_time, now + _BURST_INTERVAL_SECONDS)
        else:
            self._event_poll_time = now + _QUIET_SECONDS

    def bring_forward(self, poll_time: float) -> None:
        self._timer_time = min(self._timer_time, poll_time)

    def claim_poll(self, now: float) -> bool:
        """Return whether to poll now. An event that the budget does not cover is dropped."""
        if now >= self._event_poll_time and not self._can_afford_event:
            self._event_poll_time = math.inf
        return now >= self.next_poll_time

    def measure_elapsed_seconds(self, now: float) -> float:
        """Return the time since the last poll, less any for which the job was suspended."""
        return min(now - self._poll_time, 2 * max(self._timer_interval, _MIN_IDLE_INTERVAL_SECONDS))

    def is_report_affordable(self, now: float) -> bool:
        seconds_since_report = now - self._report_time
        if now >= self._event_poll_time or now < self._burst_end_time:
            min_seconds = self._report_seconds / _EVENT_REPORT_FRACTION
            return seconds_since_report >= min_seconds and self._can_afford_event
        min_seconds = max(self._report_seconds / _TIMER_REPORT_FRACTION, _MIN_TIMER_REPORT_SECONDS)
        return seconds_since_report >= min_seconds and self._cpu_budget.has_tokens

    def record_report(self, now: float, work_seconds: float) -> None:
        self._report_time = now
        self._report_seconds = work_seconds

    def record_poll(
        self, now: float, tracker: FitTracker, fit_count: int, has_new_steps: bool
    ) -> None:
        """Set the timer for the next poll."""
        self._poll_time = now
        self._timer_interval = _choose_timer_interval(tracker, fit_count)
        grid_seconds = min(
            _GRID_SECONDS_PER_FIT * fit_count, _MAX_GRID_FRACTION * self._timer_interval
        )
        self._timer_time = round((now + self._timer_interval) / grid_seconds) * grid_seconds
        if now >= self._event_poll_time:
            # The first event of a write comes long before its end, and its last may be lost.
            is_write_pending = now < self._burst_end_time and not has_new_steps
            self._event_poll_time = now + _BURST_INTERVAL_SECONDS if is_write_pending else math.inf

    @property
    def _can_afford_event(self) -> bool:
        return self._is_event_urgent or self._cpu_budget.has_tokens


def compute_idle_backoff(idle_seconds: float) -> float:
    """Return the timer interval that suffices after ``idle_seconds`` without new steps."""
    return min(_IDLE_BACKOFF_FRACTION * idle_seconds, _MAX_BACKOFF_SECONDS)


def _choose_timer_interval(tracker: FitTracker, fit_count: int) -> float:
    growth = tracker.growth
    if tracker.is_error_permanent:  # each attempt may read much of the file
        return min(
            max(_MAX_BACKOFF_SECONDS, _GROWING_SECONDS_PER_FIT * fit_count), _MAX_INTERVAL_SECONDS
        )
    step_rate = growth.steps_per_second
    if step_rate is None or growth.stall.is_idle:
        backoff = compute_idle_backoff(growth.stall.idle_seconds)
        interval = max(_MIN_IDLE_INTERVAL_SECONDS, _IDLE_SECONDS_PER_FIT * fit_count, backoff)
        return min(interval, _MAX_INTERVAL_SECONDS)
    # Be there when the run reaches its next check, as a callback would. Back off if it is overdue.
    forecast_seconds = max(
        (tracker.next_check_step - tracker.consumed_step_count) / step_rate,
        growth.shortest_run_idle_seconds / 4,
        _MIN_FORECAST_SECONDS,
    )
    interval = max(_MIN_GROWING_INTERVAL_SECONDS, _GROWING_SECONDS_PER_FIT * fit_count)
    return min(interval, forecast_seconds, _MAX_INTERVAL_SECONDS)
