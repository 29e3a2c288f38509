"""Find independent runs that clearly sample different distributions."""

import numpy as np

from chainwatch.common.formatting import format_list
from chainwatch.convergence.comparisons import compare_runs
from chainwatch.convergence.diagnosis.findings import create_problem, format_columns
from chainwatch.convergence.diagnosis.modes import (
    find_swapped_parameters,
    format_label_switching_advice,
)
from chainwatch.convergence.fit import Fit, HalfMoments
from chainwatch.convergence.records import Problem
from chainwatch.convergence.run import MIN_RELIABLE_TAU_COUNT, MIN_WINDOW_STEP_COUNT
from chainwatch.stats.arrays import Bools

_LIMIT_FACTOR = 2  # times the limit of the consistency check; no good run has reached it
_MIN_SEPARATION_SIGMAS = 4  # at which two Gaussians hardly overlap
# Between the halves of a run that counts as stationary:
_MAX_MEAN_CHANGE_FRACTION = 1 / 8  # of the separation of the runs
_MAX_SD_RATIO = 2


def find_run_disagreement(fit: Fit) -> Problem | None:
    """Return a problem that names the parameters, and the two groups of runs."""
    if len(fit.windows) < 2 or fit.min_window_step_count < MIN_WINDOW_STEP_COUNT // 2:
        return None
    comparison = compare_runs(fit)
    differences = np.maximum(abs(comparison.mean), abs(comparison.spread)).max(axis=1)
    limits = comparison.limit[:, 0]
    has_reliable_tau = fit.typical_tau_count > MIN_RELIABLE_TAU_COUNT
    row_mask = (differences > _LIMIT_FACTOR * limits) & has_reliable_tau
    row_mask[: len(fit.names)] |= _find_separated_parameters(fit.half_moments)
    if not row_mask.any():
        return None

    worst_row = np.where(row_mask, abs(comparison.mean).max(axis=1), -1).argmax()
    means = fit.run_scores.clipped[worst_row].mean(axis=1)
    is_above = means > (means.min() + means.max()) / 2
    is_opposed = is_above != is_above[0]
    numbers = np.array(fit.run_numbers)
    column_mask = row_mask[:-1]
    if not column_mask.any():
        column_mask = np.isin(range(len(fit.names)), fit.run_scores.discriminant.leading_parameters)
    evidence = ""
    if differences[worst_row] > limits[worst_row]:
        evidence = f", by {differences[worst_row]:.3g} sigma (limit {limits[worst_row]:.3g})"
    message = (
        f"The {fit.run_noun}s disagree on {format_columns(fit.first_run, column_mask)} "
        f"({fit.run_noun} {format_list(numbers[~is_opposed].tolist())} against "
        f"{format_list(numbers[is_opposed].tolist())}){evidence}. "
        f"{_describe_cause(fit, int(is_opposed.argmax()))}"
    )
    return create_problem(fit.first_run, "runs-disagree", message, column_mask=column_mask)


def _find_separated_parameters(halves: HalfMoments) -> Bools:
    """Short runs may be approaching one mode, unless they are far apart and stationary."""
    shape = (len(halves.means), -1, 2)
    means = halves.means.reshape(shape)
    sd = np.sqrt(halves.variances).reshape(shape)
    separation = np.ptp(means.mean(axis=2), axis=1)
    is_separated = separation > _MIN_SEPARATION_SIGMAS * sd.max(axis=(1, 2))
    has_stable_mean = np.ptp(means, axis=2).max(axis=1) <= _MAX_MEAN_CHANGE_FRACTION * separation
    has_stable_spreads = np.all(sd.max(axis=2) <= _MAX_SD_RATIO * sd.min(axis=2))
    return np.asarray(is_separated & has_stable_mean & has_stable_spreads)


def _describe_cause(fit: Fit, opposed_index: int) -> str:
    parameter_count = len(fit.names)
    first_draws = fit.windows[0].draws
    opposed_draws = fit.windows[opposed_index].draws
    swapped_indices = find_swapped_parameters(
        first_draws[:parameter_count].reshape(parameter_count, -1),
        opposed_draws[:parameter_count].reshape(parameter_count, -1),
    )
    if swapped_indices:
        return format_label_switching_advice(fit.first_run, swapped_indices)
    cause = "They are in different modes, or do not sample the same posterior."
    if all(run.snapshot.has_log_prob for run in fit.runs):
        cause += (
            f" Their mean log_prob is {first_draws[-1].mean():.6g} against "
            f"{opposed_draws[-1].mean():.6g}."
        )
    return cause
