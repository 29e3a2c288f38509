"""An append-only list of records that a process shares with its workers."""

import mmap
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import reduction
from typing import IO, Protocol


class _InheritedDescriptor(Protocol):
    def detach(self) -> int: ...


class SharedLog[Record]:
    """Pickles in a temporary file without a name, which cannot outlive its processes.

    A forked worker inherits the descriptor. A spawned one receives it by unpickling this object
    as it starts.
    """

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self._file = file or tempfile.TemporaryFile("a+b", buffering=0, prefix="chainwatch-")  # noqa: SIM115
        self._file_status = os.fstat(self._file.fileno())
        self._read_offset = 0

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object]]:
        if sys.platform == "win32":
            return _open_by_name, (self._file.name,)
        return _open_descriptor, (reduction.DupFd(self._file.fileno()),)

    @property
    def is_open(self) -> bool:
        """False also if a worker has closed the descriptor, which may now be another file's."""
        with suppress(OSError, ValueError):
            return os.path.samestat(os.fstat(self._file.fileno()), self._file_status)
        return False

    def append_record(self, record: Record) -> None:
        """One write in append mode, so the records of several processes do not interleave."""
        if self.is_open:
            self._file.write(pickle.dumps(record))

    def read_new_records(self) -> list[Record]:
        """Return the complete records that this process has not read yet."""
        records: list[Record] = []
        if not self.is_open or os.fstat(self._file.fileno()).st_size == self._read_offset:
            return records
        # All processes share the descriptor's offset. A memory map has its own.
        with (
            suppress(OSError, EOFError, pickle.UnpicklingError),
            mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as contents,
        ):
            contents.seek(self._read_offset)
            while True:
                records.append(pickle.load(contents))
                self._read_offset = contents.tell()
        return records

    def close(self) -> None:
        if self.is_open:
            self._file.close()


def _open_descriptor(inherited: _InheritedDescriptor) -> SharedLog[object]:
    descriptor = inherited.detach()
    os.set_inheritable(descriptor, False)
    # It stays open until the worker exits.
    return SharedLog(os.fdopen(descriptor, "a+b", buffering=0, closefd=False))


if sys.platform == "win32":

    def _open_by_name(path: str) -> SharedLog[object]:
        """On Windows the file keeps its name until its last handle is closed."""
        descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_BINARY | os.O_TEMPORARY)
        return SharedLog(os.fdopen(descriptor, "a+b", buffering=0, closefd=False))
