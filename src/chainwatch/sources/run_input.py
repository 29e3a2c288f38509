"""One run as the user named it. Its file may be missing, replaced or deleted at any time."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import cast

from numpy.typing import ArrayLike

from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.clock import Clock
from chainwatch.common.errors import InputError, NotStartedError
from chainwatch.common.log import logger
from chainwatch.sources.arrays import create_array_batch
from chainwatch.sources.base import ChainSource, OtherFormatError
from chainwatch.sources.emcee.reader import ReadRequest
from chainwatch.sources.emcee.source import EmceeSource
from chainwatch.sources.formats import FileFormat, detect_format
from chainwatch.sources.labelled import LabelledSource, is_labelled_data
from chainwatch.sources.memory import MemorySource
from chainwatch.sources.samplers import read_sampler_batch
from chainwatch.sources.saved_chain import SavedChainSource
from chainwatch.sources.text.stan import StanSource
from chainwatch.sources.text.weighted import WeightedSource


def format_run_name(path: str, group: str | None) -> str:
    return path if group is None else f"{path} (group {group})"


class RunInput:
    """Owns the source of one run, and counts its resets. It holds no open file between polls.

    ``request`` has an absolute path, or an empty one if the run is the object ``data``. ``name`` is
    for messages, and is empty for a run in memory.
    """

    def __init__(self, name: str, request: ReadRequest, data: object, clock: Clock) -> None:
        self.name = name
        self.request = request
        self.reset_count = 0
        self._data = data
        self.clock = clock
        self._source: ChainSource | None = None

    @property
    def path(self) -> str:
        return self.request.path

    @property
    def shown_path(self) -> str:
        """The path as the user wrote it."""
        return self.name.removesuffix(format_run_name("", self.request.requested_group))

    @property
    def source(self) -> ChainSource | None:
        """None until the file has been opened, and after it was deleted."""
        return self._source

    @property
    def consumed_step_count(self) -> int:
        return self._source.consumed_step_count if self._source else 0

    def poll_batches(self) -> Generator[StepBatch]:
        """Yield the new steps that can be trusted now. A missing or empty file raises."""
        try:
            with self.name_errors():
                try:
                    yield from self._poll_source(self._source or self._open_source())
                except OtherFormatError as error:
                    yield from self._poll_source(self._open_file(error.args[0]))
        except (FileNotFoundError, NotStartedError) as error:
            cause = "was deleted" if isinstance(error, FileNotFoundError) else "was emptied"
            self._record_reset(self.consumed_step_count, cause)
            self._source = None
            raise

    def clone_input(self, parameters: slice) -> RunInput:
        """Return a second cursor at step 0, which reads at least ``parameters``."""
        clone = RunInput(self.name, self.request, self._data, self.clock)
        clone._source = self._source.clone_source(parameters) if self._source else None
        return clone

    def rewind_source(self) -> None:
        """Make the next poll begin at step 0. This does not count as a reset."""
        if self._source:
            self._source = self._source.clone_source(slice(None))

    def close_source(self) -> None:
        """Make the next poll detect the file's format again, and begin at step 0."""
        self._source = None

    @contextmanager
    def name_errors(self) -> Iterator[None]:
        """Prefix an `InputError` that this block raises with the name of the file."""
        try:
            yield
        except InputError as error:
            raise type(error)(f"{self.name}: {error}" if self.name else str(error)) from None

    def _poll_source(self, source: ChainSource) -> Generator[StepBatch]:
        previous_step_count = self.consumed_step_count
        self._source = source
        for batch in source.poll_batches():
            if not batch.start_step:
                self._record_reset(previous_step_count, "was reset or replaced")
            previous_step_count = batch.stop_step
            yield batch

    def _record_reset(self, lost_step_count: int, cause: str) -> None:
        if lost_step_count:
            logger.info(
                "%s %s after %d steps: restarting at step 0", self.name, cause, lost_step_count
            )
            self.reset_count += 1

    def _open_source(self) -> ChainSource:
        data = self._data
        if self.path:
            return self._open_file(detect_format(self.path))
        if is_labelled_data(data):
            return LabelledSource(data, self.clock)
        if isinstance(data, StepBatch):
            return MemorySource(data)
        if hasattr(data, "get_chain"):
            return MemorySource(read_sampler_batch(data, self.request.include_blobs))
        return MemorySource(create_array_batch(cast(ArrayLike, data), None))

    def _open_file(self, file_format: FileFormat) -> ChainSource:
        group = self.request.requested_group
        if group is not None and file_format != "emcee":
            raise InputError(
                f"group={group!r} (--group) selects a chain in an emcee file, but this file has "
                f"the format {file_format}: remove the option"
            )
        match file_format:
            case "emcee":
                return EmceeSource(self.request, self.clock)
            case "netcdf":
                return LabelledSource(self.path, self.clock)
            case "numpy" | "zeus":
                return SavedChainSource(self.path, self.clock)
            case "stan":
                return StanSource(self.path)
            case "weighted":
                return WeightedSource(self.path)
