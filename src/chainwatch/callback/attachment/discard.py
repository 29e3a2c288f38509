"""What a script's analysis discards, and whether the steps that remain are enough."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal

from chainwatch.common.errors import InputError
from chainwatch.convergence.criteria import Criteria, get_explicit_criteria
from chainwatch.convergence.evaluation import evaluate_convergence
from chainwatch.convergence.records import Problem
from chainwatch.convergence.report import Report
from chainwatch.convergence.retained_transient import retains_transient
from chainwatch.monitor.config import MonitorOptions
from chainwatch.monitor.evaluator import FitEvaluator
from chainwatch.monitor.monitor import Monitor

Discard = int | Literal["auto"] | None  # None if the user has not opted in to an early end


@dataclass(frozen=True)
class ScriptTemplate:
    """The ``discard`` of a script, and a monitor without steps, of which each fit gets a copy."""

    discard: Discard
    monitor: Monitor

    @classmethod
    def from_options(
        cls, options: MonitorOptions, discard: Discard = None, default_discard: Discard = None
    ) -> ScriptTemplate:
        """``default_discard`` applies if neither ``discard`` nor a criterion opts in."""
        criteria_values = get_explicit_criteria(options.get("criteria"))
        criteria = Criteria(**criteria_values)
        if discard is None:
            # Either of these criteria also opts in to an early end.
            discard = criteria.min_burn_in or ("auto" if criteria.min_steps else default_discard)
        if isinstance(discard, Integral) and str(discard).isdecimal():
            discard = int(discard)
            criteria_values["min_burn_in"] = max(discard, criteria.min_burn_in)
        elif not (discard is None or str(discard) == "auto"):
            raise InputError(f'discard must be a number of steps, or "auto", not {discard!r}')
        monitor = Monitor(**(options | MonitorOptions(criteria=criteria_values)))
        if isinstance(discard, int):
            monitor.report_filter = _DiscardCheck(discard)
        return cls(discard, monitor)


@dataclass(frozen=True)
class _DiscardCheck:
    """Blocks a verdict if the steps that the analysis retains include the transient."""

    discard: int

    def __call__(self, report: Report, evaluator: FitEvaluator) -> Report:
        discard = self.discard
        if report.converged and retains_transient(
            evaluator.build_runs()[0], discard, report.burn_in
        ):
            cause = f"The steps from {discard} on include the transient, which biases the results."
            return _add_wrong_discard(report, cause, report.burn_in)
        if report.steps <= discard:
            return replace(report, delay=f"the first {discard} steps are discarded")
        return report


def explain_short_run(report: Report, discard: Discard, evaluator: FitEvaluator) -> Report:
    """If the last report falls short because of ``discard``, name a burn-in that does better."""
    if not (isinstance(discard, int) and report.steps) or report.converged or report.blocked:
        return report
    runs = evaluator.build_runs()
    automatic_report = evaluate_convergence(runs, replace(evaluator.config.criteria, min_burn_in=0))
    if automatic_report.converged and automatic_report.burn_in < discard:
        cause = f"The run has converged, but too few steps follow the {discard} discarded."
        return _add_wrong_discard(report, cause, automatic_report.burn_in)
    if report.window[1] and retains_transient(runs[0], discard, report.burn_in):
        cause = f"The run needs more steps, and those from {discard} on include the transient."
        return _add_wrong_discard(report, cause, report.burn_in)
    return report


def _add_wrong_discard(report: Report, cause: str, burn_in: int) -> Report:
    advice = f"Use a burn-in of {burn_in}: in the analysis, and as --discard {burn_in}."
    return report.add_problem(Problem("wrong-discard", f"{cause} {advice}"))
