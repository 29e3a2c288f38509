"""A report as text: its log line, the parts of that line, and the table of parameters."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from chainwatch.common.durations import format_duration
from chainwatch.common.escaping import escape_control_characters, escape_to_ascii
from chainwatch.common.formatting import format_list, format_number, format_rounded

if TYPE_CHECKING:
    from chainwatch.convergence.report import Report

_MIN_STEPS_PER_SECOND = 0.5  # a lower speed is shown as the time per step
_MIN_ROUNDED_STEPS_PER_SECOND = 10  # a lower speed is shown with one decimal
_INTERVAL_RESOLUTION = 20  # values are rounded to about this many parts of the 68% interval


def format_log_line(report: Report) -> str:
    """Return ``step N | state | ...`` as one line of ASCII."""
    runs = report.runs or (report,)
    position = f"step {_format_range([run.steps for run in runs])}"
    if len(runs) > 1:
        position += f" of {len(runs)} runs"
    parts = [position, format_status(report)]
    if report.requirements:
        parts += _format_requirements(report)
        parts.append(f"burn-in {_format_range([run.burn_in for run in runs])}")
    if outlook := format_outlook(report):
        parts.append(outlook)
    if report.problems:
        kinds = dict.fromkeys(problem.kind for problem in report.problems)
        parts.append(f"problems: {', '.join(kinds)}")
    parts += format_remarks(report)
    return escape_to_ascii(" | ".join(parts))


def format_status(report: Report) -> str:
    if report.converged:
        return "converged"
    return f"not converged ({report.stop_reason})" if report.stop_reason else "not converged"


def format_forecast(report: Report) -> str:
    if not report.steps_left:
        return ""
    qualifier = "at least" if report.steps_left_is_lower_bound else "about"
    return f"{qualifier} {report.steps_left} steps"


def format_outlook(report: Report) -> str:
    parts = [
        _format_idle_time(report),
        _format_speed(report.steps_per_second),
        report.delay,
        _format_remaining_work(report),
    ]
    return ", ".join(filter(None, parts))


def format_remarks(report: Report) -> list[str]:
    exclusions: dict[str, Sequence[object]] = {
        "fixed": report.fixed,
        "skipped walkers": report.skipped_walkers,
        "skipped parameters": report.skipped_params,
        "stored options": report.stored_choices,
    }
    remarks = [f"{label}: {format_list(items)}" for label, items in exclusions.items() if items]
    if report.failed_calls:
        remarks.append(f"failed model calls outside the posterior: {report.failed_calls}")
    return remarks


def build_parameter_table(report: Report) -> list[list[str]]:
    rows = [["parameter", "R-hat", "tau", "ESS", "median", "68% interval"]]
    for index, name in enumerate(report.names):
        resolution = (report.high[index] - report.low[index]) / _INTERVAL_RESOLUTION
        low = format_rounded(report.low[index], resolution)
        high = format_rounded(report.high[index], resolution)
        rows.append(
            [
                escape_control_characters(name),
                format_number(report.rhat[index], 4),
                format_number(report.tau[index], 1),
                format_number(report.ess[index]),
                format_rounded(report.median[index], resolution),
                "fixed" if name in report.fixed else f"{low} to {high}",
            ]
        )
    return rows


def _format_range(values: Sequence[int]) -> str:
    low = min(values)
    high = max(values)
    return str(low) if low == high else f"{low} to {high}"


def _format_requirements(report: Report) -> Iterator[str]:
    free_indices = report.free_indices
    if not free_indices:
        return
    for requirement in report.requirements:
        if requirement.name == "taus":
            yield _format_largest_tau(report, free_indices)
        if requirement.label:
            yield str(requirement)


def _format_largest_tau(report: Report, free_indices: list[int]) -> str:
    index = free_indices[report.tau[free_indices].argmax()]
    if math.isnan(report.tau[index]):  # then it is unknown which parameter is the slowest
        return "tau undefined"
    return f"tau {format_number(report.tau[index], 1)} ({report.names[index]})"


def _format_idle_time(report: Report) -> str:
    if report.idle_since is None:
        return ""
    text = f"no new steps for {format_duration(max(0, time.time() - report.idle_since))}"
    return f"{text} in {format_list(report.idle_runs)}" if len(report.runs) > 1 else text


def _format_speed(steps_per_second: float | None) -> str:
    if not steps_per_second:
        return ""
    if steps_per_second < _MIN_STEPS_PER_SECOND:
        return f"{format_duration(1 / steps_per_second)}/step"
    decimal_count = 1 if steps_per_second < _MIN_ROUNDED_STEPS_PER_SECOND else 0
    return f"{format_number(steps_per_second, decimal_count)} steps/s"


def _format_remaining_work(report: Report) -> str:
    forecast = format_forecast(report)
    if forecast and report.idle_runs:
        return f"needs {forecast} more"
    if forecast and report.seconds_left is not None:
        return f"{forecast} ({format_duration(report.seconds_left)}) left"
    if forecast:
        return f"{forecast} left"
    if report.converged:
        return ""
    first_doubts = {doubt.kind: str(doubt) for doubt in reversed(report.doubts)}
    return "waiting for " + ", ".join(first_doubts.get(name, name) for name in report.waiting_for)
