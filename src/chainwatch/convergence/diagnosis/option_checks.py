"""Check the user's ``skip_walkers`` and ``periodic``. A problem here fails the verdict."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from chainwatch.convergence.diagnosis.findings import STEER_OPTION
from chainwatch.convergence.diagnosis.modes import estimate_skipped_modes, format_better_mode_advice
from chainwatch.convergence.diagnosis.root_causes import create_unbounded_problem
from chainwatch.convergence.fit import Fit
from chainwatch.convergence.records import Problem
from chainwatch.convergence.run import MIN_RELIABLE_TAU_COUNT, Run
from chainwatch.stats.angles import MAX_TURN_COUNT
from chainwatch.stats.arrays import Floats
from chainwatch.stats.intervals import find_piled_bound


class _Period(NamedTuple):
    """A common period, and its spelling after a name in ``--periodic`` and in Python."""

    value: float
    flag_suffix: str
    expression: str


_COMMON_PERIODS = (
    _Period(2 * np.pi, "", "2 * np.pi"),
    _Period(360.0, "=360", "360"),
    _Period(np.pi, "=3.14159265359", "3.14159265359"),
    _Period(180.0, "=180", "180"),
    _Period(1.0, "=1", "1"),
)
_PERIOD_VALUES = np.array([period.value for period in _COMMON_PERIODS])
_END_TOLERANCE = 0.01  # in periods: a hundred draws on each side of a branch cut come this close
_MIN_EMPTY_ARC = 0.25  # in periods; a U-shaped fraction or probability has no such gap
# In periods. Outliers at both bounds leave a gap on each side of the other walkers.
_MAX_SECOND_ARC = _MIN_EMPTY_ARC / 4
# Steps of 0.2%, as so many draws across the cut double the variance of an angle of 0 +/- 0.3.
_QUANTILE_LEVELS = np.linspace(0, 1, 501)
_MAX_DISCRETE_VALUE_COUNT = 50  # among those quantiles


def check_options(fit: Fit) -> list[Problem]:
    """Return the problems that other options would remove."""
    if not fit.windows:
        return []
    problems = [problem for run in fit.runs for problem in _check_skipped_walkers(run)]
    return [*problems, *_find_undeclared_angles(fit), *_check_declared_angles(fit)]


def _check_skipped_walkers(run: Run) -> Iterator[Problem]:
    modes = estimate_skipped_modes(run)
    if modes.is_better.any():
        best = int(np.where(modes.is_better, modes.log_prob_differences, -np.inf).argmax())
        subject = f"The skipped walker {run.skipped_walkers[best]}"
        message = format_better_mode_advice(subject, modes.log_prob_differences[best])
        yield Problem("separate-modes", message)


def _find_undeclared_angles(fit: Fit) -> Iterator[Problem]:
    """Find ranges of one common period, with draws at both ends and a wide gap between them."""
    sorted_draws = [window.scores.sorted_draws[: len(fit.names)] for window in fit.windows]
    lows = np.minimum.reduce([draws[:, 0] for draws in sorted_draws])
    highs = np.maximum.reduce([draws[:, -1] for draws in sorted_draws])
    turn_counts = (highs - lows)[:, None] / _PERIOD_VALUES
    spans_period = (turn_counts <= 1) & (turn_counts > 1 - _END_TOLERANCE)
    for column, period_index in zip(*spans_period.nonzero(), strict=True):
        name = fit.names[column]
        period = _COMMON_PERIODS[period_index]
        if name in fit.first_run.periods or not _is_conventional_bound(lows[column], period.value):
            continue
        if _has_empty_arc(np.concatenate([draws[column] for draws in sorted_draws]), period.value):
            message = (
                f"{name} has draws at both ends of its range, {lows[column]:.4g} and "
                f"{highs[column]:.4g}, like an angle across its branch cut. If it is one, pass "
                f"--periodic {shlex.quote(name)}{period.flag_suffix} "
                f"(periodic={{{name!r}: {period.expression}}})."
            )
            yield Problem("wrapped-angle", message, parameters=(int(column),))


def _check_declared_angles(fit: Fit) -> Iterator[Problem]:
    """Find angles that have lost their precision, or whose draws stop at the branch cut."""
    for name, period in fit.first_run.periods.items():
        column = fit.names.index(name)
        draws = np.sort(np.hstack([window.scores.sorted_draws[column] for window in fit.windows]))
        turn_count = (draws[-1] - draws[0]) / period
        if turn_count > MAX_TURN_COUNT:
            column_mask = np.arange(len(fit.names)) == column
            yield create_unbounded_problem(fit.first_run, column_mask, draws[-1] - draws[0])
        elif turn_count < 1 - _END_TOLERANCE and fit.typical_tau_count >= MIN_RELIABLE_TAU_COUNT:
            side = find_piled_bound(draws)
            bound = draws[-1] if side == "upper" else draws[0]
            if side in ("lower", "upper") and _is_conventional_bound(bound, period):
                message = _format_uncrossed_cut(name, bound, fit.is_ensemble)
                yield Problem("wrapped-angle", message, parameters=(column,))


def _format_uncrossed_cut(name: str, bound: float, is_ensemble: bool) -> str:
    noun = "walker" if is_ensemble else "chain"
    alternative = f", or use {STEER_OPTION}, whose moves cross it" if is_ensemble else ""
    return (
        f"The density of {name} peaks at the end of its range, {bound:.4g}, and no {noun} has "
        f"crossed that branch cut. Centre the range on the peak{alternative}."
    )


def _is_conventional_bound(value: float, period: float) -> bool:
    """An angle's range begins at zero or at minus half a period, and so ends at such a multiple."""
    turn_count = value / period
    return bool(abs(turn_count - np.round(2 * turn_count) / 2) < _END_TOLERANCE)


def _has_empty_arc(draws: Floats, period: float) -> bool:
    """Return whether the draws are continuous, apart from exactly one wide gap."""
    # An interpolated median would halve the gap between two sides with equally many draws.
    quantiles = np.quantile(draws, _QUANTILE_LEVELS, method="lower")
    second_arc, widest_arc = np.sort(np.diff(quantiles)[1:-1])[-2:] / period
    is_continuous = len(np.unique(quantiles)) > _MAX_DISCRETE_VALUE_COUNT
    return bool(is_continuous and widest_arc > _MIN_EMPTY_ARC and second_arc < _MAX_SECOND_ARC)
