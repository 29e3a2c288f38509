"""Open an HDF5 file without a lock, and follow links within it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import h5py

from chainwatch.sources.emcee.journal import map_with_pages, read_pending_pages

MAX_DEPTH = 16  # of groups and links, which may form a cycle
_CHUNK_CACHE_BYTES = 2**20  # the largest chunk that h5py chooses; each is read only once


@contextmanager
def open_without_lock(path: str) -> Iterator[h5py.File]:
    """Open ``path`` for reading, as it will be once its journal, if any, is applied."""
    pages = read_pending_pages(path)
    # HDF5 takes no lock on a Python file object, whatever HDF5_USE_FILE_LOCKING says.
    with (
        map_with_pages(path, pages) if pages else open(path, "rb", buffering=0) as file_object,
        h5py.File(file_object, "r", rdcc_nbytes=_CHUNK_CACHE_BYTES) as file,
    ):
        yield file


class Hdf5Node(NamedTuple):
    """A group or dataset, with the path of the file that really holds it."""

    item: h5py.Group | h5py.Dataset
    path: str
    open_files: ExitStack  # keeps linked files open

    @classmethod
    def open_root(cls, path: str, open_files: ExitStack) -> Hdf5Node:
        return cls(open_files.enter_context(open_without_lock(path)), path, open_files)

    def get_node(self, name: str, depth: int = 0) -> Hdf5Node | None:
        """Return the node at the relative path ``name``, or None."""
        node: Hdf5Node | None = self
        for part in filter(None, name.split("/")):
            node = node._get_child(part, depth) if node else None
        return node

    def get_dataset(self, name: str) -> h5py.Dataset | None:
        node = self.get_node(name)
        return node.item if node and isinstance(node.item, h5py.Dataset) else None

    def _get_child(self, name: str, depth: int) -> Hdf5Node | None:
        if not isinstance(self.item, h5py.Group) or depth > MAX_DEPTH:
            return None
        link = self.item.get(name, getlink=True)
        if isinstance(link, h5py.ExternalLink):
            # HDF5 itself cannot follow an external link from a file object.
            path = os.path.join(os.path.dirname(self.path), link.filename)
            if not os.path.isfile(path):
                return None
            return Hdf5Node.open_root(path, self.open_files).get_node(link.path, depth + 1)
        child = self.item.get(name) if link else None
        return None if child is None else self._replace(item=child)
