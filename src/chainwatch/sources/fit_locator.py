"""From paths, directories and glob patterns to separate fits, as under ``--each``."""

import glob
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from chainwatch.common.errors import InputError
from chainwatch.common.output_files import StrPath, is_status_or_stop_file
from chainwatch.sources.emcee.groups import list_chain_groups
from chainwatch.sources.formats import HDF5_SUFFIXES, detect_format, read_text_head
from chainwatch.sources.numpy_files import has_chain_array
from chainwatch.sources.run_input import format_run_name
from chainwatch.sources.text import weighted_paths

FitPaths = StrPath | Iterable[StrPath]  # files, root names, directories and glob patterns


class FitLocation(NamedTuple):
    """A file, a root name or MontePython's directory, or one of a file's several groups."""

    path: str  # as the user would write it
    group: str | None = None
    is_named: bool = True  # False for the only fit of a watch, whose name is ""

    @property
    def name(self) -> str:
        return format_run_name(self.path, self.group) if self.is_named else ""


class FitListing(NamedTuple):
    """The result of one scan."""

    paths: list[str]
    is_open: bool  # a directory or a pattern was given, so more fits may appear
    directories: set[str]  # absolute paths in which those would appear


class FitLocator:
    """Expands its arguments at each scan. Relative paths refer to the first working directory."""

    def __init__(self, arguments: FitPaths) -> None:
        items = [arguments] if isinstance(arguments, str | os.PathLike) else list(arguments)
        if not items:
            raise InputError("no files were given")
        for item in items:
            if not isinstance(item, str | os.PathLike):
                raise InputError(f"separate fits must be paths, not a {type(item).__name__}")
        self._base_directory = os.getcwd()
        self._arguments = [os.fspath(item) for item in items]
        self._file_arguments: set[str] = set()  # once seen as a file, an argument stays one
        # By path: the size and time at which the content was examined, and whether it is a chain.
        self._content_checks: dict[str, tuple[tuple[int, int], bool]] = {}

    def scan_paths(self) -> FitListing:
        """List the fits in the order of the arguments, each directory and pattern being sorted."""
        paths: list[str] = []
        directories: set[str] = set()
        is_open = False
        for argument in self._arguments:
            if self._is_file_argument(argument):
                paths.append(argument)
            elif self._is_fit_directory(argument):
                is_open = True
                directories.add(self.resolve_path(argument))
                paths += self._list_directory(argument)
            elif glob.has_magic(argument) and not os.path.exists(self.resolve_path(argument)):
                is_open = True
                directories.add(self.resolve_path(_get_static_directory(argument)))
                paths += self._expand_pattern(argument)
            else:
                paths.append(argument)
        if len(self._arguments) > 1:
            spellings = {os.path.normpath(path): path for path in reversed(paths)}
            paths = list(dict.fromkeys(spellings[os.path.normpath(path)] for path in paths))
        return FitListing(paths, is_open, directories)

    def list_paths(self) -> list[str]:
        """Return the paths of `scan_paths`, of which there must be at least one."""
        paths = self.scan_paths().paths
        if not paths:
            raise InputError(
                f"no chain files in {', '.join(self._arguments)}. For subdirectories or other "
                "suffixes, give a quoted pattern such as 'fits/*/*.h5'"
            )
        return paths

    def resolve_path(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._base_directory, path))

    def _is_file_argument(self, argument: str) -> bool:
        if argument not in self._file_arguments and os.path.isfile(self.resolve_path(argument)):
            self._file_arguments.add(argument)
        return argument in self._file_arguments

    def _is_fit_directory(self, path: str) -> bool:
        """Return whether ``path`` is a directory of fits, rather than the chains of one fit."""
        absolute_path = self.resolve_path(path)
        if not os.path.isdir(absolute_path):
            return path.endswith(os.sep) and not glob.has_magic(path)
        is_root = not path.endswith(os.sep) and weighted_paths.list_root_chains(absolute_path)
        return not (is_root or weighted_paths.list_montepython_chains(absolute_path))

    def _expand_pattern(self, pattern: str) -> list[str]:
        paths = []
        for path in sorted(glob.glob(pattern, root_dir=self._base_directory, recursive=True)):
            if path.endswith(HDF5_SUFFIXES):
                paths.append(path)
            elif self._is_fit_directory(path):
                paths += self._list_directory(path)
            elif not is_status_or_stop_file(self.resolve_path(path)):
                paths.append(path)
        return list(dict.fromkeys(paths))

    def _list_directory(self, directory: str) -> list[str]:
        """List the fits directly in ``directory``. Scripts, logs and other outputs are skipped."""
        names = set()
        with suppress(FileNotFoundError), os.scandir(self.resolve_path(directory)) as entries:
            names = {self._get_fit_name(entry) for entry in entries if entry.name[0] != "."}
        return [os.path.join(directory, name) for name in sorted(filter(None, names))]

    def _get_fit_name(self, entry: os.DirEntry[str]) -> str | None:
        """Return the name of the fit to which ``entry`` belongs, if any."""
        if entry.is_dir():
            return entry.name if weighted_paths.list_montepython_chains(entry.path) else None
        if entry.name.endswith(HDF5_SUFFIXES):
            return entry.name
        if not (entry.name.endswith((".csv", ".npy", ".npz", ".txt")) and self._holds_chain(entry)):
            return None
        if entry.name.endswith(".txt"):
            return os.path.basename(weighted_paths.get_chain_root(entry.path))
        return entry.name

    def _holds_chain(self, entry: os.DirEntry[str]) -> bool:
        """Examine the content of a file, and again whenever it changes until it is a chain."""
        checked_version, is_chain = self._content_checks.get(entry.path, (None, False))
        with suppress(OSError):
            if not is_chain:
                status = entry.stat()
                version = (status.st_size, status.st_mtime_ns)
                if version != checked_version:
                    is_chain = _is_chain_content(entry.path)
                    self._content_checks[entry.path] = (version, is_chain)
        return is_chain


def locate_groups(
    path: str, absolute_path: str, previous_locations: Sequence[FitLocation] = ()
) -> list[FitLocation]:
    """Return a fit for each chain in the file. Once its fits are named by group, they remain so."""
    try:
        groups = list_chain_groups(absolute_path) if os.path.isfile(absolute_path) else []
    except Exception:  # another format, or a read that overlaps a write, which can raise anything
        return list(previous_locations) or [FitLocation(path)]
    min_group_count = 1 if any(location.group for location in previous_locations) else 2
    if len(groups) < min_group_count:
        return [FitLocation(path)]
    return [FitLocation(path, group) for group in sorted(groups)]


def _get_static_directory(pattern: str) -> str:
    directory = os.path.dirname(pattern)
    while glob.has_magic(directory):
        directory = os.path.dirname(directory)
    return directory


def _is_chain_content(path: str) -> bool:
    """Tell a chain from a data table or a file of flat samples with the same suffix."""
    with suppress(Exception):  # a file that is being written can raise anything
        match detect_format(path):
            case "numpy":
                return has_chain_array(path)
            case "stan":
                return "accept_stat__" in read_text_head(path)
            case "weighted":
                root = weighted_paths.get_chain_root(path)
                suffixes = weighted_paths.METADATA_SUFFIXES
                has_metadata = any(os.path.isfile(root + suffix) for suffix in suffixes)
                return has_metadata or "minuslogpost" in read_text_head(path)
    return False
