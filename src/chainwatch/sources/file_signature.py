"""A file seen from outside: whether it has changed, and whether an HDF5 writer has it open."""

import os
from contextlib import suppress
from typing import NamedTuple

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"

_HEAD_BYTES = 96  # the size of the largest common superblock
_VERSION_OFFSET = 8
_FLAGS_OFFSET_BEFORE_VERSION_2 = 20
_FLAGS_OFFSET = 11
_MIN_USER_BLOCK_BYTES = 512
_SAVE_TIMEOUT_SECONDS = 10.0  # without a change, after which a file being saved has lost its writer


class FileSignature(NamedTuple):
    """Two equal signatures mean that the file did not change between them."""

    head: bytes  # the HDF5 superblock, or else the start of the file
    inode: int
    size: int
    modified_ns: int

    @classmethod
    def from_path(cls, path: str) -> FileSignature:
        # Unlike stat, open makes a network file system revalidate its cache.
        with open(path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            head = file.read(_HEAD_BYTES)
            # A user block may precede the superblock. Its size is a power of two.
            offset = _MIN_USER_BLOCK_BYTES
            while not head.startswith(HDF5_MAGIC) and offset < status.st_size:
                file.seek(offset)
                candidate = file.read(_HEAD_BYTES)
                if candidate.startswith(HDF5_MAGIC):
                    head = candidate
                offset *= 2
        return cls(head, status.st_ino, status.st_size, status.st_mtime_ns)

    @property
    def modified_time(self) -> float:
        """Seconds since the epoch."""
        return self.modified_ns / 1e9

    @property
    def is_hdf5(self) -> bool:
        return self.head.startswith(HDF5_MAGIC)

    @property
    def is_open_for_writing(self) -> bool:
        """The superblock's consistency flag, whose offset depends on the superblock's version."""
        if not self.is_hdf5 or len(self.head) <= _FLAGS_OFFSET_BEFORE_VERSION_2:
            return False
        version = self.head[_VERSION_OFFSET]
        offset = _FLAGS_OFFSET_BEFORE_VERSION_2 if version < 2 else _FLAGS_OFFSET
        return self.head[offset] != 0

    def is_being_saved(self, epoch_time: float) -> bool:
        """Return whether a writer has the file open, and has changed it recently."""
        return self.is_open_for_writing and epoch_time - self.modified_time < _SAVE_TIMEOUT_SECONDS


def drop_cached_pages(path: str) -> None:
    """Evict the file from the page cache. NFS 3 keeps pages that it fetched half written."""
    with suppress(OSError, AttributeError), open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
