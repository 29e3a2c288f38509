"""The checks that a fit must pass, in addition to its criteria, to have converged.

Each compares a statistic with a limit, and gives a `Doubt` if it fails. ``docs/verdict.md`` lists
them all in one table.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from chainwatch.convergence.comparisons import (
    compare_halves,
    compare_recent_walkers,
    compare_runs,
    compare_walkers,
)
from chainwatch.convergence.criteria import Criteria
from chainwatch.convergence.fit import Fit
from chainwatch.convergence.records import Doubt
from chainwatch.convergence.rejections import measure_rejection_streaks
from chainwatch.convergence.run import MIN_RELIABLE_TAU_COUNT, MIN_WINDOW_STEP_COUNT, Run
from chainwatch.convergence.tails import TAIL_NAMES
from chainwatch.convergence.window import Window
from chainwatch.stats.arrays import Floats, Reals
from chainwatch.stats.moments import Moments
from chainwatch.stats.units import compute_critical_value

# Times `Criteria.taus`, for a run with a slow tail: tau misses rare, long visits to a tail.
TAIL_LENGTH_FACTOR = 4
# The limit from that length on. Above it, DEMove on the Rosenbrock function stops too early.
MAX_TAIL_SLOWDOWN = 3.4
_MAX_EARLY_TAIL_SLOWDOWN = 3.0  # the limit until then, which few good runs exceed near their end
_MAX_EARLY_FUNNEL_RATIO = 25.0  # of spreads: Neal's funnel has about 65, and a mild one 6
_STREAK_FACTOR = 2  # tails and funnels hold a walker for longer than its acceptance implies
_SCATTER_ERROR_FACTOR = 1.2  # tau from a window of 50 tau is about this much too low
_MIN_SCATTER_LIMIT = 0.15  # in sigmas: a smaller scatter cannot make the results wrong
_MAX_EXCURSION_RATIO = 3  # over the furthest excursion of the other walkers
_EXCURSION_IGNORED_DIVISOR = 20  # of those, the furthest one in so many is ignored
_MIN_EXCURSION_WALKER_COUNT = 4  # so that other walkers remain as the reference
_EXCURSION_SAMPLE_DRAW_COUNT = 16  # of each walker
_WARMED_UP_LIMIT_FACTOR = 2  # such chains must also pass Stan's rank statistics

# `Doubt.kind` for the groups of checks in which it differs from `Doubt.check`.
_DOUBT_KINDS = {"moving": "mixing", "alike": "mixing", "steady": "stability", "runs": "agreement"}


class Check(Enum):
    """Each check's group, which becomes `Doubt.check`, and the template of its message."""

    FINITE = "finite", "{unit} has NaN or inf in {column}"
    REJECTIONS = "moving", "{unit} has not moved for {value:.0f} steps, limit {limit:.0f}"
    WALKER_MEAN = "alike", "the mean of {column} in {unit} differs by {sigmas}"
    WALKER_SPREAD = "alike", "the spread of {column} in {unit} differs by {sigmas}"
    RECENT_WALKER_MEAN = "alike", "the recent mean of {column} in {unit} differs by {sigmas}"
    RECENT_WALKER_SPREAD = "alike", "the recent spread of {column} in {unit} differs by {sigmas}"
    WALKER_SCATTER = "alike", "the walkers' means of {column} scatter by {sigmas}"
    EXCURSION = "alike", "the last draws of {column} in {unit} deviate by {sigmas}"
    HALF_MEAN = "steady", "the mean of {column} has changed by {sigmas}"
    HALF_SPREAD = "steady", "the spread of {column} has changed by {sigmas}"
    TRANSIENT = "steady", "the transient ends at step {value:.0f}, after a burn-in of {limit:.0f}"
    RESTART = "steady", "{column} has a discontinuity after burn-in"
    RUN_MEAN = "runs", "the mean of {column} in {unit} differs by {sigmas}"
    RUN_SPREAD = "runs", "the spread of {column} in {unit} differs by {sigmas}"
    TAIL = "tails", "acceptance is {value:.3g} times lower in the {unit} tail of {column}, {bound}"
    FUNNEL = "tails", "the spread of {unit} varies by a factor of {value:.3g}, {bound}"
    DIVERGENCES = "divergences", "divergent transitions exceed the criterion by {value:.0f}"

    def __init__(self, group: str, template: str) -> None:
        self.group = group
        self.template = template


class Measurement(NamedTuple):
    """The check fails if any element of ``statistic`` exceeds ``limit``."""

    check: Check
    statistic: Reals | float  # (rows, units), or (units,), or a scalar
    limit: Reals | float  # (rows, 1), or a scalar
    unit_names: Sequence[str] = ("",)


def check_run(run: Run) -> list[Doubt]:
    """Return the checks that one run fails."""
    walker_names = ["the chain"]
    if run.is_ensemble:
        walker_names = [f"walker {index}" for index in run.walker_indices]
    measurements = [Measurement(Check.FINITE, run.has_nonfinite_draws, 0, walker_names)]
    window = run.window
    if window and window.step_count >= MIN_WINDOW_STEP_COUNT:
        measurements.append(_measure_rejections(window, walker_names))
        if window.walker_count > 1:
            measurements += _measure_walker_agreement(window, walker_names)
        if window.walker_count >= _MIN_EXCURSION_WALKER_COUNT:
            measurements.append(_measure_excursions(window, walker_names))
        measurements += _measure_stationarity(window)
    return collect_doubts(measurements, run.column_names, run.is_warmed_up)


def check_fit(fit: Fit, criteria: Criteria) -> list[Doubt]:
    """Return the checks that the runs fail together."""
    excess_divergence_count = fit.divergence_count - criteria.divergences
    measurements = [Measurement(Check.DIVERGENCES, excess_divergence_count, 0)]
    if len(fit.windows) > 1:
        measurements += _measure_run_agreement(fit)
    is_warmed_up = fit.first_run.is_warmed_up
    if fit.windows and not is_warmed_up and fit.typical_tau_count >= MIN_RELIABLE_TAU_COUNT:
        measurements += _measure_tails(fit, criteria)
    shared_column_names = min((run.column_names for run in fit.runs), key=len)
    return collect_doubts(measurements, shared_column_names, is_warmed_up)


def collect_doubts(
    measurements: Iterable[Measurement], column_names: Sequence[str], is_warmed_up: bool
) -> list[Doubt]:
    """Return a doubt for each measurement that exceeds its limit."""
    doubts = []
    for measurement in measurements:
        if is_warmed_up:
            measurement = measurement._replace(limit=_WARMED_UP_LIMIT_FACTOR * measurement.limit)
        if np.count_nonzero(measurement.statistic > measurement.limit):
            doubts.append(_describe_failure(measurement, column_names))
    return doubts


def _describe_failure(measurement: Measurement, column_names: Sequence[str]) -> Doubt:
    """Describe the worst unit in the first row that fails."""
    values, limits = np.broadcast_arrays(np.atleast_2d(measurement.statistic), measurement.limit)
    row = int((values > limits).any(axis=1).argmax())
    unit = int(np.nanargmax(values[row]))
    value = float(values[row, unit])
    limit = float(limits[row, unit])
    check = measurement.check
    message = check.template.format(
        column=column_names[row] if row < len(column_names) else "a combination of parameters",
        unit=measurement.unit_names[unit],
        value=value,
        limit=limit,
        bound=f"limit {limit:.3g}",
        sigmas=f"{value:.3g} sigma, limit {limit:.3g}",
    )
    return Doubt(_DOUBT_KINDS.get(check.group, check.group), check.group, value, limit, message)


def _measure_rejections(window: Window, walker_names: Sequence[str]) -> Measurement:
    streaks = measure_rejection_streaks(window)
    typical_tau = window.step_count / window.typical_tau_count
    limit = max(_STREAK_FACTOR * streaks.expected_max_length, typical_tau)
    return Measurement(Check.REJECTIONS, streaks.lengths, limit, walker_names)


def _measure_walker_agreement(window: Window, names: Sequence[str]) -> Iterator[Measurement]:
    overall = compare_walkers(window)
    yield Measurement(Check.WALKER_MEAN, abs(overall.mean), overall.limit, names)
    yield Measurement(Check.WALKER_SPREAD, abs(overall.spread), overall.limit, names)
    recent = compare_recent_walkers(window)
    yield Measurement(Check.RECENT_WALKER_MEAN, abs(recent.mean), recent.limit, names)
    yield Measurement(Check.RECENT_WALKER_SPREAD, abs(recent.spread), recent.limit, names)

    # Many small differences together, as in an F test.
    degrees_of_freedom = window.walker_count - 1
    scatter = np.sqrt(Moments.from_draws(overall.mean).squares / degrees_of_freedom)
    chance_factor = compute_critical_value(len(scatter)) / math.sqrt(2 * degrees_of_freedom)
    limit = (_SCATTER_ERROR_FACTOR + chance_factor) * window.walker_scores.standard_error
    yield Measurement(Check.WALKER_SCATTER, scatter[:, None], np.maximum(limit, _MIN_SCATTER_LIMIT))


def _measure_excursions(window: Window, walker_names: Sequence[str]) -> Measurement:
    """Clipped scores would not show a walker that has only just left, however far it has gone."""
    scores = window.scores.values
    last_distances = np.abs(scores[..., -2:]).min(axis=2)
    # A few draws give a lower bound on the limit, which usually decides the check.
    limit = _compute_excursion_limit(scores[..., :_EXCURSION_SAMPLE_DRAW_COUNT])
    if (last_distances > limit).any():
        limit = _compute_excursion_limit(scores)
    return Measurement(Check.EXCURSION, last_distances, limit, walker_names)


def _compute_excursion_limit(scores: Floats) -> Floats:
    ignored_count = 1 + scores.shape[1] // _EXCURSION_IGNORED_DIVISOR
    max_distances: Floats = np.sort(np.abs(scores).max(axis=2))
    return _MAX_EXCURSION_RATIO * max_distances[:, -1 - ignored_count, None]


def _measure_stationarity(window: Window) -> Iterator[Measurement]:
    halves = compare_halves(window)
    yield Measurement(Check.HALF_MEAN, abs(halves.mean).max(axis=1)[:, None], halves.limit)
    yield Measurement(Check.HALF_SPREAD, abs(halves.spread).max(axis=1)[:, None], halves.limit)
    yield Measurement(Check.TRANSIENT, window.burn_in.transient_end, window.burn_in.step_count)
    yield Measurement(Check.RESTART, window.is_restart.sum(axis=1)[:, None], 0)


def _measure_run_agreement(fit: Fit) -> Iterator[Measurement]:
    comparison = compare_runs(fit)
    names = [f"{fit.run_noun} {number}" for number in fit.run_numbers]
    yield Measurement(Check.RUN_MEAN, abs(comparison.mean), comparison.limit, names)
    yield Measurement(Check.RUN_SPREAD, abs(comparison.spread), comparison.limit, names)


def _measure_tails(fit: Fit, criteria: Criteria) -> Iterator[Measurement]:
    is_extended = fit.tau_counts.min() >= TAIL_LENGTH_FACTOR * criteria.taus
    limit = MAX_TAIL_SLOWDOWN if is_extended else _MAX_EARLY_TAIL_SLOWDOWN
    yield Measurement(Check.TAIL, fit.tail_slowdown.T, limit, TAIL_NAMES)
    if is_extended:
        return
    ratios = {
        f"{fit.names[index]} along {fit.names[funnel.scale_index]}": ratio
        for funnel in fit.funnels
        for index, ratio in funnel.spread_ratios.items()
    }
    statistic = np.array(list(ratios.values()))
    yield Measurement(Check.FUNNEL, statistic, _MAX_EARLY_FUNNEL_RATIO, list(ratios))
