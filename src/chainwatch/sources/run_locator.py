"""From whatever a user passes to the runs of one posterior that it stands for."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.clock import SYSTEM_CLOCK, Clock
from chainwatch.common.errors import InputError
from chainwatch.common.log import logger
from chainwatch.sources.emcee.reader import ReadRequest
from chainwatch.sources.formats import HDF5_SUFFIXES
from chainwatch.sources.labelled import is_labelled_data
from chainwatch.sources.run_input import RunInput, format_run_name
from chainwatch.sources.samplers import Sampler, get_parameter_names, is_readable_by_path
from chainwatch.sources.text import weighted_paths

# A path, an array, or an object of an untyped library: a sampler, a backend or ArviZ's data.
RunSource = str | os.PathLike[str] | ArrayLike | Sampler
Runs = RunSource | Iterable[RunSource]  # several are independent runs of one posterior
_UncheckedRun = Any  # a `RunSource`, whose kind is detected from its attributes
Groups = str | Iterable[str] | None  # HDF5 groups, each of which is a run


class RunLocator:
    """Resolves ``runs`` to inputs. For a root name, the result changes as chains appear.

    Relative paths refer to ``base_directory``, by default the working directory at construction.
    """

    def __init__(
        self,
        runs: Runs,
        groups: Groups = None,
        include_blobs: bool = False,
        clock: Clock = SYSTEM_CLOCK,
        base_directory: str | None = None,
    ) -> None:
        self._runs = _split_runs(runs)
        self._groups = [groups] if groups is None or isinstance(groups, str) else list(groups)
        self._include_blobs = include_blobs
        self._clock = clock
        self._base_directory = base_directory or os.getcwd()
        self._log_info_once = cache(logger.info)
        paths = [os.path.realpath(self._resolve_path(run)) for run in self._runs if _is_path(run)]
        if any(len(set(items)) < len(items) for items in (paths, self._groups)):
            raise InputError("the same file or group was given twice, but runs must be independent")

    def locate_runs(self) -> list[RunInput]:
        """Return a new input for each run."""
        runs: list[_UncheckedRun] = []
        for run in self._runs:
            runs += self._expand_path(os.fspath(run)) if _is_path(run) else [run]
        inputs = [
            self._create_input(run, group)
            for run in self._replace_continued_chains(runs)
            for group in self._groups
        ]
        if not inputs:
            raise InputError("no files were given")
        return inputs

    def _resolve_path(self, path: str | os.PathLike[str]) -> str:
        return os.path.normpath(os.path.join(self._base_directory, path))

    def _expand_path(self, path: str) -> list[str]:
        """A path that is no file may be the root of ``root.1.txt``, or MontePython's directory."""
        absolute_path = os.path.join(self._base_directory, path)
        if path.endswith(HDF5_SUFFIXES) or os.path.isfile(absolute_path):
            return [path]
        if names := weighted_paths.list_root_chains(absolute_path):
            return [os.path.join(os.path.dirname(path), name) for name in names]
        names = weighted_paths.list_montepython_chains(absolute_path)
        return [os.path.join(path, name) for name in names] or [path]

    def _replace_continued_chains(self, runs: list[_UncheckedRun]) -> list[_UncheckedRun]:
        current_runs = []
        seen_paths = set()
        for run in runs:
            if not _is_path(run):
                current_runs.append(run)
                continue
            directory, original_name = os.path.split(run)
            name = weighted_paths.find_continuation(self._resolve_path(run))
            path = run
            if original_name and name != original_name:
                path = os.path.join(directory, name)
                self._log_info_once("%s is continued by %s, which replaces it", run, path)
            if path not in seen_paths:
                seen_paths.add(path)
                current_runs.append(path)
        return current_runs

    def _create_input(self, run: _UncheckedRun, group: str | None) -> RunInput:
        names = get_parameter_names(run)
        backend: Sampler = getattr(run, "backend", run)
        if group is not None and not _is_path(run) and group != getattr(backend, "name", None):
            raise InputError(
                f"group={group!r} selects a chain in an emcee file, and does not apply to this "
                f"{type(run).__name__}: remove it, or pass the file's path"
            )
        if is_readable_by_path(backend):
            # The backend's own reads would lock the file.
            run = backend.filename
            group = backend.name
        if _is_path(run):
            name = format_run_name(os.fspath(run), group if len(self._groups) > 1 else None)
            request = ReadRequest(self._resolve_path(run), group, self._include_blobs, names)
            return RunInput(name, request, None, self._clock)
        if callable(run) and hasattr(run, "report"):
            raise InputError("a monitor or callback keeps no draws: give the sampler or its file")
        if not (_is_single_run(run) or hasattr(run, "__array__") or hasattr(run, "__len__")):
            raise InputError(
                f"cannot read draws from a {type(run).__name__}: give a file, a sampler, a "
                "backend, ArviZ's data or an array (steps, walkers, parameters)"
            )
        return RunInput("", ReadRequest("", None, self._include_blobs, names), run, self._clock)


def _split_runs(runs: _UncheckedRun) -> list[_UncheckedRun]:
    if isinstance(runs, Iterator | set | frozenset):
        runs = list(runs)
    if not isinstance(runs, list | tuple):
        return [runs]
    if all(map(_is_single_run, runs)):
        return list(runs)
    are_tables = all(getattr(item, "ndim", 0) == 2 for item in runs)
    if are_tables and len({len(item) for item in runs}) > 1:
        # The steps of one ensemble would all have one shape, so these are single chains.
        return [np.asarray(chain)[:, None] for chain in runs]
    return [runs]


def _is_path(run: _UncheckedRun) -> bool:
    return isinstance(run, str | os.PathLike)


def _is_single_run(run: _UncheckedRun) -> bool:
    is_chain = hasattr(run, "get_chain") or getattr(run, "ndim", 0) == 3
    return is_chain or _is_path(run) or is_labelled_data(run) or isinstance(run, StepBatch)
