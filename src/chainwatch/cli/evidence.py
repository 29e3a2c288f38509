"""chainwatch evidence: ln Z of one model, or the Bayes factors of several."""

import math
from argparse import Namespace
from collections.abc import Mapping, Sequence

from chainwatch.cli.arguments import get_options
from chainwatch.cli.exit_codes import ExitCode, select_worst_code
from chainwatch.common.errors import InputError, describe_error
from chainwatch.common.escaping import escape_control_characters
from chainwatch.common.log import logger
from chainwatch.common.serialization import format_json_line
from chainwatch.common.tables import format_aligned_table
from chainwatch.monitor.config import find_column_indices
from chainwatch.posterior.evaluated_fit import evaluate_fit
from chainwatch.posterior.evidence import Evidence, compute_evidence
from chainwatch.posterior.priors import Bounds
from chainwatch.reporting.console import show_log
from chainwatch.reporting.streams import write_result
from chainwatch.sources.fit_locator import FitLocator

_CAVEAT = "Models compare only if their log_prob keep the same constants of the likelihood."
_HEADINGS_BY_KEY = {
    "log_z": "ln Z",
    "error": "+/-",
    "log_bayes_factor": "ln Bayes factor",
    "log_bayes_factor_error": "+/-",
}


@show_log()
def run_command(args: Namespace) -> int:
    all_bounds = dict(args.bounds)
    unused_names = set(all_bounds)
    evidences = {}
    exit_codes = []
    for paths in _list_models(args):
        model_name = " ".join(paths)
        failure_code = ExitCode.USAGE_ERROR
        try:
            fit = evaluate_fit(paths, get_options(args))
            if not fit.report.converged:
                failure_code = ExitCode.NOT_CONVERGED
            bounds = (
                _select_bounds(all_bounds, fit.selection.all_names) if args.each else all_bounds
            )
            unused_names -= bounds.keys()
            evidences[model_name] = compute_evidence(fit, bounds, args.normalised)
        except (InputError, OSError) as error:
            logger.error("no evidence for %s: %s", model_name, describe_error(error))
            exit_codes.append(failure_code)
    if evidences:
        if unused_names:
            raise InputError(
                f"--bounds names {min(unused_names)!r}, but no model has that parameter"
            )
        write_result(_format_evidences(evidences, args))
    return select_worst_code(exit_codes)


def _list_models(args: Namespace) -> list[list[str]]:
    """Return the paths of each model's runs."""
    if args.each:
        return [[path] for path in FitLocator(args.files).list_paths()]
    return [args.files]


def _select_bounds(bounds: Bounds, names: Sequence[str]) -> Bounds:
    return {name: ends for name, ends in bounds.items() if find_column_indices(name, names)}


def _format_evidences(evidences: Mapping[str, Evidence], args: Namespace) -> str:
    records = {name: evidence._asdict() for name, evidence in evidences.items()}
    if args.each:
        best = max(evidences.values())
        for name, evidence in evidences.items():
            records[name] |= _compute_bayes_factor(evidence, best)
    if args.json:
        return "\n".join(format_json_line({"file": name} | records[name]) for name in records)
    return f"{_format_table(records)}\n{_CAVEAT}"


def _compute_bayes_factor(evidence: Evidence, best: Evidence) -> dict[str, float]:
    error = 0.0 if evidence is best else math.hypot(evidence.error, best.error)
    return {"log_bayes_factor": evidence.log_z - best.log_z, "log_bayes_factor_error": error}


def _format_table(records: Mapping[str, Mapping[str, float]]) -> str:
    keys = next(iter(records.values())).keys()
    # The last column is aligned left, so it is empty.
    rows = [["model", *(_HEADINGS_BY_KEY[key] for key in keys), ""]]
    for name, record in records.items():
        rows.append([escape_control_characters(name), *(f"{record[key]:.3f}" for key in keys), ""])
    return format_aligned_table(rows)
