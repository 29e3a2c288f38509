"""Decide which reads of a live emcee file to trust.

A lock, however brief, can kill the sampler or make it erase its chain. Without one, a read can
overlap a write, and on a network file system the pages of a write arrive in any order.
``docs/architecture.md`` lists the rules that this module implements.
"""

import errno
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress

import numpy as np

from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.clock import Clock
from chainwatch.common.errors import InputError
from chainwatch.common.log import logger
from chainwatch.sources.base import ChainSource, OtherFormatError
from chainwatch.sources.emcee.journal import read_pending_pages
from chainwatch.sources.emcee.read_result import CONFIRMATION_STEP_COUNT, ReadResult
from chainwatch.sources.emcee.reader import FileState, ReadRequest, read_successive_batches
from chainwatch.sources.emcee.validation import InconsistentFileError
from chainwatch.sources.file_signature import FileSignature, drop_cached_pages

WRITE_PROPAGATION_SECONDS = 5.0  # without a change, after which no page is in flight on a slow link
_LIKELY_PROPAGATION_SECONDS = 0.5  # the same, for rows that show no fault during a full read
_ABANDONED_WRITE_SECONDS = 1.0  # without a change in a file that is marked as open for writing
_OLD_FILE_SECONDS = 30.0  # since the modification time, with room for clock skew between machines

_FAST_RETRY_SECONDS = 0.01  # a few steps of the fastest writer
_MAX_FAST_RETRY_COUNT = 5
_MIN_RETRY_SECONDS = 0.02
_MAX_RETRY_SECONDS = 0.25

_TRANSIENT_ERRNOS = frozenset(
    {errno.ESTALE, errno.EIO, errno.EAGAIN, errno.ETIMEDOUT, errno.EMFILE, errno.ENOENT}
)
_LEFT_OPEN_WARNING = (
    "%s is marked as open for writing but does not change: a program holds it open, or its writer "
    "died in the middle of a write. Evaluating the steps that can be read."
)


class EmceeSource(ChainSource):
    """The chain in one group of emcee's HDF5 file."""

    def __init__(self, request: ReadRequest, clock: Clock) -> None:
        super().__init__()
        self._request = request
        self._clock = clock
        self._resolved_path = request.path
        self._signature: FileSignature | None = None  # at the last attempt
        self._signature_time = 0.0  # since when the file is known to have had it
        self._verified_signature: FileSignature | None = None  # with which it held `last_step`
        self._first_step: StepBatch | None = None
        self._unconfirmed_read: ReadResult | None = None  # awaits a second read that agrees
        self._open_reads: Iterator[ReadResult] = iter(())  # from the file while it is open
        self._step_missing_time: float | None = None  # when `last_step` was found missing
        self._has_read_failed = False
        self._is_corruption_suspected = (
            False  # the last read failed although the file was unchanged
        )
        self._fast_retry_count = 0  # consecutive attempts that overlapped a write

    @property
    def is_content_uncertain(self) -> bool:
        return self._step_missing_time is not None or self._is_corruption_suspected

    @property
    def is_caught_up(self) -> bool:
        return super().is_caught_up and self._is_step_count_current

    @property
    def retry_delay(self) -> float | None:
        if self._fast_retry_count:
            return _FAST_RETRY_SECONDS
        unchanged_seconds = self._clock.get_time() - self._signature_time
        if not self.is_caught_up:
            return min(max(unchanged_seconds / 4, _MIN_RETRY_SECONDS), _MAX_RETRY_SECONDS)
        if self.consumed_step_count < self.available_step_count:
            return max(WRITE_PROPAGATION_SECONDS - unchanged_seconds, _MAX_RETRY_SECONDS)
        return None

    def is_file_unchanged(self) -> bool:
        with suppress(OSError):
            return FileSignature.from_path(self._resolved_path) == self._verified_signature
        return False

    def clone_source(self, parameters: slice) -> EmceeSource:
        clone = EmceeSource(self._request._replace(parameters=parameters), self._clock)
        clone._resolved_path = self._resolved_path
        clone._signature = self._signature
        clone._signature_time = self._signature_time
        return clone

    @property
    def _is_step_count_current(self) -> bool:
        return not (self.is_content_uncertain or self._has_read_failed)

    def _read_batches(self) -> Generator[StepBatch]:
        with ExitStack() as open_files:
            while result := self._attempt_read(open_files):
                self._request = self._request._replace(known_group=result.group_name)
                self._step_missing_time = None
                batch = result.batch
                if not batch.start_step:
                    has_steps = batch.stop_step > 0
                    self._first_step = (
                        batch.slice_steps(0, 1).copy_last_step() if has_steps else None
                    )
                yield batch
                if self.consumed_step_count >= result.readable_step_count:
                    return

    def _attempt_read(self, open_files: ExitStack) -> ReadResult | None:
        """Read once, and return the rows that this lets us trust, if any."""
        retry_count = self._fast_retry_count
        self._fast_retry_count = 0
        signature = FileSignature.from_path(self._resolved_path)
        unchanged_seconds = self._track_signature(signature)
        self._has_read_failed = False
        self._is_corruption_suspected = False
        has_changed = signature != self._verified_signature
        if not has_changed and self.consumed_step_count >= self.available_step_count:
            return None

        is_incomplete = signature.is_open_for_writing and not read_pending_pages(
            self._resolved_path
        )
        is_idle = not is_incomplete or unchanged_seconds > _ABANDONED_WRITE_SECONDS
        file_state = FileState(signature.size, is_idle, is_incomplete, has_changed)
        try:
            result = self._read_next_batch(open_files, file_state)
        except Exception as error:  # a torn read can raise anything
            self._has_read_failed = True
            if isinstance(error, OtherFormatError) or _is_transient(error):
                raise
            if is_idle and FileSignature.from_path(self._resolved_path) == signature:
                self._is_corruption_suspected = True
                self._raise_if_permanent(error, signature, unchanged_seconds)
                drop_cached_pages(self._resolved_path)
            else:
                self._schedule_fast_retry(retry_count)
            return None
        if result.resolved_path != self._resolved_path:
            # The signature was that of a file which only links to the chain.
            self._resolved_path = result.resolved_path
            self._has_read_failed = True
            self._schedule_fast_retry(retry_count)
            return None
        return self._select_trusted_rows(
            result, signature, file_state, unchanged_seconds, retry_count
        )

    def _select_trusted_rows(
        self,
        result: ReadResult,
        signature: FileSignature,
        file_state: FileState,
        unchanged_seconds: float,
        retry_count: int,
    ) -> ReadResult | None:
        """Apply the rules to a read that succeeded. The other arguments describe its start."""
        is_stable = (
            file_state.is_writer_idle and FileSignature.from_path(self._resolved_path) == signature
        )
        if not result.is_last_step_missing:
            self._step_missing_time = None
        elif not self._is_reset_certain(result, unchanged_seconds if is_stable else 0):
            drop_cached_pages(self._resolved_path)
            return None

        self._verified_signature = None
        self.available_step_count = result.readable_step_count if is_stable else result.step_count
        valid_step_count = self._count_valid_steps(result, unchanged_seconds) if is_stable else 0
        if is_stable and valid_step_count >= result.batch.stop_step:
            self._verified_signature = signature
            self._unconfirmed_read = None
            if file_state.is_write_incomplete and file_state.has_changed:
                logger.warning(_LEFT_OPEN_WARNING, self._resolved_path)
            return result
        trusted_result = self._select_confirmed_rows(result, valid_step_count, is_stable)
        has_settled_rows = result.settled_step_count > self.consumed_step_count
        if not (trusted_result or is_stable) and (has_settled_rows or not result.batch.start_step):
            self._schedule_fast_retry(retry_count)
        return trusted_result

    def _track_signature(self, signature: FileSignature) -> float:
        """Return the seconds for which the file is known not to have changed."""
        now = self._clock.get_time()
        if signature != self._signature:
            age_seconds = self._clock.get_epoch_time() - signature.modified_time
            is_old = self._signature is None and age_seconds > _OLD_FILE_SECONDS
            self._signature_time = now - 2 * WRITE_PROPAGATION_SECONDS if is_old else now
            self._signature = signature
        self.modified_time = signature.modified_time
        return now - self._signature_time

    def _read_next_batch(self, open_files: ExitStack, file_state: FileState) -> ReadResult:
        """Opening costs a third of a batch's read, so a file that has not changed stays open."""
        if not file_state.has_changed and (result := next(self._open_reads, None)):
            return result
        open_files.close()
        reads = read_successive_batches(self._request, file_state, self.last_step)
        self._open_reads = open_files.enter_context(closing(reads))
        return next(reads)

    def _schedule_fast_retry(self, retry_count: int) -> None:
        self._fast_retry_count = retry_count + 1 if retry_count < _MAX_FAST_RETRY_COUNT else 0

    def _raise_if_permanent(
        self, error: Exception, signature: FileSignature, unchanged_seconds: float
    ) -> None:
        """Raise for an error in an unchanged file, unless a write in flight could explain it."""
        is_wrong_input = isinstance(error, InputError) and not isinstance(
            error, InconsistentFileError
        )
        if unchanged_seconds >= WRITE_PROPAGATION_SECONDS or (
            is_wrong_input and not self.last_step
        ):
            raise _translate_error(error, signature) from error

    def _is_reset_certain(self, result: ReadResult, unchanged_seconds: float) -> bool:
        """Return whether the last step is gone permanently, and not only while a write arrives."""
        now = self._clock.get_time()
        if self._step_missing_time is None:
            self._step_missing_time = now
        if max(unchanged_seconds, now - self._step_missing_time) >= WRITE_PROPAGATION_SECONDS:
            return True
        # The first row of an uncompressed chain never changes within a run.
        first_row = result.batch.slice_steps(0, 1).chain
        if self._first_step is None or result.is_compressed or not first_row.size:
            return False
        is_different = not np.array_equal(self._first_step.chain, first_row, equal_nan=True)
        return is_different and bool(first_row.all())

    def _count_valid_steps(self, result: ReadResult, unchanged_seconds: float) -> int:
        """Return the end of the rows to trust in a file that did not change during the read."""
        if unchanged_seconds >= WRITE_PROPAGATION_SECONDS:
            return result.batch.stop_step
        has_likely_arrived = (
            self._is_full_read_pending and unchanged_seconds >= _LIKELY_PROPAGATION_SECONDS
        )
        zero_row = result.find_first_zero_row(self.last_step)
        if has_likely_arrived:
            return zero_row.step if zero_row.is_suspect else result.batch.stop_step
        if result.is_compressed:
            # A compressed chunk moves when it grows, and another's bytes may lie at its address.
            return min(zero_row.step, result.shared_chunk_stop)
        return zero_row.step

    def _select_confirmed_rows(
        self, result: ReadResult, valid_step_count: int, is_stable: bool
    ) -> ReadResult | None:
        """Return an earlier read that this one confirms, or else this one's valid rows, if any."""
        earlier = self._unconfirmed_read
        if earlier and result.confirms_read(earlier):
            self._unconfirmed_read = None
            return earlier
        if is_stable:
            drop_cached_pages(self._resolved_path)
        if valid_step_count > result.batch.start_step:
            self._unconfirmed_read = None
            return result.truncate_steps(valid_step_count)
        may_yet_confirm = (
            earlier is not None
            and result.batch.start_step == earlier.batch.start_step < earlier.batch.stop_step
            and 0 <= result.step_count - earlier.step_count < CONFIRMATION_STEP_COUNT
        )
        if not may_yet_confirm:
            settled_result = result.truncate_steps(result.settled_step_count)
            self._unconfirmed_read = result if is_stable else settled_result
        return None


def _is_transient(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in _TRANSIENT_ERRNOS


def _translate_error(error: Exception, signature: FileSignature) -> Exception:
    if isinstance(error, InputError | MemoryError):
        return error
    if signature.is_open_for_writing:
        return InputError(f"corrupted by a writer that died in the middle of a write ({error})")
    cause = "truncated" if "truncated" in str(error) else "corrupt or truncated"
    return InputError(f"this HDF5 file is {cause}: {error}")
