"""Find the causes of one run's failed checks and unmet criteria, omitting their symptoms."""

from collections.abc import Sequence

from chainwatch.convergence.diagnosis.drift import find_drift, find_random_walks
from chainwatch.convergence.diagnosis.findings import (
    Finding,
    create_problem,
    format_columns,
    format_walkers,
)
from chainwatch.convergence.diagnosis.outlier_walkers import find_outlier_walkers
from chainwatch.convergence.diagnosis.root_causes import find_root_cause
from chainwatch.convergence.records import Doubt, Problem
from chainwatch.convergence.run import MIN_WINDOW_STEP_COUNT, Run
from chainwatch.convergence.window import Window

_SLOW_TAU_RATIO = 5  # over the typical tau: a column this slow may have modes


def diagnose_run(
    run: Run, doubts: Sequence[Doubt], option_problems: Sequence[Problem]
) -> list[Finding]:
    """Omit causes in the angles of ``option_problems``, as a branch cut resembles two modes."""
    angle_indices = {index for problem in option_problems for index in problem.parameters}
    return [
        finding
        for finding in _find_causes(run, doubts)
        if finding.problem.kind == "non-finite"
        or angle_indices.isdisjoint(finding.problem.parameters)
    ]


def _find_causes(run: Run, doubts: Sequence[Doubt]) -> list[Finding]:
    parameter_problem = _find_nonfinite_parameters(run)
    problems = [parameter_problem, _find_nonfinite_log_prob(run)]
    findings = [Finding(problem) for problem in problems if problem]
    root_cause = find_root_cause(run)
    if root_cause:
        is_symptom = parameter_problem and root_cause.kind == "discontinuity"
        return findings if is_symptom else [*findings, Finding(root_cause)]
    window = run.window
    if parameter_problem or not window or window.step_count < MIN_WINDOW_STEP_COUNT:
        return findings

    doubt_kinds = {doubt.kind for doubt in doubts}
    random_walk = find_random_walks(run, window)
    # Walkers that diffuse in every parameter separate from each other without being in modes.
    is_diffusing = random_walk and len(random_walk.parameters) == len(run.names)
    if ("mixing" in doubt_kinds or _has_slow_column(window)) and not is_diffusing:
        findings += find_outlier_walkers(run, window)
    if "stability" in doubt_kinds and (drift := find_drift(run, window)):
        findings.append(Finding(drift))
    if random_walk and not findings:
        findings.append(Finding(random_walk))
    return findings


def _has_slow_column(window: Window) -> bool:
    return bool(window.tau_counts.min() < window.typical_tau_count / _SLOW_TAU_RATIO)


def _find_nonfinite_parameters(run: Run) -> Problem | None:
    is_nonfinite = run.has_nonfinite_draws[: len(run.names)]
    if not is_nonfinite.any():
        return None
    walker_mask = is_nonfinite.any(axis=0)
    column_mask = is_nonfinite.any(axis=1)
    last_step = run.snapshot.last_nonfinite_step[: len(run.names)].max()
    message = (
        f"NaN or inf in {format_columns(run, column_mask)} for {format_walkers(run, walker_mask)}, "
        f"last at step {last_step}. Check the model and the program that wrote the chain, or "
        "select the other parameters with --params (params=)."
    )
    return create_problem(run, "non-finite", message, walker_mask, column_mask)


def _find_nonfinite_log_prob(run: Run) -> Problem | None:
    walker_mask = run.has_nonfinite_draws[-1]
    if not (run.snapshot.has_log_prob and walker_mask.any()):
        return None
    advice = "Start the chain inside the prior."
    if run.is_ensemble:
        advice = (
            "Start every walker inside the prior, or exclude these with --skip-walkers "
            "(skip_walkers=)."
        )
    message = (
        f"log_prob is not finite after burn-in for {format_walkers(run, walker_mask)}, which "
        f"usually means a start outside the prior. {advice}"
    )
    return create_problem(run, "non-finite", message, walker_mask)
