"""The forecast of the steps until a fit converges."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from chainwatch.convergence.fit import Fit
from chainwatch.convergence.records import Requirement
from chainwatch.convergence.trends import is_log_prob_increasing

_MIN_STABLE_TAU_COUNT = 18  # in a shorter window, the estimate of tau is still growing
_MAX_STEP_COUNT = 1e18  # fits a 64-bit integer


class Forecast(NamedTuple):
    """`Report.steps_left`, `Report.steps_left_is_lower_bound` and `Report.delay`."""

    steps_left: int | None = None
    is_lower_bound: bool = False
    delay: str | None = None


def compute_forecast(fit: Fit, requirements: Sequence[Requirement]) -> Forecast:
    """Forecast an unconverged fit that has no blocking problem."""
    forecast = _forecast_requirements(fit, requirements)
    for run in fit.runs:
        if run.hold:
            hold_step_count = run.hold.until_step - run.step_count + 1
            if hold_step_count >= (forecast.steps_left or 0):
                forecast = Forecast(hold_step_count, is_lower_bound=True, delay=run.hold.reason)
    return forecast


def _forecast_requirements(fit: Fit, requirements: Sequence[Requirement]) -> Forecast:
    step_counts = [item.steps_needed for item in requirements if not item.met]
    steps_needed = max((count for count in step_counts if not math.isnan(count)), default=math.nan)
    if not math.isfinite(steps_needed):
        return Forecast()
    steps_left = max(1, math.ceil(min(steps_needed, _MAX_STEP_COUNT)))

    is_tau_stable = fit.tau_counts.min() >= _MIN_STABLE_TAU_COUNT
    burn_ins = (window.burn_in for window in fit.windows)
    if is_tau_stable and all(item.transient_end <= item.step_count for item in burn_ins):
        return Forecast(steps_left)
    if any(is_log_prob_increasing(window) for window in fit.windows):
        return Forecast(steps_left, is_lower_bound=True, delay="log_prob still increasing")
    delay = None if is_tau_stable else "tau still growing"
    return Forecast(steps_left, is_lower_bound=True, delay=delay)
