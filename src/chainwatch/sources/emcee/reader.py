"""Read the rows of an emcee file that follow a known step. Nothing here decides on trust."""

from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.errors import NotStartedError
from chainwatch.sources.base import BATCH_BYTES
from chainwatch.sources.emcee import attributes
from chainwatch.sources.emcee.groups import find_chain_group
from chainwatch.sources.emcee.hdf5 import Hdf5Node
from chainwatch.sources.emcee.read_result import ReadResult
from chainwatch.sources.emcee.validation import (
    InconsistentFileError,
    check_steps_written,
    read_step_count,
)


class ReadRequest(NamedTuple):
    """Which chain to read, and which of its columns."""

    path: str
    requested_group: str | None
    include_blobs: bool
    names: tuple[str, ...] | None  # the sampler's, which override the file's
    parameters: slice = slice(None)
    known_group: str | None = None  # that held the chain at the last trusted read


class FileState(NamedTuple):
    """What is known about the file from outside, just before it is opened."""

    size: int
    is_writer_idle: bool
    is_write_incomplete: bool  # it is marked as open for writing, and no journal completes it
    has_changed: bool  # since it was last known to hold the last consumed row


class _ChainGroup:
    """The datasets of a chain in an open file."""

    def __init__(self, root: Hdf5Node, request: ReadRequest) -> None:
        name = request.known_group
        node = root.get_node(name) if name else None
        if not (name and node):
            name = find_chain_group(root, request.requested_group)
            node = root.get_node(name)
        chain_node = node.get_node("chain") if node else None
        log_prob = node.get_dataset("log_prob") if node else None
        if node is None or chain_node is None or log_prob is None:
            raise InconsistentFileError(f"the group {name!r} has lost its chain")
        self.name = name
        self.node = node
        self.resolved_path = chain_node.path
        self.chain = chain_node.item
        self.step_count = read_step_count(node.item, self.chain, log_prob)
        self._log_prob = log_prob
        self._parameters = request.parameters
        self._blobs = node.get_dataset("blobs") if request.include_blobs else None
        if request.include_blobs and self._blobs is None and not self.step_count:
            raise NotStartedError("it has no steps yet, so emcee has not yet stored any blobs")
        datasets = [item for item in (self.chain, log_prob, self._blobs) if item is not None]
        self._chunk_lengths: list[int] = [(dataset.chunks or [1])[0] for dataset in datasets]

    @property
    def settled_step_count(self) -> int:
        """The rows in chunks that the writer has left."""
        last_row = self.step_count - 1
        return max(0, min(last_row // length * length for length in self._chunk_lengths))

    def get_chunk_stop(self, step: int) -> int:
        """Return the first row, from ``step`` on, at which a chunk of any dataset begins."""
        return min(-(-step // length) * length for length in self._chunk_lengths)

    def get_batch_stop(self, start_step: int) -> int:
        """Return the chunk boundary that lies about `BATCH_BYTES` after ``start_step``."""
        _, walker_count, parameter_count = self.chain.shape
        chunk_length = self._chunk_lengths[0]
        chunk_count = max(1, BATCH_BYTES // (8 * walker_count * parameter_count * chunk_length))
        return int((start_step // chunk_length + chunk_count) * chunk_length)

    def read_rows(self, start_step: int, stop_step: int) -> StepBatch:
        rows = slice(start_step, stop_step)
        blobs = None if self._blobs is None else self._blobs[rows]
        chain = self.chain[rows, :, self._parameters]
        return StepBatch.from_arrays(start_step, chain, self._log_prob[rows], blobs)

    def has_lost_step(self, step: StepBatch) -> bool:
        if self.step_count < step.stop_step:
            return True
        return not self.read_rows(step.start_step, step.stop_step).has_same_draws(step)


def read_successive_batches(
    request: ReadRequest, file_state: FileState, last_step: StepBatch | None
) -> Generator[ReadResult]:
    """Yield the batches after ``last_step``, or from step 0 if the file no longer holds that.

    The file is opened once, so each further result is valid only while its signature is unchanged.
    """
    with ExitStack() as open_files:
        group = _ChainGroup(Hdf5Node.open_root(request.path, open_files), request)
        parameter_count = group.chain.shape[2]
        is_compressed = bool(group.chain.compression)
        # An interrupted write can corrupt a whole compressed chunk, but one row of a plain one.
        is_last_chunk_valid = not (file_state.is_write_incomplete and is_compressed)
        is_all_readable = file_state.is_writer_idle and is_last_chunk_valid
        readable_step_count = group.step_count if is_all_readable else group.settled_step_count

        is_last_step_missing = False
        # Beside a writer, a row beyond the readable ones may be torn, so it proves nothing.
        if last_step and file_state.has_changed:
            may_be_torn = readable_step_count < last_step.stop_step <= group.step_count
            is_last_step_missing = not may_be_torn and group.has_lost_step(last_step)
        if last_step and not is_last_step_missing:
            start_step = last_step.stop_step
            names = last_step.layout.names
            stored_options = last_step.layout.stored_options
        else:
            check_steps_written(group.chain, group.step_count, file_state.size)
            start_step = 0
            names = request.names or attributes.read_parameter_names(group.node, parameter_count)
            stored_options = attributes.read_stored_options(group.node)
        adaptation = attributes.read_adaptation(group.node)

        while True:
            stop_step = max(start_step, min(readable_step_count, group.get_batch_stop(start_step)))
            batch = group.read_rows(start_step, stop_step).replace_layout(
                parameter_count=parameter_count, names=names, stored_options=stored_options
            )
            yield ReadResult(
                group_name=group.name,
                resolved_path=group.resolved_path,
                step_count=group.step_count,
                settled_step_count=group.settled_step_count,
                readable_step_count=readable_step_count,
                batch=replace(batch, adaptation=adaptation),
                is_last_step_missing=is_last_step_missing,
                is_compressed=is_compressed,
                shared_chunk_stop=group.get_chunk_stop(start_step),
            )
            start_step = stop_step
            is_last_step_missing = False
