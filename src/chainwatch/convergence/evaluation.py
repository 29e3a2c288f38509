"""The entry point: evaluate the runs of one posterior, and return a report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from chainwatch.convergence.assessment import Assessment
from chainwatch.convergence.consistency_checks import check_fit, check_run
from chainwatch.convergence.criteria import Criteria
from chainwatch.convergence.diagnosis.efficiency import advise_on_fit, advise_on_run
from chainwatch.convergence.diagnosis.fit_diagnosis import diagnose_fit
from chainwatch.convergence.diagnosis.option_checks import check_options
from chainwatch.convergence.diagnosis.outlier_advice import add_outlier_advice
from chainwatch.convergence.diagnosis.run_diagnosis import diagnose_run
from chainwatch.convergence.fit import Fit
from chainwatch.convergence.records import Doubt, Problem
from chainwatch.convergence.report import Report
from chainwatch.convergence.requirements import build_rank_requirements
from chainwatch.convergence.run import Run
from chainwatch.stats.arrays import Floats

# Takes each run's burn-in. Yields, for each parameter, each run's draws (chains, steps).
ReadAllDraws = Callable[[Sequence[int]], Iterable[Sequence[Floats]]]

# Most outlier walkers that return do so within a few times the steps that it took to detect them,
# and a restart leaves the window when the run has doubled in length.
_PERSISTENCE_FRACTIONS = (1 / 2, 1 / 4)
_MIN_PERSISTENT_STEP_COUNT = 2000
# In elements. numpy copies strided rows that are much shorter than its buffer, by default 8,192.
_UFUNC_BUFFER_SIZE = 256


@np.errstate(all="ignore")
def evaluate_convergence(
    runs: Sequence[Run],
    criteria: Criteria,
    read_all_draws: ReadAllDraws | None = None,
    *,
    advise_on_outliers: bool = True,
) -> Report:
    """Evaluate the runs of one posterior.

    With ``read_all_draws``, a fit that passes otherwise must also pass the rank statistics.
    ``advise_on_outliers`` costs up to three further evaluations of a run with outlier walkers.
    """
    np.setbufsize(_UFUNC_BUFFER_SIZE)  # until the decorator restores it
    fit = Fit([run.apply_min_burn_in(criteria.min_burn_in) for run in runs])
    run_doubts = [check_run(run) for run in fit.runs]
    fit_doubts = check_fit(fit, criteria)
    option_problems = check_options(fit)
    assessment = Assessment.from_fit(fit, criteria, [*_label_by_run(fit, run_doubts), *fit_doubts])
    if read_all_draws and assessment.is_passing and not option_problems:
        assessment = _add_rank_requirements(assessment, read_all_draws)

    # The verdict is now final. The diagnosis only explains it, so a fit that passes gets none.
    has_failed = bool(option_problems) or not assessment.is_passing
    evaluate_run = partial(_evaluate_remaining_walkers, criteria=criteria)
    run_problems = []
    for run, doubts in zip(fit.runs, run_doubts, strict=True):
        findings = diagnose_run(run, doubts, option_problems) if has_failed else []
        if advise_on_outliers:
            findings = add_outlier_advice(run, findings, evaluate_run)
        run_problems.append([*(finding.problem for finding in findings), *advise_on_run(run)])
    problems = [*_label_by_run(fit, run_problems), *option_problems]
    if has_failed and not option_problems:
        problems += diagnose_fit(fit, fit_doubts, problems)
    if fit.windows and not any(problem.kind == "drifting" for problem in problems):
        problems += advise_on_fit(fit)

    if len(fit.runs) == 1:
        report = assessment.build_report(problems)
        return replace(report, runs=(report,))
    run_reports = [
        Assessment.from_fit(Fit([run]), criteria, doubts).build_report(own_problems)
        for run, doubts, own_problems in zip(fit.runs, run_doubts, run_problems, strict=True)
    ]
    return assessment.build_report(problems, run_reports)


def is_persistently_blocked(report: Report, runs: Sequence[Run]) -> bool:
    """Return whether blocked runs were also blocked at a half and at a quarter of their length."""
    if any(run.hold or run.snapshot.step_count < _MIN_PERSISTENT_STEP_COUNT for run in runs):
        return False
    for fraction in _PERSISTENCE_FRACTIONS:
        earlier_runs = [run.truncate_steps(fraction) for run in runs]
        if not evaluate_convergence(
            earlier_runs, report.criteria, advise_on_outliers=False
        ).blocked:
            return False
    return True


def _add_rank_requirements(assessment: Assessment, read_all_draws: ReadAllDraws) -> Assessment:
    fit = assessment.fit
    columns = read_all_draws([run.burn_in for run in fit.runs])
    requirements = build_rank_requirements(fit, assessment.estimates, assessment.criteria, columns)
    return replace(assessment, requirements=[*assessment.requirements, *requirements])


def _evaluate_remaining_walkers(run: Run, criteria: Criteria) -> Report:
    return evaluate_convergence([run], criteria, advise_on_outliers=False)


def _label_by_run[Record: (Doubt, Problem)](
    fit: Fit, run_records: Sequence[Sequence[Record]]
) -> list[Record]:
    """Join the records of all runs. If there are several runs, each message names its own."""
    if len(fit.runs) == 1:
        return list(run_records[0])
    return [
        replace(record, message=f"{fit.run_noun.capitalize()} {number}: {record.message}")
        for number, records in zip(fit.run_numbers, run_records, strict=True)
        for record in records
    ]
