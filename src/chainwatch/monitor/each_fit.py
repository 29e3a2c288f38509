"""Apply a function to many separate fits, on all cores, so that a bad file stops no other."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import NamedTuple, cast

from chainwatch.common.errors import describe_error
from chainwatch.sources.fit_locator import FitLocation, FitLocator, FitPaths, locate_groups
from chainwatch.sources.run_locator import Groups

_MAX_WORKER_COUNT = 16  # each holds one fit in memory
_MIN_PATHS_PER_WORKER = 2  # below which a fork costs more than it saves
_MAX_CHUNK_LENGTH = 8  # paths per message to a worker
_MIN_CHUNKS_PER_WORKER = 16  # so that the workers finish at about the same time


class FitResult[Value](NamedTuple):
    """What the function returned for a fit, or the error that it raised."""

    location: FitLocation
    value: Value | None
    error: str | None = None


_worker_task: Callable[[str], object]  # set in each worker process


def map_fits[Value](
    function: Callable[[str, Groups], Value], paths: FitPaths, group: Groups = None
) -> Iterator[FitResult[Value]]:
    """Yield ``function(path, group)`` for each fit, in the order of `FitLocator.scan_paths`.

    Without ``group``, each chain of a file that holds several is a fit.
    """
    fit_paths = FitLocator(paths).list_paths()
    groups = group if group is None or isinstance(group, str) else list(group)
    task = partial(_process_path, function, groups)
    worker_count = _choose_worker_count(len(fit_paths))
    if worker_count > 1:
        yield from _map_in_workers(task, fit_paths, worker_count)
    else:
        for path in fit_paths:
            yield from task(path)


def _process_path[Value](
    function: Callable[[str, Groups], Value], groups: Groups, path: str
) -> list[FitResult[Value]]:
    locations = locate_groups(path, path) if groups is None else [FitLocation(path)]
    results: list[FitResult[Value]] = []
    for location in locations:
        try:
            results.append(FitResult(location, function(path, location.group or groups)))
        except Exception as error:  # a corrupt file can raise anything
            results.append(FitResult(location, None, describe_error(error)))
    return results


def _choose_worker_count(path_count: int) -> int:
    """Only a forked worker neither imports the user's script again nor pickles their functions."""
    is_fork_safe = (
        sys.platform == "linux"
        and threading.active_count() == 1
        and not multiprocessing.current_process().daemon
        and "mpi4py.MPI" not in sys.modules
    )
    core_count = (os.process_cpu_count() or 1) if is_fork_safe else 1
    return min(core_count, _MAX_WORKER_COUNT, path_count // _MIN_PATHS_PER_WORKER)


def _map_in_workers[Value](
    task: Callable[[str], list[FitResult[Value]]], paths: Sequence[str], worker_count: int
) -> Iterator[FitResult[Value]]:
    """A worker may die, as when HDF5 crashes on a file. The next path is then tried alone."""
    done_count = 0
    while done_count < len(paths):
        try:
            for results in _map_in_pool(task, paths[done_count:], worker_count):
                done_count += 1
                yield from results
        except BrokenProcessPool:
            path = paths[done_count]
            done_count += 1
            try:
                (results,) = _map_in_pool(task, [path], 1)
            except BrokenProcessPool:
                error = f"{path}: the process that read it crashed or was killed"
                results = [FitResult(FitLocation(path), None, error)]
            yield from results


def _map_in_pool[Value](
    task: Callable[[str], list[FitResult[Value]]], paths: Sequence[str], worker_count: int
) -> Iterator[list[FitResult[Value]]]:
    chunk_length = min(_MAX_CHUNK_LENGTH, 1 + len(paths) // (_MIN_CHUNKS_PER_WORKER * worker_count))
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(worker_count, context, _initialize_worker, (task,))
    try:
        results = pool.map(_run_worker_task, paths, chunksize=chunk_length)
        yield from cast(Iterator[list[FitResult[Value]]], results)
    finally:
        pool.shutdown(cancel_futures=True)


def _initialize_worker(task: Callable[[str], object]) -> None:
    global _worker_task
    _worker_task = task
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # on Ctrl-C, end without a traceback


def _run_worker_task(path: str) -> object:
    return _worker_task(path)
