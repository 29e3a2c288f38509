"""Parameters that never become stationary: drifts and random walks."""

import numpy as np

from chainwatch.convergence.comparisons import compare_halves
from chainwatch.convergence.diagnosis.findings import create_problem, format_columns
from chainwatch.convergence.records import Problem
from chainwatch.convergence.run import MIN_RELIABLE_TAU_COUNT, MIN_STATIONARY_TAU_COUNT, Run
from chainwatch.convergence.trends import compute_quarter_means, is_log_prob_increasing
from chainwatch.convergence.window import Window
from chainwatch.stats.arrays import Floats
from chainwatch.stats.moments import Moments

_TREND_LIMIT_FACTOR = 1.5  # times the limit of the consistency check; no good run has reached it
_MIN_WALKER_COUNT = 8  # for the variance of the walkers' means
# A walker's variance over that of the walkers' means, which is about the window's length in tau.
_MIN_MIXING_RATIO = 25
# At eight times the lag, a random walk has eight times the squared distance, and at least 6.5 in
# a sample of eight walkers. After the steps below, the stretch move on a dark-energy fit has 5.0.
_LAG_RATIO = 8
_MAX_DISTANCE_RATIO = 5.7
_MIN_RANDOM_WALK_STEP_COUNT = 1500
_MIN_RANDOM_WALK_STEPS_PER_PARAMETER = 200
_IGNORED_DIVISOR = 8  # the first eighth of the run may hold the transient
_SHORT_LAG_DIVISOR = 32  # of the remaining draws, so that the long lag is a quarter of them


def find_drift(run: Run, window: Window) -> Problem | None:
    """Find a trend that continues in the window's last quarter, where a transient has ended."""
    if not (window.typical_tau_count > MIN_STATIONARY_TAU_COUNT or _has_collective_drift(window)):
        return None
    scores = window.walker_scores.clipped[:-1]
    limits = _TREND_LIMIT_FACTOR * compare_halves(window).limit[:, 0]
    for statistic_name, values in (("spread", np.abs(scores)), ("mean", scores)):
        quarter_means = compute_quarter_means(values)
        early_change, late_change = (quarter_means[:, 2:] - quarter_means[:, :2]).T
        changes = np.minimum(abs(early_change), abs(late_change))
        is_drifting = (early_change * late_change > 0) & (changes > limits)
        if is_drifting.any():
            worst = np.where(is_drifting, changes, 0).argmax()
            message = (
                f"The {statistic_name} of {format_columns(run, is_drifting)} keeps changing, by "
                f"{changes[worst]:.3g} sigma in half of the window (limit {limits[worst]:.3g}). "
                "Check that the prior is proper and bounded, and that log_prob does not change "
                "with time."
            )
            return create_problem(run, "drifting", message, column_mask=is_drifting)
    return None


def find_random_walks(run: Run, window: Window) -> Problem | None:
    """Find them by the variogram, which is the mean squared distance at a given lag."""
    min_step_count = max(
        _MIN_RANDOM_WALK_STEP_COUNT, _MIN_RANDOM_WALK_STEPS_PER_PARAMETER * run.sampled_count
    )
    is_slow = window.tau_counts[: len(run.names)] < MIN_RELIABLE_TAU_COUNT
    if run.step_count < min_step_count or not is_slow.any():
        return None
    draws = run.snapshot.draws[: len(run.names)]
    draws = draws[..., draws.shape[-1] // _IGNORED_DIVISOR :]
    lag = max(1, draws.shape[-1] // _SHORT_LAG_DIVISOR)
    ratios = _compute_variogram(draws, _LAG_RATIO * lag) / _compute_variogram(draws, lag)
    is_random_walk = is_slow & (ratios > _MAX_DISTANCE_RATIO)
    if not is_random_walk.any():
        return None
    alternative = ", or try other moves" if run.is_ensemble else ""
    message = (
        f"The autocorrelation time of {format_columns(run, is_random_walk)} keeps growing with the "
        f"run, as in a random walk: {_LAG_RATIO} times the lag gives "
        f"{ratios[is_random_walk].max():.3g} times the squared distance (limit "
        f"{_MAX_DISTANCE_RATIO}). Check that the prior bounds it, or reparameterise "
        f"it{alternative}."
    )
    return create_problem(run, "drifting", message, column_mask=is_random_walk)


def _has_collective_drift(window: Window) -> bool:
    """Return whether the walkers mix well relative to each other, at a log_prob that is not rising.

    A drift in every parameter lengthens every tau, so the window never becomes long in tau.
    """
    if window.walker_count < _MIN_WALKER_COUNT or is_log_prob_increasing(window):
        return False
    scores = window.scores.values
    relative = Moments.from_draws(scores - scores.mean(axis=1, keepdims=True))
    ratios = np.sort(relative.variance.mean(axis=1) / relative.mean.var(axis=1))
    median_index = (np.count_nonzero(np.isfinite(ratios)) - 1) // 2
    return bool(ratios[median_index] > _MIN_MIXING_RATIO)


def _compute_variogram(draws: Floats, lag: int) -> Floats:
    squared_distances: Floats = np.mean((draws[..., lag:] - draws[..., :-lag]) ** 2, axis=(1, 2))
    return squared_distances
