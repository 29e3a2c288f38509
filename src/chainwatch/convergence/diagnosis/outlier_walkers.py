"""Find walkers that do not move, or that sample another region than the rest of the ensemble."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from chainwatch.convergence.comparisons import compare_walkers
from chainwatch.convergence.diagnosis.findings import (
    Finding,
    create_problem,
    format_columns,
    format_stuck_chain_advice,
    format_walkers,
)
from chainwatch.convergence.rejections import measure_rejection_streaks
from chainwatch.convergence.run import MIN_RELIABLE_TAU_COUNT, Run
from chainwatch.convergence.window import RECENT_FRACTION, Window
from chainwatch.stats.arrays import Bools, Floats, compute_lower_median
from chainwatch.stats.moments import Moments
from chainwatch.stats.units import UnitDifferences


class _ChanceLimit(NamedTuple):
    """The distance in sigmas at which a walker can stay by chance, which falls with the window."""

    constant: float
    coefficient: float

    def compute_limit(self, tau_counts: Floats | float) -> Floats | float:
        return self.constant + self.coefficient / tau_counts


_OFFSET_LIMIT = _ChanceLimit(1, 50)
# These two apply to `_compute_distances`, since a walker in a tail takes long steps.
_DISTANCE_LIMIT = _ChanceLimit(2, 60)
_RECENT_DISTANCE_LIMIT = _ChanceLimit(3, 60)
_PERSISTENT_TAU_COUNT = 300  # in a longer window, any offset that fails its check is permanent
_MODE_DIVISOR = 20  # up to one walker in so many is an outlier, and more are a mode

_STREAK_FACTOR = 10  # times the longest streak of rejections that is expected
_NEVER_MOVED_STREAK_FACTOR = 5  # the same, for a streak that spans the window
_MAX_STREAK_TAUS = 4

# A column is searched for a gap if the window is short in its tau, and long in the typical tau.
_MAX_GAP_TAU_COUNT = 30
_MIN_GAP_TAU_RATIO = 5
_MIN_GAP_TYPICAL_TAU_COUNT = 50
_GAP_LEVELS = np.linspace(0.02, 0.98, 49)
_MAX_GAP_FRACTION = 0.25  # of the range: no 2% of a Gaussian's central 96% covers 0.1 of it

# Ratios of a walker's sd and the median walker's, beyond so many standard errors.
_MAX_NARROW_RATIO = 3.3
_MAX_WIDE_RATIO = 300
_SPREAD_ERROR_COUNT = 8

_MIN_TRAPPED_WALKER_COUNT = 4  # of the ensemble, for a median
_MIN_RECENT_DRAW_COUNT = 8
_MIN_RECENT_TAU_COUNT = 8  # for a comparison of recent spreads
_MAX_RECENT_NARROW_RATIO = 100
_MIN_DISTINCT_FRACTION = 0.9  # of the walkers' values, below which a parameter is discrete


class _Symptom(NamedTuple):
    """Evidence against some walkers."""

    kind: Literal["stuck-walkers", "separate-modes"]
    predicate: str  # of a sentence whose subject is the walkers
    walker_mask: Bools
    column_mask: Bools


def find_outlier_walkers(run: Run, window: Window) -> Iterator[Finding]:
    """Report each walker once, for the first symptom that it shows."""
    is_walker_reported = ~window.is_walker_finite
    is_column_reported = np.zeros(len(window.draws), bool)
    for symptom in _find_symptoms(run, window):
        walker_mask = symptom.walker_mask & ~is_walker_reported
        has_reported_column = (is_column_reported & symptom.column_mask).any()
        if not walker_mask.any() or (symptom.kind == "separate-modes" and has_reported_column):
            continue
        message = f"{format_walkers(run, walker_mask).capitalize()} {symptom.predicate}."
        if not run.is_ensemble:
            message += f" {format_stuck_chain_advice(run)}"
        problem = create_problem(run, symptom.kind, message, walker_mask, symptom.column_mask)
        yield Finding(problem, needs_outlier_advice=run.is_ensemble)
        is_walker_reported |= symptom.walker_mask
        is_column_reported |= symptom.column_mask


def _find_symptoms(run: Run, window: Window) -> Iterator[_Symptom]:
    yield from _find_long_streaks(window)
    if window.walker_count == 1 or window.typical_tau_count <= MIN_RELIABLE_TAU_COUNT:
        return
    yield from _find_offsets(run, window)
    if window.typical_tau_count > _MIN_GAP_TYPICAL_TAU_COUNT:
        yield from _find_gaps(run, window)
    yield from _find_unusual_spreads(run, window)
    is_long = window.typical_tau_count > 2 * MIN_RELIABLE_TAU_COUNT
    if is_long and window.walker_count >= _MIN_TRAPPED_WALKER_COUNT:
        yield from _find_recently_trapped(run, window)


def _find_long_streaks(window: Window) -> Iterator[_Symptom]:
    streaks = measure_rejection_streaks(window)
    typical_tau = window.step_count / window.typical_tau_count
    limits = np.where(
        streaks.lengths < window.step_count,
        max(_STREAK_FACTOR * streaks.expected_max_length, _MAX_STREAK_TAUS * typical_tau),
        _NEVER_MOVED_STREAK_FACTOR * streaks.expected_max_length,
    )
    is_stuck = streaks.lengths > limits
    if is_stuck.any():
        predicate = (
            f"did not move for {streaks.lengths[is_stuck].min()} steps or more "
            f"(limit {limits[is_stuck].min():.0f})"
        )
        yield _Symptom("stuck-walkers", predicate, is_stuck, np.zeros(len(window.draws), bool))


def _find_offsets(run: Run, window: Window) -> Iterator[_Symptom]:
    """Find walkers whose mean fails its consistency check, by more than an excursion explains."""
    scores = window.walker_scores
    comparison = compare_walkers(window)
    offsets = np.where(window.is_walker_finite, np.abs(comparison.mean), 0)
    unclipped = Moments.from_varying_draws(
        np.concatenate([window.scores.values, scores.discriminant.scores[None]])
    )
    is_persistent = offsets > scores.selection_factor * _OFFSET_LIMIT.compute_limit(scores.ess)
    is_persistent |= scores.ess > _PERSISTENT_TAU_COUNT
    is_persistent |= _compute_distances(unclipped) > _DISTANCE_LIMIT.compute_limit(scores.ess)
    # In a shorter window, the end of a curved degeneracy resembles a mode along the discriminant.
    is_persistent[-1] &= scores.ess[-1] > MIN_RELIABLE_TAU_COUNT
    row_mask = ((offsets > comparison.limit) & is_persistent).any(axis=1)
    if not row_mask.any():
        return

    thresholds = np.maximum(comparison.limit, offsets.max(axis=1, keepdims=True) / 2)
    is_offset = (offsets > thresholds)[row_mask]
    walker_mask = is_offset.any(axis=0)
    if walker_mask.mean() > 1 / 2:  # two columns have their median walkers in different modes
        walker_mask = is_offset[0]
    column_mask = row_mask[:-1]
    location = format_columns(run, column_mask)
    if row_mask[-1] and not row_mask[: len(run.names)].any():
        column_mask = np.isin(range(len(column_mask)), scores.discriminant.leading_parameters)
        location = f"a combination of {format_columns(run, column_mask)}"
    max_offset = np.abs(
        UnitDifferences.from_moments(unclipped).mean[row_mask][:, walker_mask]
    ).max()
    evidence = (
        f"in {location}, up to {max_offset:.3g} sigma from the median walker "
        f"(limit {comparison.limit[row_mask].min():.3g})"
    )
    if walker_mask.sum() > max(1, window.walker_count // _MODE_DIVISOR):
        yield _Symptom(
            "separate-modes", f"sampled another mode {evidence}", walker_mask, column_mask
        )
    else:
        yield _Symptom("stuck-walkers", f"stayed offset {evidence}", walker_mask, column_mask)


def _find_gaps(run: Run, window: Window) -> Iterator[_Symptom]:
    """A few crossings between modes equalise the walkers' means, but leave a gap and a long tau."""
    max_tau_count = min(_MAX_GAP_TAU_COUNT, window.typical_tau_count / _MIN_GAP_TAU_RATIO)
    is_slow = (window.tau_counts < max_tau_count) & ~window.is_fixed
    for column in np.flatnonzero(is_slow[: len(run.names)]):
        quantiles = np.quantile(window.draws[column], _GAP_LEVELS, method="lower")
        index = np.diff(quantiles).argmax()
        low, high = quantiles[index : index + 2]
        is_interior = 0 < index < len(quantiles) - 2
        if is_interior and high - low > _MAX_GAP_FRACTION * np.ptp(quantiles):
            is_above = window.snapshot.last_draw[column] > (low + high) / 2
            minority_mask = is_above if is_above.mean() < 1 / 2 else ~is_above
            predicate = (
                f"sampled another mode in {run.names[column]}, across a gap from {low:.4g} to "
                f"{high:.4g}"
            )
            column_mask = np.arange(len(window.draws)) == column
            yield _Symptom("separate-modes", predicate, minority_mask, column_mask)


def _find_unusual_spreads(run: Run, window: Window) -> Iterator[_Symptom]:
    variances = window.walker_moments.variance
    median_variance = compute_lower_median(variances)[:, None]
    interval_width = (window.scores.high - window.scores.low)[:, None]
    # The draws of a rare event, or of a quantity that spans decades, have no typical spread.
    has_typical_spread = (interval_width > np.sqrt(median_variance)) & (median_variance > 0)
    sd_ratios = np.where(has_typical_spread, np.sqrt(variances / median_variance), 1)
    tolerance = np.exp(_SPREAD_ERROR_COUNT * window.walker_scores.standard_error[:-1])
    for adjective, ratios, limits in (
        ("smaller", 1 / sd_ratios, _MAX_NARROW_RATIO * tolerance),
        ("larger", sd_ratios, _MAX_WIDE_RATIO * tolerance),
    ):
        is_unusual = ratios > limits
        column_mask = is_unusual.any(axis=1)
        if column_mask.any():
            predicate = (
                f"had a {adjective} spread than the median walker in "
                f"{format_columns(run, column_mask)}, by a factor of up to "
                f"{ratios[is_unusual].max():.3g} (limit {limits[column_mask].min():.3g})"
            )
            yield _Symptom("stuck-walkers", predicate, is_unusual.any(axis=0), column_mask)


def _find_recently_trapped(run: Run, window: Window) -> Iterator[_Symptom]:
    """Find walkers that are distant, or almost constant, in the last part of the window."""
    scores = window.scores.values
    draw_count = max(_MIN_RECENT_DRAW_COUNT, int(RECENT_FRACTION * scores.shape[2]))
    recent = Moments.from_draws(scores[..., -draw_count:])
    tau_count = RECENT_FRACTION * window.tau_counts[~window.is_fixed].min(initial=np.inf)
    distance_limit = _RECENT_DISTANCE_LIMIT.compute_limit(tau_count)
    is_trapped = _compute_distances(recent) > distance_limit
    if tau_count > _MIN_RECENT_TAU_COUNT:
        distinct_fractions = np.mean(np.diff(np.sort(scores[..., -1])) != 0, axis=1, keepdims=True)
        median_variance = compute_lower_median(recent.variance)[:, None]
        is_narrow = median_variance > _MAX_RECENT_NARROW_RATIO**2 * recent.variance
        is_trapped |= is_narrow & (distinct_fractions > _MIN_DISTINCT_FRACTION)
    column_mask = is_trapped.any(axis=1)
    if column_mask.any():
        predicate = (
            f"became trapped in {format_columns(run, column_mask)}: in the last "
            f"{RECENT_FRACTION:.0%} of the window, over {distance_limit:.3g} sigma from the median "
            f"walker or with under 1/{_MAX_RECENT_NARROW_RATIO} of its spread"
        )
        yield _Symptom("stuck-walkers", predicate, is_trapped.any(axis=0), column_mask)


def _compute_distances(walkers: Moments) -> Floats:
    """Return each walker's distance from the median walker, in the larger of their two sds."""
    median_variance = compute_lower_median(walkers.variance)[:, None]
    distances = np.abs(walkers.mean - compute_lower_median(walkers.mean)[:, None])
    sd = np.sqrt(np.maximum(median_variance, walkers.variance))
    return np.where(median_variance > 0, distances / sd, 0)
