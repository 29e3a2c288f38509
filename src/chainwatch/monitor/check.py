"""Evaluate a fit once, as it is now."""

import time
from dataclasses import replace
from typing import Unpack

from chainwatch.common.errors import InputError
from chainwatch.convergence.report import Report
from chainwatch.monitor.config import MonitorOptions
from chainwatch.monitor.evaluator import FitEvaluator
from chainwatch.monitor.monitor import Monitor
from chainwatch.monitor.source_reader import SourceReader
from chainwatch.sources.run_locator import Groups, Runs

MIN_IDLE_SECONDS = 300.0  # a script may pause between runs, and a network file system may lag
DEFAULT_STALL_SECONDS = 6 * 3600.0  # at an unknown step rate: start-up and one step may take hours


def check(files: Runs, *, group: Groups = None, **options: Unpack[MonitorOptions]) -> Report:
    """Evaluate a run as it is now. This is safe beside a running sampler.

    Parameters
    ----------
    files : path, sampler, backend, array, ArviZ data, Monitor or list
        One run, or a list of independent runs of one posterior. A path is a chain file, or the
        root name of text chains. An array has the shape (steps, walkers, parameters).
    group : str or list of str, optional
        The HDF5 group, if a file holds several chains. Several groups are several runs.
    **options
        ``names``, ``criteria``, ``params``, ``skip_walkers``, ``blobs``, ``periodic`` and
        ``derived``, as for `Monitor`. An omitted option takes the value that `run` or `attach`
        stored with the chain, or else its default.

    Returns
    -------
    Report
        The verdict on the steps that the run held when the call began.

    Raises
    ------
    ValueError
        If a file is not a readable chain, or an option does not match the run.
    FileNotFoundError
        If a file does not exist.
    TypeError
        For any other keyword argument.

    Examples
    --------
    >>> check("run.h5", names=["m", "b"]).converged
    True
    """
    report, _ = evaluate_runs(files, group, **options)
    return report


def evaluate_runs(
    runs: Runs, group: Groups = None, **options: Unpack[MonitorOptions]
) -> tuple[Report, FitEvaluator]:
    """Return the report and the statistics of ``runs``, which may be a monitor or a callback."""
    monitor = getattr(runs, "monitor", runs)
    if not isinstance(monitor, Monitor):
        reader = SourceReader.from_options(runs, group, **options).read_to_end()
        return compute_dated_report(reader), reader.evaluator
    option_names = [*options] if group is None else ["group", *options]
    if option_names:
        raise InputError(
            f"cannot apply {', '.join(option_names)} to a monitor: its constructor sets the options"
        )
    return monitor.report(), monitor.evaluator


def compute_dated_report(
    reader: SourceReader, min_idle_seconds: float = MIN_IDLE_SECONDS
) -> Report:
    """Return the report. If it has not converged, it names the files that have long been idle."""
    report = reader.compute_report()
    idle_times = {
        run_input.name: source.modified_time
        for run_input, source in zip(reader.inputs, reader.sources, strict=True)
        if source.modified_time is not None
        and time.time() - source.modified_time > min_idle_seconds
        and not source.is_finished
    }
    if report.converged or not idle_times:
        return report
    return replace(report, idle_runs=tuple(idle_times), idle_since=max(idle_times.values()))
