"""Read and evaluate a fit, and find the first retained step of each of its runs."""

from dataclasses import dataclass
from numbers import Integral

from chainwatch.accumulator.column_selection import ColumnSelection
from chainwatch.common.errors import InputError
from chainwatch.common.log import logger
from chainwatch.convergence.criteria import get_explicit_criteria
from chainwatch.convergence.records import Problem
from chainwatch.convergence.report import Report
from chainwatch.convergence.retained_transient import retains_transient
from chainwatch.convergence.run import Run
from chainwatch.monitor.config import MonitorOptions
from chainwatch.monitor.draws import DrawReader
from chainwatch.monitor.source_reader import SourceReader
from chainwatch.sources.run_locator import Groups, Runs


class SourceOptions(MonitorOptions, total=False):
    """The keyword arguments that say what is read and evaluated. `check` describes them."""

    group: Groups


@dataclass(frozen=True)
class EvaluatedFit:
    """The verdict on a fit, with the means to read its draws after burn-in."""

    report: Report
    runs: list[Run]
    burn_ins: list[int]  # the first retained step of each run
    selection: ColumnSelection
    draw_reader: DrawReader

    @property
    def has_log_prob(self) -> bool:
        return all(run.snapshot.has_log_prob for run in self.runs)

    @property
    def retained_step_counts(self) -> list[int]:
        """The number of steps after burn-in, for each run."""
        return [run.step_count - step for run, step in zip(self.runs, self.burn_ins, strict=True)]

    @property
    def sampled_count(self) -> int:
        """The number of leading columns that were sampled. The rest are derived from them."""
        return self.runs[0].sampled_count


def evaluate_fit(source: Runs, options: SourceOptions, burn_in: int | None = None) -> EvaluatedFit:
    """Read and evaluate ``source``. A ``burn_in`` replaces the estimated one of each run."""
    validate_count("burn_in", burn_in, minimum=0)
    if burn_in is not None:
        criteria = get_explicit_criteria(options.get("criteria")) | {"min_burn_in": burn_in}
        options = options | {"criteria": criteria}
    reader = SourceReader.from_options(source, **options).read_to_end()
    report = reader.compute_report()
    runs = reader.evaluator.build_runs()
    if report.stored_choices:
        logger.warning("using stored options: %s", ", ".join(report.stored_choices))

    estimated_burn_ins = [run_report.burn_in for run_report in report.runs]
    if burn_in is None:
        burn_ins = estimated_burn_ins
    else:
        burn_ins = [max(burn_in, run.warm_up_step_count) for run in runs]
    for run_report, run_burn_in in zip(report.runs, burn_ins, strict=True):
        if run_burn_in >= run_report.steps:
            raise InputError(
                f"there are no samples: the run has {run_report.steps} steps, "
                f"and a burn-in of {run_burn_in}"
            )
    if report.converged and any(
        map(retains_transient, runs, burn_ins, estimated_burn_ins, strict=True)
    ):
        message = (
            f"A burn-in of {burn_in} retains the initial transient. "
            f"Use --burn-in {report.burn_in} (burn_in={report.burn_in})."
        )
        report = report.add_problem(Problem("drifting", message))
    return EvaluatedFit(report, runs, burn_ins, reader.evaluator.selection, reader.draw_reader)


def validate_count(option_name: str, value: int | None, minimum: int) -> None:
    if value is not None and (not isinstance(value, Integral) or value < minimum):
        raise InputError(f"{option_name} must be an integer of at least {minimum}, not {value!r}")
