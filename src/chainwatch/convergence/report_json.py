"""The JSON form of a report.

Users' programs depend on these keys. Each is spelled out, so that renaming a field changes none.
"""

from typing import TYPE_CHECKING

from chainwatch.common.serialization import JsonRecord, convert_to_json_types
from chainwatch.convergence.criteria import Criteria
from chainwatch.convergence.records import Doubt, Problem, Requirement

if TYPE_CHECKING:
    from chainwatch.convergence.report import Report


def serialize_report(report: Report) -> JsonRecord:
    """Return the report in the types of strict JSON, with None for NaN and inf."""
    record: JsonRecord = convert_to_json_types(_serialize_fields(report))
    return record | {"seconds_left": report.seconds_left}


def serialize_problem(problem: Problem) -> JsonRecord:
    return {
        "kind": problem.kind,
        "message": problem.message,
        "walkers": list(problem.walkers),
        "parameters": list(problem.parameters),
    }


def _serialize_fields(report: Report) -> JsonRecord:
    return {
        "converged": report.converged,
        "steps": report.steps,
        "criteria": _serialize_criteria(report.criteria),
        "names": report.names,
        "burn_in": report.burn_in,
        "thin": report.thin,
        "window": report.window,
        "rhat": report.rhat,
        "tau": report.tau,
        "ess": report.ess,
        "taus": report.taus,
        "median": report.median,
        "low": report.low,
        "high": report.high,
        "problems": [serialize_problem(problem) for problem in report.problems],
        "doubts": [_serialize_doubt(doubt) for doubt in report.doubts],
        "requirements": [_serialize_requirement(item) for item in report.requirements],
        "waiting_for": report.waiting_for,
        "delay": report.delay,
        "fixed": report.fixed,
        "periodic": report.periodic,
        "skipped_walkers": report.skipped_walkers,
        "skipped_params": report.skipped_params,
        "stored_choices": report.stored_choices,
        "warmed_up": report.warmed_up,
        "divergences": report.divergences,
        "failed_calls": report.failed_calls,
        "steps_left": report.steps_left,
        "steps_left_is_lower_bound": report.steps_left_is_lower_bound,
        "steps_per_second": report.steps_per_second,
        "stop_reason": report.stop_reason,
        "error": report.error,
        "idle_runs": report.idle_runs,
        "idle_since": report.idle_since,
        "runs": [_serialize_fields(run) for run in report.runs],
    }


def _serialize_criteria(criteria: Criteria) -> JsonRecord:
    return {
        "rhat": criteria.rhat,
        "taus": criteria.taus,
        "ess": criteria.ess,
        "min_steps": criteria.min_steps,
        "min_burn_in": criteria.min_burn_in,
        "divergences": criteria.divergences,
    }


def _serialize_doubt(doubt: Doubt) -> JsonRecord:
    return {
        "kind": doubt.kind,
        "check": doubt.check,
        "statistic": doubt.statistic,
        "limit": doubt.limit,
        "message": doubt.message,
    }


def _serialize_requirement(requirement: Requirement) -> JsonRecord:
    return {
        "name": requirement.name,
        "label": requirement.label,
        "value": requirement.value,
        "target": requirement.target,
        "met": requirement.met,
        "steps_needed": requirement.steps_needed,
        "is_ceiling": requirement.is_ceiling,
        "parameter": requirement.parameter,
    }
