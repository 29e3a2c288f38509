"""The step at which a run is next evaluated."""

import math

from chainwatch.convergence.report import Report
from chainwatch.convergence.run import MIN_WINDOW_STEP_COUNT

# Fractions of the run's length, after which the next check comes:
_IDLE_FRACTION = 0.5  # without a forecast; all such checks cost a bounded part of the run
_DOUBT_FRACTION = 0.02  # a doubt passes soon, and the run should end when it does
_MIN_FRACTION = 0.01  # closer checks would cost more than the steps that they save
_NEAR_FRACTION = 0.1  # a forecast below this is followed exactly

_FORECAST_FRACTION = 0.6  # of a longer forecast, which may be too long
_MIN_STEP_COUNT = 5


def compute_next_check_step(report: Report) -> int:
    """No clock enters the result, so a seeded run stops on the same step on any machine."""
    # Checks thin out with the retained steps, however many were discarded before them.
    retained_step_count = abs(report.steps - max(report.burn_in, report.criteria.min_burn_in))
    length = min(report.steps, 2 * max(MIN_WINDOW_STEP_COUNT, retained_step_count))
    if report.converged or report.blocked or math.isnan(report.taus):
        interval = length * _IDLE_FRACTION
    elif report.steps_left is not None:
        is_near = report.steps_left <= _NEAR_FRACTION * length
        interval = min(report.steps_left * (1 if is_near else _FORECAST_FRACTION), 2 * length)
    elif report.taus > report.criteria.taus:
        interval = length * _DOUBT_FRACTION
    else:
        interval = length * _IDLE_FRACTION
    interval = max(_MIN_STEP_COUNT, _MIN_FRACTION * length, interval)
    return max(MIN_WINDOW_STEP_COUNT, report.steps + int(interval))
