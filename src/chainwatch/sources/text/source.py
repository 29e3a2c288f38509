"""What the text formats share: a header, then rows that are appended."""

import math
import os
from abc import abstractmethod
from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import BinaryIO, NamedTuple, Self

import numpy as np

from chainwatch.accumulator.layout import ChainLayout
from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.errors import InputError
from chainwatch.sources.base import BATCH_BYTES, ChainSource
from chainwatch.stats.arrays import Floats

_MAX_CACHE_BYTES = 64 * 2**20  # of parsed rows, which are often needed again and slow to parse
_TAIL_BYTES = 4096  # that must be unchanged for the file to count as continued


class TextHeader(NamedTuple):
    """What precedes the first row."""

    raw_bytes: bytes
    field_names: list[str]
    parameter_fields: list[int]  # indices into field_names
    layout: ChainLayout
    warm_up_row_count: int = 0
    max_tree_depth: float = math.inf


class TextSource(ChainSource):
    """The complete lines of one chain's file."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self.line_count = 0
        self._path = path
        self._header: TextHeader | None = None
        self._offset = 0  # of the first byte that is not consumed
        self._tail = b""  # the last consumed bytes after the header
        self._cache: list[StepBatch] | None = []  # None once it no longer holds all rows
        self._cache_byte_count = 0

    @property
    def cached_batches(self) -> Sequence[StepBatch]:
        return self._cache or ()

    def release_cache(self) -> None:
        self._cache = None

    def clone_source(self, parameters: slice) -> Self:
        return type(self)(self._path)

    @abstractmethod
    def _read_header(self, file: BinaryIO) -> TextHeader:
        """Parse the start of the file."""

    @abstractmethod
    def _parse_rows(self, lines: list[str]) -> Floats | None:
        """Return the rows among ``lines`` as (rows, fields), or None if there are none."""

    @abstractmethod
    def _create_batch(
        self, table: Floats, lines: list[str], header: TextHeader, start_step: int
    ) -> StepBatch:
        """Convert ``table``, which was parsed from ``lines``."""

    def _trim_partial_line(self, data: bytes) -> bytes:
        """Half of all reads of a live file end in the middle of a number."""
        return data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1]

    def _read_batches(self) -> Generator[StepBatch]:
        with open(self._path, "rb") as file:
            self.modified_time = os.fstat(file.fileno()).st_mtime
            header = self._header
            is_new_run = header is None or not self._is_continued(file, header)
            if header is None or is_new_run:
                header = self._restart_file(file)
            while True:
                file.seek(self._offset)
                data = self._trim_partial_line(file.read(BATCH_BYTES // 4) + file.readline())
                if not (data or is_new_run):
                    return
                is_new_run = False
                yield self._consume_lines(data, header)

    def _is_continued(self, file: BinaryIO, header: TextHeader) -> bool:
        if file.read(len(header.raw_bytes)) != header.raw_bytes:
            return False
        file.seek(self._offset - len(self._tail))
        tail = file.read(len(self._tail))
        # A last line that was consumed without its newline must not have become longer.
        is_line_extended = tail[-1:].strip() and file.read(1).strip()
        return tail == self._tail and not is_line_extended

    def _restart_file(self, file: BinaryIO) -> TextHeader:
        self._header = None
        self._tail = b""
        self._cache = []
        self._cache_byte_count = 0
        self.is_finished = False
        file.seek(0)
        self._header = self._read_header(file)
        self._offset = len(self._header.raw_bytes)
        self.line_count = len(self._header.raw_bytes.splitlines())
        return self._header

    def _consume_lines(self, data: bytes, header: TextHeader) -> StepBatch:
        text = data.decode("utf-8-sig", errors="replace")
        lines = text.splitlines() if "\r" in text else text.removesuffix("\n").split("\n")
        table = self._parse_table(lines, len(header.field_names), self.line_count + 1)
        start_step = self.consumed_step_count if self._tail else 0
        batch = self._create_batch(table, lines, header, start_step)
        self._offset += len(data)
        self._tail = (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        self.line_count += len(lines)
        self.available_step_count = batch.stop_step
        self.is_finished |= b"Elapsed Time" in self._tail  # CmdStan's footer
        self._cache_byte_count += table.nbytes
        if self._cache is not None and self._cache_byte_count <= _MAX_CACHE_BYTES:
            self._cache.append(batch)
        else:
            self._cache = None
        return batch

    def _parse_table(self, lines: list[str], field_count: int, first_line_number: int) -> Floats:
        """Return the rows, or bisect ``lines`` to raise an error that names the first bad one."""
        with suppress(ValueError):
            table = self._parse_rows(lines)
            if table is None:
                return np.empty((0, field_count))
            if table.shape[1] == field_count:
                return table
        middle = len(lines) // 2
        if not middle:
            raise InputError(
                f"line {first_line_number} is not a row of {field_count} numbers: {lines[0][:60]!r}"
            )
        self._parse_table(lines[:middle], field_count, first_line_number)
        return self._parse_table(lines[middle:], field_count, first_line_number + middle)
