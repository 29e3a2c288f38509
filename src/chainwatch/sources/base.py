"""The cursor that every format implements."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from zipfile import BadZipFile

from chainwatch.accumulator.layout import ChainLayout
from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.errors import InputError

BATCH_BYTES = 8 * 2**20  # the target size of one batch
_RETRY_SECONDS = 0.05  # between polls while a read is incomplete


class ChainSource(ABC):
    """Yields the steps of one run in order, and starts again at step 0 when the run is reset."""

    def __init__(self) -> None:
        self.layout: ChainLayout | None = None
        self.consumed_step_count = 0  # yielded since the run began
        self.available_step_count = 0  # that the run was last seen to hold
        self.last_step: StepBatch | None = None  # the last one yielded
        self.is_finished = False  # the run states that no more steps will come
        self.modified_time: float | None = None  # of the file, in seconds since the epoch
        self._is_poll_incomplete = False
        # No verdict may rest on only the early part of a file that was found full.
        self._is_full_read_pending = True
        self._full_read_step_count: int | None = None

    @property
    def is_content_uncertain(self) -> bool:
        """Whether the consumed steps seem lost, though a write that is in flight may explain it."""
        return False

    @property
    def is_caught_up(self) -> bool:
        """Whether the consumed steps represent the run as it now is, so that a verdict holds."""
        return not (self._is_poll_incomplete or self._is_full_read_pending)

    @property
    def retry_delay(self) -> float | None:
        """Seconds after which a poll may give more even if the file does not change, or None."""
        return None if self.is_caught_up else _RETRY_SECONDS

    @property
    def cached_batches(self) -> Sequence[StepBatch]:
        """All consumed steps if they are in memory, and otherwise nothing."""
        return ()

    def is_file_unchanged(self) -> bool:
        """Return True if a poll would certainly find nothing. This is much cheaper than one."""
        return False

    def release_cache(self) -> None:
        """Free the `cached_batches`, if they can be read again."""
        return

    @abstractmethod
    def clone_source(self, parameters: slice) -> ChainSource:
        """Return a cursor at step 0 of the same run, which reads at least ``parameters``."""

    def request_full_read(self) -> None:
        """Count as caught up only after all steps that the next poll finds are consumed."""
        self._is_full_read_pending = True
        self._full_read_step_count = None

    def poll_batches(self) -> Generator[StepBatch]:
        """Yield the new steps that can be trusted now. The caller may stop after any batch."""
        self._is_poll_incomplete = True
        with closing(self._read_batches()) as batches:
            for batch in batches:
                self._record_batch(batch)
                yield batch
        self._is_poll_incomplete = False
        if self._is_full_read_pending and self.layout and self._is_step_count_current:
            self._is_full_read_pending = self.consumed_step_count < self._latch_full_read_target()

    @property
    def _is_step_count_current(self) -> bool:
        """Whether the last poll could determine `available_step_count`."""
        return True

    @abstractmethod
    def _read_batches(self) -> Generator[StepBatch]:
        """Yield the steps after `consumed_step_count`, in batches of bounded size."""

    def _record_batch(self, batch: StepBatch) -> None:
        if not batch.start_step:
            self.request_full_read()
        self.layout = batch.layout
        self.consumed_step_count = batch.stop_step
        if not batch.stop_step:
            self.last_step = None
        elif len(batch.chain):
            self.last_step = batch.copy_last_step()
        self._latch_full_read_target()

    def _latch_full_read_target(self) -> int:
        """The target is the first step count seen, as a fast writer is never overtaken."""
        if self._full_read_step_count is None:
            self._full_read_step_count = self.available_step_count
        return min(self._full_read_step_count, self.available_step_count)


class OtherFormatError(Exception):
    """An HDF5 file turns out to be of the format that the argument names, and not emcee's."""


@contextmanager
def translate_read_errors() -> Iterator[None]:
    """Turn the errors that libraries raise on a corrupt file into an `InputError`."""
    try:
        yield
    except InputError, PermissionError, FileNotFoundError:
        raise
    except (ValueError, OSError, EOFError, KeyError, BadZipFile, zlib.error) as error:
        if "pickle" in str(error):
            raise InputError("it holds Python objects, which are never unpickled") from None
        raise InputError(f"this file is corrupt or truncated: {error}") from None
