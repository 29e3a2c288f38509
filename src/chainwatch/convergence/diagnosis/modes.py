"""Compare the modes that some walkers occupy with the main mode."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chainwatch.common.formatting import format_list
from chainwatch.convergence.diagnosis.findings import STEER_OPTION
from chainwatch.convergence.run import MIN_WINDOW_STEP_COUNT, Run
from chainwatch.stats.arrays import Bools, Floats

MAX_NEGLIGIBLE_WEIGHT = 0.005  # of a mode: a fifth of the probability beyond a 95% interval's end
_MIN_SEPARATION = 4  # in standard deviations of a chi-squared, which few draws of a mode exceed
# In log_prob: seven times the density, and ten times the noise in a walker's mean.
_MIN_LOG_PROB_IMPROVEMENT = 2.0
_MAX_OVERLAP_SIGMAS = 2  # two modes within this distance are at the same position
_MIN_DISTINCT_SIGMAS = 4  # two modes beyond this distance are not


class OutlierModes(NamedTuple):
    """The mode of each outlier walker, relative to the main mode. Each array is (outliers,)."""

    log_prob_differences: Floats
    log_weights: Floats  # an upper bound, or -inf for a walker that is within the main mode
    is_better: Bools


def estimate_outlier_modes(outlier_draws: Floats, main_draws: Floats) -> OutlierModes:
    """Compare the second halves of two arrays (sampled parameters and log_prob, walkers, draws).

    An outlier seldom moves, so its mode is assumed to be as wide in each parameter as it is
    distant from the main mode.
    """
    outlier_draws = outlier_draws[..., outlier_draws.shape[-1] // 2 :]
    main_draws = main_draws[..., main_draws.shape[-1] // 2 :].reshape(len(main_draws), -1)
    main_log_prob = main_draws[-1]
    log_prob_differences = outlier_draws[-1].mean(axis=1) - main_log_prob.mean()

    sd = main_draws[:-1].std(axis=1)
    free_columns = np.flatnonzero(np.isfinite(sd) & (sd > 0))
    dimension = len(free_columns)
    centre = main_draws[free_columns].mean(axis=1, keepdims=True)
    sd = sd[free_columns, None]
    main_scores = (main_draws[free_columns] - centre) / sd
    outlier_scores = (outlier_draws[free_columns] - centre[..., None]) / sd[..., None]
    variances, axes = np.linalg.eigh(main_scores @ main_scores.T / main_scores.shape[1])
    variances = np.maximum(variances, np.finfo(float).eps)

    chi_squared = np.sum((axes.T @ outlier_scores.mean(axis=2)) ** 2 / variances[:, None], axis=0)
    is_separate = chi_squared > dimension + _MIN_SEPARATION * (1 + math.sqrt(2 * dimension))
    log_volumes = np.log1p(np.mean(outlier_scores**2, axis=2)).sum(axis=0) / 2
    log_volume_ratios = log_volumes - np.log(variances).sum() / 2
    # A Gaussian's peak lies above its mean log_prob by half of its dimension.
    peak_height = max(main_log_prob.max() - main_log_prob.mean(), dimension / 2)
    min_improvements = _MIN_LOG_PROB_IMPROVEMENT + np.where(is_separate, 0, peak_height)
    return OutlierModes(
        log_prob_differences=log_prob_differences,
        log_weights=np.where(is_separate, log_prob_differences + log_volume_ratios, -np.inf),
        is_better=log_prob_differences > min_improvements,
    )


def estimate_skipped_modes(run: Run) -> OutlierModes:
    """Return the modes of the skipped walkers, or empty arrays while they cannot be compared."""
    skipped = run.skipped_snapshot
    window = run.window if skipped else None
    has_steps = window and window.step_count >= MIN_WINDOW_STEP_COUNT
    if not (skipped and window and has_steps and window.is_walker_finite.any()):
        return OutlierModes(np.empty(0), np.empty(0), np.empty(0, bool))
    columns = [*range(run.sampled_count), -1]
    draw_count = max(1, window.step_count // skipped.stride)
    main_draws = window.draws[columns][:, window.is_walker_finite]
    return estimate_outlier_modes(skipped.draws[columns, :, -draw_count:], main_draws)


def has_significant_weight(log_weights: Floats) -> bool:
    """Return whether modes with these relative weights could together change the results."""
    return bool(np.logaddexp.reduce(log_weights) > math.log(MAX_NEGLIGIBLE_WEIGHT))


def format_better_mode_advice(subject: str, log_prob_difference: float) -> str:
    return (
        f"{subject} has a log_prob {log_prob_difference:.3g} higher, so the other walkers are in "
        f"the worse mode. Restart all walkers near its position, or use {STEER_OPTION}."
    )


def find_swapped_parameters(first_draws: Floats, second_draws: Floats) -> list[int]:
    """Return the parameters that have each other's values in two arrays (parameters, draws)."""
    first_medians = np.median(first_draws, axis=1)
    second_medians = np.median(second_draws, axis=1)
    low, high = np.quantile(second_draws, [0.16, 0.84], axis=1)
    sigmas = (high - low) / 2
    shifted = np.flatnonzero(np.abs(first_medians - second_medians) > _MIN_DISTINCT_SIGMAS * sigmas)
    distances = np.abs(first_medians[shifted, None] - second_medians[shifted])
    is_match = distances < _MAX_OVERLAP_SIGMAS * sigmas[shifted]
    swapped: list[int] = shifted[is_match.any(axis=0) & is_match.any(axis=1)].tolist()
    # A mixture weight becomes one minus itself, so not every shifted parameter has a partner.
    return swapped if len(swapped) >= max(2, len(shifted) / 2) else []


def format_label_switching_advice(run: Run, parameter_indices: Sequence[int]) -> str:
    names = format_list([run.names[index] for index in parameter_indices])
    return (
        f"The modes are swaps of {names}, which suggests label switching. Order the components in "
        "the prior."
    )
