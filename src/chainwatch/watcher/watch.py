"""The watcher as a generator."""

from collections.abc import Generator
from contextlib import closing
from typing import Unpack

from chainwatch.common.durations import Duration
from chainwatch.common.output_files import StrPath
from chainwatch.convergence.report import Report
from chainwatch.monitor.config import MonitorOptions
from chainwatch.sources.run_locator import Groups, Runs
from chainwatch.watcher.assembly import create_watch_loop
from chainwatch.watcher.commands import CommandLine
from chainwatch.watcher.config import WatchConfig, WatchOptions
from chainwatch.watcher.loop import WatchLoop


def watch(
    files: Runs,
    *,
    timeout: Duration = None,
    stall: Duration = None,
    give_up: bool = False,
    pid: int | None = None,
    stop_file: StrPath | None = None,
    status: StrPath | None = None,
    on_converged: CommandLine | None = None,
    on_event: CommandLine | None = None,
    group: Groups = None,
    **options: Unpack[MonitorOptions],
) -> Generator[Report]:
    """Follow a growing file, and yield reports until it converges, stalls or times out.

    The files are never locked or written. ``pid``, ``stop_file``, ``on_converged`` and the event
    ``converged`` are signals, which are sent only for a run that was seen to grow.

    Parameters
    ----------
    files : path or list of paths
        One run, or independent runs of one posterior. A file need not exist yet.
    timeout : float or str, optional
        Seconds, or a time such as ``"90m"`` or ``"23:30:00"``, after which the watch ends. By
        default there is no limit.
    stall : float or str, optional
        End after this time without a new step, in the format of ``timeout``. The default is ten
        times the longest recent interval between steps, and at least 5 minutes, or 6 hours until
        three intervals have been observed.
    give_up : bool, default False
        End once more steps are unlikely to remove a blocking problem.
    pid : int, optional
        The process that writes the file. On convergence it gets SIGTERM between two writes, so the
        rest of its script does not run. This needs Linux and a single emcee file.
    stop_file : path, optional
        Written on convergence, for ``run`` to obey. ``{path}`` in it stands for each file.
    status : path, optional
        A file that holds the latest report as JSON.
    on_converged : str or list of str, optional
        A command to run once on convergence, without a shell.
    on_event : str or list of str, optional
        A command to run for each event, without a shell and without delaying the watch. The
        variable ``CHAINWATCH_EVENT`` is ``converged``, ``problem``, ``stalled``, ``resumed``,
        ``reset``, ``gave_up`` or ``error``.
    group : str or list of str, optional
        The HDF5 group, if a file holds several chains. Several groups are several runs.
    **options
        ``names``, ``criteria``, ``params``, ``skip_walkers``, ``blobs``, ``periodic`` and
        ``derived``, as for `check`.

    Yields
    ------
    Report
        The latest verdict. Only the last one has a ``stop_reason``: ``"converged"``,
        ``"timeout"``, ``"stalled"``, ``"gave_up"``, ``"finished"`` or ``"process_ended"``.

    Raises
    ------
    ValueError
        At the call for an invalid option, and during iteration for a file that is not a chain.
    TypeError
        For any other keyword argument.

    Examples
    --------
    >>> for report in watch("run.h5", timeout="12h"):
    ...     print(report)
    """
    watch_options: WatchOptions = {
        "timeout": timeout,
        "stall": stall,
        "give_up": give_up,
        "pid": pid,
        "stop_file": stop_file,
        "status": status,
        "on_converged": on_converged,
        "on_event": on_event,
        "group": group,
        **options,
    }
    # The loop is built outside the generator, so that a bad option raises at the call.
    return _iterate_reports(create_watch_loop(files, WatchConfig.from_options(watch_options)))


def _iterate_reports(loop: WatchLoop) -> Generator[Report]:
    with closing(loop.iterate_updates()) as updates:
        for update in updates:
            yield update.status.report
