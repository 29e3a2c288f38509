"""Migration of the journal that chainwatch 0.2.0 left beside a file if it was killed in a write.

The journal holds the pages that the write was changing. Its bytes are a header (`_MAGIC`, then the
file's size, the offset of its new tail, and a checksum of the rest), one record per page write
(offset, length, old bytes, new bytes), and a CRC-32 of both.
"""

import mmap
import os
import struct
import zlib
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chainwatch.stats.arrays import Bools

_MAGIC = b"chainwatch journal 1\n"
_PAGE_BYTES = 4096
_HEADER = struct.Struct("<QQI")
_RECORD = struct.Struct("<QI")
_CRC = struct.Struct("<I")
_SAMPLED_PAGE_COUNT = 64  # spread over the file, to tell it from another chain of the same size

Pages = dict[int, bytes]  # by offset


def read_pending_pages(path: str) -> Pages:
    """Return the pages still to be written: none, unless a complete journal matches this file."""
    journal = _read_journal(path) or b""
    body = journal[: -_CRC.size]
    if not body.startswith(_MAGIC) or _CRC.pack(zlib.crc32(body)) != journal[-_CRC.size :]:
        return {}
    file_size, tail_offset, expected_checksum = _HEADER.unpack_from(body, len(_MAGIC))
    if os.path.getsize(path) != file_size:
        return {}
    file_bytes = np.memmap(path, mode="r", shape=file_size)
    pages: Pages = {}
    is_known_byte: dict[int, Bools] = {}
    position = len(_MAGIC) + _HEADER.size
    while position < len(body):
        offset, length = _RECORD.unpack_from(body, position)
        position += _RECORD.size
        old_and_new = np.frombuffer(body, np.uint8, 2 * length, position).reshape(2, -1)
        position += 2 * length
        pages[offset] = old_and_new[1].tobytes()
        # The write may have been interrupted anywhere, but each byte must be an old or a new one.
        matches = (file_bytes[offset : offset + length] == old_and_new).any(axis=0)
        is_known_byte[offset] = is_known_byte.get(offset, False) | matches
    checksum = _compute_file_checksum(file_bytes, tail_offset, pages.keys())
    is_same_file = checksum == expected_checksum and all(map(np.all, is_known_byte.values()))
    return pages if is_same_file else {}


def map_with_pages(path: str, pages: Pages) -> mmap.mmap:
    """Map the file as it would be with ``pages`` written. Only a private copy is changed."""
    with open(path, "rb") as file:
        view = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    for offset, page in pages.items():
        view[offset : offset + len(page)] = page
    return view


def apply_journal(path: str) -> bool:
    """Write the pending pages, and remove the journal and its lock. Returns whether any were."""
    journal = _read_journal(path)
    if journal is None or not _MAGIC.startswith(journal[: len(_MAGIC)]):
        return False
    pages = read_pending_pages(path)
    if pages:
        with open(path, "r+b") as file:
            for offset, page in pages.items():
                file.seek(offset)
                file.write(page)
            file.flush()
            os.fsync(file.fileno())
    for suffix in ("-journal", "-lock"):
        with suppress(OSError):
            os.remove(os.path.realpath(path) + suffix)
    return bool(pages)


def _read_journal(path: str) -> bytes | None:
    journal_path = Path(f"{os.path.realpath(path)}-journal")
    return journal_path.read_bytes() if journal_path.is_file() else None


def _compute_file_checksum(
    file_bytes: NDArray[np.uint8], tail_offset: int, changed_offsets: Set[int]
) -> int:
    page_count = tail_offset // _PAGE_BYTES
    sampled_offsets = {
        index * page_count // _SAMPLED_PAGE_COUNT * _PAGE_BYTES
        for index in range(_SAMPLED_PAGE_COUNT)
    }
    checksum = zlib.crc32(file_bytes[tail_offset:].data)
    for offset in sorted(sampled_offsets - changed_offsets):
        checksum = zlib.crc32(file_bytes[offset : offset + _PAGE_BYTES].data, checksum)
    return checksum
