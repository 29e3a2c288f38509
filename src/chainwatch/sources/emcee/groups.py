"""Find the groups of an HDF5 file that hold an emcee chain."""

from collections.abc import Iterator
from contextlib import ExitStack

import h5py

from chainwatch.common.errors import InputError, NotStartedError
from chainwatch.common.formatting import format_list
from chainwatch.sources.base import OtherFormatError
from chainwatch.sources.emcee.hdf5 import MAX_DEPTH, Hdf5Node
from chainwatch.sources.emcee.validation import InconsistentFileError

_DRAW_AXES = ("posterior/draw", "draw")  # of ArviZ's groups, and of a bare Dataset


def find_chain_group(root: Hdf5Node, requested_name: str | None) -> str:
    """Return the name of the chain's group, which may lie at any depth."""
    if not len(root.item):
        raise NotStartedError("this HDF5 file is empty: it holds no emcee chain")
    if requested_name is not None and _holds_chain(root.get_node(requested_name)):
        return requested_name
    groups = dict(_walk_groups(root, "", set()))
    chain_names = _select_chain_names(groups)
    if not chain_names:
        if root.get_node("logprob") and root.get_node("samples"):
            raise OtherFormatError("zeus")
        if any(map(root.get_node, _DRAW_AXES)):
            raise OtherFormatError("netcdf")
        contents = format_list(list(groups)[1:] or list(root.item), 20)
        raise InconsistentFileError(
            f"not an emcee file: no group has the datasets 'chain' and 'log_prob' "
            f"(it holds {contents})"
        )
    listing = format_list(chain_names, 20)
    if requested_name is not None:
        raise InputError(f"no chain in group {requested_name!r}; the groups are {listing}")
    if len(chain_names) > 1:
        raise InputError(
            f"{listing} each hold a chain: give --group or group=, or --each for separate fits"
        )
    return chain_names[0]


def list_chain_groups(path: str) -> list[str]:
    """Return the names of all groups that hold a chain. A read that overlaps a write may raise."""
    with ExitStack() as open_files:
        root = Hdf5Node.open_root(path, open_files)
        return _select_chain_names(dict(_walk_groups(root, "", set())))


def _walk_groups(
    node: Hdf5Node, name: str, visited: set[h5py.Group]
) -> Iterator[tuple[str, Hdf5Node]]:
    if node.item in visited or name.count("/") >= MAX_DEPTH:
        return
    visited.add(node.item)
    yield name, node
    for key in node.item:
        child = node.get_node(key)
        if child and isinstance(child.item, h5py.Group):
            yield from _walk_groups(child, f"{name}/{key}".lstrip("/"), visited)


def _select_chain_names(groups: dict[str, Hdf5Node]) -> list[str]:
    return [name or "/" for name, group in groups.items() if _holds_chain(group)]


def _holds_chain(node: Hdf5Node | None) -> bool:
    return bool(node and all(node.get_dataset(name) is not None for name in ("chain", "log_prob")))
