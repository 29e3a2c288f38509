"""Files that chainwatch writes. It replaces or removes only its own, or an empty one."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from chainwatch.common.errors import InputError
from chainwatch.common.log import logger
from chainwatch.common.serialization import JsonRecord, format_json_line

StrPath = str | os.PathLike[str]

_JSON_MARKERS = (b'{"converged": ', b'"waiting_for": ', b', "time": "')
_MARKER_SEARCH_BYTES = 2**16  # at each end of a file


class OutputFile:
    """A file that is replaced atomically.

    An existing file counts as chainwatch's own if it contains all ``markers``. ``role`` names the
    file in messages. A path among ``input_paths`` is refused.
    """

    def __init__(
        self,
        path: StrPath,
        role: str,
        markers: Iterable[bytes],
        input_paths: Iterable[StrPath] = (),
    ) -> None:
        self.path = Path(os.path.realpath(path))
        self.description = f"the {role} {os.fspath(path)}"
        self._markers = tuple(markers)
        if self.path.is_dir():
            raise InputError(f"{self.description} is a directory")
        if not self.path.parent.is_dir():
            raise InputError(f"the directory of {self.description} does not exist")
        self.check_not_input(input_paths)
        self._check_ownership()

    def check_not_input(self, input_paths: Iterable[StrPath]) -> None:
        if str(self.path) in map(os.path.realpath, input_paths):
            raise InputError(f"{self.description} would overwrite a file that the run needs")

    def write_bytes(self, data: bytes) -> None:
        if self.path.exists() and not self.path.is_file():
            self.path.write_bytes(data)  # a device must not be replaced
            return
        self._check_ownership()
        temporary_path = self.path.with_name(f".{self.path.name}.{os.urandom(4).hex()}.tmp")
        try:
            temporary_path.write_bytes(data)
            temporary_path.replace(self.path)
        finally:
            temporary_path.unlink(missing_ok=True)

    def remove_file(self) -> bool:
        """Remove the file if it is chainwatch's own. Returns whether it was removed."""
        with suppress(InputError, OSError):
            if self.path.is_file():
                self._check_ownership()
                self.path.unlink()
                return True
        return False

    def _check_ownership(self) -> None:
        has_content = self.path.is_file() and self.path.stat().st_size > 0
        if has_content and not _contains_markers(self.path, self._markers):
            raise InputError(f"{self.description} would overwrite what chainwatch did not write")


class JsonFile(OutputFile):
    """A status or stop file. A failed write is logged once, and does not raise."""

    def __init__(self, path: StrPath, role: str, input_paths: Iterable[StrPath] = ()) -> None:
        super().__init__(path, role, _JSON_MARKERS, input_paths)
        self._is_failing = False

    def read_record(self) -> JsonRecord:
        """Return the stored record, or an empty one if the file is missing or is not JSON."""
        with suppress(OSError, ValueError, TypeError):
            if self.path.is_file():
                return dict(json.loads(self.path.read_bytes()))
        return {}

    def write_record(self, record: JsonRecord) -> bool:
        """Write ``record`` with the current time. Returns whether that succeeded."""
        return self.write_line(format_json_line(record))

    def write_line(self, json_line: str) -> bool:
        """Write a record that is already serialized. Returns whether that succeeded."""
        try:
            self.write_bytes(json_line.encode() + b"\n")
            self._is_failing = False
        except (OSError, InputError) as error:
            if not self._is_failing:
                logger.warning("cannot write %s, continuing: %s", self.description, error)
            self._is_failing = True
        return not self._is_failing


def is_status_or_stop_file(path: StrPath) -> bool:
    """Return whether ``path`` holds a JSON record that chainwatch wrote."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(1) == b"{" and _contains_markers(path, _JSON_MARKERS)
    return False


def _contains_markers(path: StrPath, markers: Iterable[bytes]) -> bool:
    with open(path, "rb") as file:
        head = file.read(_MARKER_SEARCH_BYTES)
        file.seek(max(0, os.fstat(file.fileno()).st_size - _MARKER_SEARCH_BYTES))
        both_ends = head + file.read(_MARKER_SEARCH_BYTES)
    return all(marker in both_ends for marker in markers)
