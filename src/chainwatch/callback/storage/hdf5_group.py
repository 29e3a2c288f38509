"""Append steps to emcee's HDF5 group, in the order that a kill is least likely to corrupt.

`write_rows` reserves the space and writes rows that do not count yet. `commit_steps` then changes
the counters, which makes them part of the chain.
"""

import json
import math
import os
from collections.abc import Sequence
from typing import NamedTuple

import h5py
import numpy as np
from emcee import State

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.callback.storage.step_writer import DATASET_NAMES, ChainEnd, Rows
from chainwatch.common.serialization import convert_to_json_types
from chainwatch.monitor.config import StoredOptions
from chainwatch.sources.emcee.attributes import ADAPTATION_KEY, NAMES_KEY, OPTIONS_KEY
from chainwatch.stats.arrays import Bools, Floats

_MAX_NAME_COUNT = 4000  # an HDF5 attribute holds 64 kB, and a name takes 16 bytes of it
_SPARE_BYTES = 2**18  # for attributes and new index nodes; so large a write is never buffered
_INDEX_BYTES_PER_CHUNK = 256  # several times a chunk's entry in a B-tree that is half full


class BufferedStep(NamedTuple):
    """A copy of one step. The first three fields have the names of their datasets."""

    chain: Floats  # (walkers, parameters)
    log_prob: Floats  # (walkers,)
    blobs: Rows | None
    accepted: Bools  # (walkers,)
    random_state: tuple[object, ...]

    @classmethod
    def from_state(cls, state: State, accepted: Bools) -> BufferedStep:
        blobs = None if state.blobs is None else state.blobs.copy()
        return cls(
            state.coords.copy(), state.log_prob.copy(), blobs, accepted.copy(), state.random_state
        )

    @property
    def byte_count(self) -> int:
        blob_bytes = 0 if self.blobs is None else self.blobs.nbytes
        return self.chain.nbytes + self.log_prob.nbytes + blob_bytes


def read_chain_end(group: h5py.Group) -> ChainEnd:
    return ChainEnd(int(group.attrs["iteration"]), tuple(group["accepted"][...].tolist()))


def matches_blobs(group: h5py.Group, blobs: Rows | None) -> bool:
    """Return whether the group has a dataset for ``blobs``, or has none and needs none."""
    stored_shape = group["blobs"].dtype.shape if "blobs" in group else None
    return stored_shape == (None if blobs is None else blobs.shape[1:])


def write_rows(
    group: h5py.Group,
    start_step: int,
    steps: Sequence[BufferedStep],
    row_count: int,
    options: StoredOptions | None,
    adaptation: Adaptation | None,
) -> None:
    """Write ``steps`` from row ``start_step`` on, with the datasets resized to ``row_count``.

    ``options`` and ``adaptation`` are written if given. Nothing changes until all of it fits.
    """
    datasets = {name: group[name] for name in DATASET_NAMES if name in group}
    changed_attributes = {} if options is None else _find_changed_attributes(group, options)
    adaptation_values = np.array(adaptation.to_stored_values() if adaptation else (), float)
    has_new_length = adaptation_values.size != len(group.attrs.get(ADAPTATION_KEY, ()))

    stop_step = start_step + len(steps)
    added_bytes = sum(
        _estimate_added_bytes(dataset, start_step, stop_step) for dataset in datasets.values()
    )
    if has_new_length:
        added_bytes += adaptation_values.nbytes
    if added_bytes or changed_attributes:
        reserve_space(group.file, added_bytes)

    for name, dataset in datasets.items():
        if len(dataset) != row_count:
            dataset.resize(row_count, axis=0)
        _write_dataset_rows(dataset, start_step, np.array([getattr(step, name) for step in steps]))
    group.attrs.update(changed_attributes)
    if adaptation and has_new_length:
        group.attrs.create(ADAPTATION_KEY, adaptation_values)
    elif adaptation:
        group.attrs.modify(ADAPTATION_KEY, adaptation_values)
    group.file.flush()


def commit_steps(group: h5py.Group, chain_end: ChainEnd, steps: Sequence[BufferedStep]) -> ChainEnd:
    """Add the written ``steps`` to the counters, all in one flush. Returns the chain's new end."""
    step_count = chain_end.step_count + len(steps)
    new_acceptances = np.sum([step.accepted for step in steps], axis=0)
    acceptance_counts = np.add(chain_end.acceptance_counts, new_acceptances)
    # While this dataset is open, its write waits for the flush, as those of the attributes do.
    acceptance_dataset = group["accepted"]
    acceptance_dataset[...] = acceptance_counts
    for index, value in enumerate(steps[-1].random_state):
        # `modify` writes in place, where emcee deletes and creates. Item 0 is a constant name.
        if index > 0 or "random_state_0" not in group.attrs:
            group.attrs.modify(f"random_state_{index}", value)
    group.attrs.modify("iteration", step_count)
    group.file.flush()
    return ChainEnd(step_count, tuple(acceptance_counts.tolist()))


def reserve_space(file: h5py.File, byte_count: int) -> None:
    """Raise OSError unless the file can grow by ``byte_count``, and a margin, for HDF5 to use.

    A write that failed later would leave the index of the old chunks pointing at nothing.
    """
    size = byte_count + _SPARE_BYTES
    scratch_dataset = file.create_dataset(None, (size,), np.uint8)  # anonymous: freed on close
    try:
        scratch_dataset[...] = np.zeros(size, np.uint8)
        if file.driver == "sec2":
            # NFS reports a full disk or quota only when a descriptor is closed.
            os.close(os.dup(file.id.get_vfd_handle()))
    except OSError as error:
        error.add_note(f"{file.filename} cannot grow by {size} bytes. Its stored steps are intact.")
        raise
    finally:
        scratch_dataset.id.close()


def _find_changed_attributes(group: h5py.Group, options: StoredOptions) -> dict[str, object]:
    """Return the attributes to write, so that the group holds ``options``."""
    changed_attributes: dict[str, object] = {}
    names = options.get("names", [])
    if 0 < len(names) <= _MAX_NAME_COUNT and list(group.attrs.get(NAMES_KEY, ())) != names:
        changed_attributes[NAMES_KEY] = names
    json_options = {key: value for key, value in options.items() if key not in ("names", "derived")}
    json_text = json.dumps(convert_to_json_types(json_options))
    if group.attrs.get(OPTIONS_KEY, "{}") != json_text:
        changed_attributes[OPTIONS_KEY] = json_text
    return changed_attributes


def _write_dataset_rows(dataset: h5py.Dataset, start_step: int, rows: Rows) -> None:
    if not dataset.compression:
        if len(rows):
            dataset[start_step : start_step + len(rows)] = rows
        return
    # A compressed chunk moves when it grows, and until the next flush the index points to where it
    # was. So the chunks that hold old rows are flushed on their own, which keeps that time short.
    shared_row_count = _round_up_to_chunk(dataset, start_step) - start_step
    for part in (rows[:shared_row_count], rows[shared_row_count:]):
        if len(part):
            dataset[start_step : start_step + len(part)] = part
            dataset.file.flush()
            start_step += len(part)


def _round_up_to_chunk(dataset: h5py.Dataset, row: int) -> int:
    """Return the first row, from ``row`` on, at which a chunk begins."""
    chunk_length = int(dataset.chunks[0])
    return math.ceil(row / chunk_length) * chunk_length


def _estimate_added_bytes(dataset: h5py.Dataset, start_step: int, stop_step: int) -> int:
    """Return an upper limit on the bytes by which these rows lengthen the file."""
    chunk_length, *chunk_widths = dataset.chunks
    new_row_count = _round_up_to_chunk(dataset, stop_step) - _round_up_to_chunk(dataset, start_step)
    chunk_row_count = new_row_count // chunk_length
    if dataset.compression:
        chunk_row_count += 1  # the last old chunks move
    if chunk_row_count == 0:
        return 0
    chunks_per_row = math.prod(
        math.ceil(size / width) for size, width in zip(dataset.shape[1:], chunk_widths, strict=True)
    )
    chunk_bytes = math.prod(dataset.chunks) * dataset.dtype.itemsize + _INDEX_BYTES_PER_CHUNK
    return int(chunk_row_count * chunks_per_row * chunk_bytes)
