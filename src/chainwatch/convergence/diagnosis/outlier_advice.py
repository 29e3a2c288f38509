"""What to do about outlier walkers: skip them, restart near them, or weight their mode."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from chainwatch.convergence.diagnosis.findings import PRIOR_PENALTY_ADVICE, STEER_OPTION, Finding
from chainwatch.convergence.diagnosis.modes import (
    MAX_NEGLIGIBLE_WEIGHT,
    OutlierModes,
    estimate_outlier_modes,
    find_swapped_parameters,
    format_better_mode_advice,
    format_label_switching_advice,
    has_significant_weight,
)
from chainwatch.convergence.report import Report
from chainwatch.convergence.run import Run
from chainwatch.convergence.window import Window

_OUTLIER_KINDS = ("stuck-walkers", "separate-modes")
_MIN_REMAINING_WALKER_COUNT = 4  # with fewer, none can be compared with the others
_MAX_ROUND_COUNT = 3  # of excluding outliers, as the furthest ones hide those that are nearer
_MIN_PENALTY = 1e8  # no mode is this much lower in log_prob, but a prior's substitute for -inf is


def add_outlier_advice(
    run: Run, findings: list[Finding], evaluate_run: Callable[[Run], Report]
) -> list[Finding]:
    """Add the outliers that others hid, and advice on all of them to the first one's message."""
    first = next((finding for finding in findings if finding.needs_outlier_advice), None)
    if not (first and run.window) or run.hold:
        return findings
    for _ in range(_MAX_ROUND_COUNT):
        outliers = sorted({index for finding in findings for index in finding.problem.walkers})
        remaining_count = len(run.walker_indices) - len(outliers)
        if remaining_count < min(_MIN_REMAINING_WALKER_COUNT, len(outliers)):
            return findings
        remaining_report = evaluate_run(run.exclude_walkers(outliers))
        problems = [item for item in remaining_report.problems if item.kind in _OUTLIER_KINDS]
        if not problems:
            break
        findings = findings + [Finding(problem) for problem in problems]
    is_mode = first.problem.kind == "separate-modes"
    advice = _format_advice(run, run.window, outliers, is_mode, remaining_report)
    advised = Finding(replace(first.problem, message=f"{first.problem.message} {advice}"))
    return [advised if finding is first else finding for finding in findings]


def _format_advice(
    run: Run, window: Window, outliers: Sequence[int], is_mode: bool, remaining_report: Report
) -> str:
    is_outlier = np.isin(run.walker_indices, outliers)
    outlier_draws = window.draws[:, is_outlier]
    main_draws = window.draws[:, ~is_outlier]
    sampled_count = run.sampled_count
    swapped_indices = find_swapped_parameters(
        outlier_draws[:sampled_count, 0, outlier_draws.shape[-1] // 2 :],
        main_draws[:sampled_count].reshape(sampled_count, -1),
    )
    if swapped_indices:
        return format_label_switching_advice(run, swapped_indices)
    skip_advice = _format_skip_advice(sorted([*run.skipped_walkers, *outliers]), remaining_report)
    if not run.snapshot.has_log_prob:
        return f"Without log_prob, their weight is unknown. If it is negligible, {skip_advice}"
    columns = [*range(sampled_count), -1]
    modes = estimate_outlier_modes(outlier_draws[columns], main_draws[columns])
    return _format_weight_advice(modes, outliers, is_mode, skip_advice)


def _format_weight_advice(
    modes: OutlierModes, outliers: Sequence[int], is_mode: bool, skip_advice: str
) -> str:
    differences = modes.log_prob_differences
    has_own_mode = np.isfinite(modes.log_weights)
    is_relevant = has_own_mode | modes.is_better
    difference = differences[is_relevant].max() if is_relevant.any() else differences.max()
    if modes.is_better.any():
        best_walker = outliers[int(differences.argmax())]
        return format_better_mode_advice(f"Walker {best_walker}", difference)

    # Walkers that cross occasionally are in both modes, and so appear to have none of their own.
    log_weights = np.where(has_own_mode, modes.log_weights, differences if is_mode else -np.inf)
    direction = "lower" if difference < 0 else "higher"
    evidence = f"Their log_prob is {abs(difference):.3g} {direction}"
    if has_significant_weight(log_weights):
        return (
            f"{evidence}, so allowing for its volume their mode may hold over "
            f"{MAX_NEGLIGIBLE_WEIGHT:.1%} of the posterior, and too few walkers cross to measure "
            f"its weight. Use {STEER_OPTION}, or a tempered or nested sampler."
        )
    if difference < -_MIN_PENALTY:
        return f"{evidence}. {PRIOR_PENALTY_ADVICE} For this run, {skip_advice}"
    if np.isfinite(log_weights).any():
        evidence += f", which leaves their mode under {MAX_NEGLIGIBLE_WEIGHT:.1%} of the posterior"
    else:
        evidence = "They are not in a separate mode"
    return f"{evidence}, so {skip_advice} {STEER_OPTION} returns outlier walkers to the main mode."


def _format_skip_advice(walker_indices: list[int], remaining_report: Report) -> str:
    if remaining_report.converged:
        outcome = "have converged"
    elif remaining_report.forecast:
        outcome = f"need {remaining_report.forecast} more"
    else:
        outcome = "have not converged yet"
    return (
        f"--skip-walkers {','.join(map(str, walker_indices))} (skip_walkers={walker_indices}) "
        f"excludes them from the verdict and the samples, and the remaining walkers {outcome}."
    )
