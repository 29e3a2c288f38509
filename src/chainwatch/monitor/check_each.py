"""Evaluate many separate fits once, as for a job array."""

import time
from collections.abc import Iterator
from typing import Unpack

from chainwatch.common.log import logger
from chainwatch.common.output_files import StrPath
from chainwatch.convergence.report import Report
from chainwatch.monitor.check import DEFAULT_STALL_SECONDS, MIN_IDLE_SECONDS, compute_dated_report
from chainwatch.monitor.config import MonitorConfig, MonitorOptions
from chainwatch.monitor.each_fit import map_fits
from chainwatch.monitor.source_reader import SourceReader
from chainwatch.reporting.fit_status import FitState, FitStatus
from chainwatch.sources.fit_locator import FitPaths
from chainwatch.sources.run_locator import Groups, RunLocator


def check_each(
    files: FitPaths, *, group: Groups = None, **options: Unpack[MonitorOptions]
) -> dict[str, Report]:
    """Evaluate separate fits as they are now. This is safe beside running samplers.

    On Linux, a process without other threads evaluates them on all of its cores.

    Parameters
    ----------
    files : path or list of paths
        Files, root names, directories and glob patterns. Each chain of an HDF5 file that holds
        several is a fit, with a key such as ``"all.h5 (group star1)"``.
    group : str or list of str, optional
        The HDF5 group to read in each file. Several groups are several runs of one fit.
    **options
        ``names``, ``criteria``, ``params``, ``skip_walkers``, ``blobs``, ``periodic`` and
        ``derived``, as for `check`. They apply to every fit.

    Returns
    -------
    dict of str to Report
        Sorted by path. The report on a file that cannot be read has the cause in ``error``.

    Raises
    ------
    ValueError
        If ``files`` matches no chain, or an option's value is invalid.
    TypeError
        For any other keyword argument.

    Examples
    --------
    >>> reports = check_each("fits/")
    >>> unconverged_paths = [path for path, report in reports.items() if not report.converged]
    """
    statuses = check_fits(files, group, MonitorConfig.from_options(options))
    reports = {status.name: status.report for status in statuses}
    for report in reports.values():
        if report.error:
            logger.warning("%s", report.error)
    return dict(sorted(reports.items()))


def check_fits(
    paths: FitPaths,
    group: Groups,
    config: MonitorConfig,
    stall_seconds: float = DEFAULT_STALL_SECONDS,
) -> Iterator[FitStatus]:
    """Yield the status of each fit. One that is idle for over ``stall_seconds`` has stalled."""

    def check_fit(path: StrPath, groups: Groups) -> tuple[Report, FitState]:
        reader = SourceReader(RunLocator(path, groups, config.include_blobs), config).read_to_end()
        report = compute_dated_report(reader, min(stall_seconds, MIN_IDLE_SECONDS))
        is_idle = len(report.idle_runs) == len(reader.inputs)
        is_stalled = is_idle and time.time() - (report.idle_since or 0) > stall_seconds
        has_ended = is_stalled or all(source.is_finished for source in reader.sources)
        return report, _classify_report(report, has_ended)

    for location, value, error in map_fits(check_fit, paths, group):
        error_report = Report(criteria=config.criteria, stop_reason="error", error=error)
        report, state = value or (error_report, FitState.ERROR)
        yield FitStatus(location.name, location.path, location.group, state, report)


def _classify_report(report: Report, has_ended: bool) -> FitState:
    if report.converged:
        return FitState.CONVERGED
    if report.blocked:
        return FitState.BLOCKED
    if has_ended:
        return FitState.STALLED
    return FitState.RUNNING if report.steps else FitState.WAITING
