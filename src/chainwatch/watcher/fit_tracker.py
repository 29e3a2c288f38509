"""What is known about one fit: its growth, its read errors and its latest verdict."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from chainwatch.common.clock import Clock
from chainwatch.common.errors import InputError, describe_error
from chainwatch.convergence.report import Report
from chainwatch.monitor.full_read import READ_TIMEOUT_SECONDS
from chainwatch.monitor.schedule import compute_next_check_step
from chainwatch.monitor.source_reader import SourceReader
from chainwatch.sources.run_input import RunInput, format_run_name
from chainwatch.watcher.growth import GrowthTracker

_COPY_GRACE_SECONDS = 1.0  # for which a file that is being copied in may look truncated
# A sampler takes a few more steps before it obeys a signal. A verdict that passed narrowly may fail
# narrowly on those, so it stands for this much growth, unless a blocking problem appears.
_TRAILING_GROWTH_FACTOR = 1.1


def get_run_key(run_input: RunInput, index: int) -> str:
    """Return a name for the run that a later watcher of the same file would give it too."""
    return format_run_name(run_input.path, run_input.request.requested_group) or f"run {index + 1}"


class FitTracker:
    """Polls and evaluates one fit on request. Neither operation waits or raises.

    A verification is a full read followed by an evaluation. It may take several polls, and it
    establishes that `report` describes the files as they were when it was requested.
    """

    def __init__(
        self, reader: SourceReader, growth: GrowthTracker, may_give_up: bool, clock: Clock
    ) -> None:
        self.reader = reader
        self.growth = growth
        self.report = Report(criteria=reader.evaluator.config.criteria)
        self.chain_ids: list[str | None] = []  # as of `report`
        self.is_persistently_blocked = False
        self.next_check_step = 0
        self.generation = 0  # increases whenever `report` is discarded
        self.reset_count = 0
        self.evaluation_count = 0
        self.error: Exception | None = None  # of the last poll or evaluation
        self.is_error_permanent = False
        self.verified_time = -math.inf
        self._may_give_up = may_give_up
        self._clock = clock
        self._run_reset_counts = self._get_run_reset_counts()
        self._reader_reset_count = 0
        self._evaluated_step_counts: list[int] | None = None
        self._signalled_step_count = 0
        self._has_been_read = False
        self._has_poll_failed = False
        self._error_time = 0.0
        self._verification_time: float | None = clock.get_time()  # when it was requested
        self._read_deadline = math.inf

    @property
    def runs(self) -> dict[str, RunInput]:
        return {get_run_key(item, index): item for index, item in enumerate(self.reader.inputs)}

    @property
    def is_decided(self) -> bool:
        """Whether the latest verdict calls for a stop."""
        return self.report.converged or self.is_persistently_blocked

    @property
    def is_content_uncertain(self) -> bool:
        """Whether the files may no longer hold the steps that were evaluated."""
        return bool(self.error) or any(
            source.is_content_uncertain for source in self.reader.sources
        )

    @property
    def is_verifying(self) -> bool:
        return self._verification_time is not None

    @property
    def is_finished(self) -> bool:
        """Whether every run states that no more steps will come."""
        return all(item.source and item.source.is_finished for item in self.reader.inputs)

    @property
    def is_error_tentative(self) -> bool:
        """Whether a file that was never usable may still be in the middle of being copied."""
        return self._is_unusable_file_error and not self.is_error_permanent

    @property
    def retry_delay(self) -> float | None:
        """Seconds after which a poll may give more even if no file changes, or None."""
        return None if self._has_poll_failed else self.reader.retry_delay

    @property
    def consumed_step_count(self) -> int:
        """Of the shortest run."""
        return min(run_input.consumed_step_count for run_input in self.reader.inputs)

    @property
    def can_evaluate(self) -> bool:
        """Whether an evaluation would give a valid report that differs from the latest."""
        reader = self.reader
        is_readable = not self.error and len(reader.sources) == len(reader.inputs)
        has_new_steps = self._get_consumed_step_counts() != self._evaluated_step_counts
        return is_readable and has_new_steps and reader.is_caught_up

    def request_verification(self) -> None:
        if not self.is_verifying:
            self._verification_time = self._clock.get_time()
            self.reader.request_full_read()

    def poll_sources(self, elapsed_seconds: float) -> bool:
        """Read what is new. Returns whether a run has grown."""
        now = self._clock.get_time()
        with self._record_errors():
            self.reader.poll_sources()
            self._check_read_timeout(now)
        self._detect_resets()
        step_counts = None
        if self.reader.is_caught_up and not self.error:
            step_counts = {
                key: run_input.source.available_step_count if run_input.source else 0
                for key, run_input in self.runs.items()
            }
            self._has_been_read |= any(step_counts.values())
        has_new_steps = self.growth.record_poll(step_counts, now, elapsed_seconds)
        self._complete_verification()
        return has_new_steps

    def evaluate_fit(self) -> None:
        """Compute a new report. The reader must hold its statistics."""
        evaluator = self.reader.evaluator
        with self._record_errors():
            report = self.reader.compute_report()
            id_pairs = zip(self.chain_ids, evaluator.chain_ids, strict=False)
            if any(old_id and old_id != new_id for old_id, new_id in id_pairs):
                # The file was replaced while its statistics were being rebuilt.
                self._discard_verdict(is_reset=True)
            if not self._is_signalled_verdict_kept(report):
                self.report = report
                is_blocked = self._may_give_up and evaluator.is_persistently_blocked(report)
                self.is_persistently_blocked = is_blocked
            self.evaluation_count += 1
            self.chain_ids = evaluator.chain_ids
            self.next_check_step = compute_next_check_step(report)
            self._evaluated_step_counts = self._get_consumed_step_counts()
        self._complete_verification()

    def record_signal(self) -> None:
        self._signalled_step_count = self.report.steps

    def _is_signalled_verdict_kept(self, report: Report) -> bool:
        if report.converged or report.steps > _TRAILING_GROWTH_FACTOR * self._signalled_step_count:
            return False
        return self.is_persistently_blocked or (self.report.converged and not report.blocked)

    def _get_consumed_step_counts(self) -> list[int]:
        return [run_input.consumed_step_count for run_input in self.reader.inputs]

    def _get_run_reset_counts(self) -> dict[str, int]:
        return {key: run_input.reset_count for key, run_input in self.runs.items()}

    def _detect_resets(self) -> None:
        reset_counts = self._get_run_reset_counts()
        is_reset = self.reader.reset_count != self._reader_reset_count
        if not is_reset and reset_counts == self._run_reset_counts:
            return
        for key, reset_count in reset_counts.items():
            if reset_count > self._run_reset_counts.get(key, 0):
                self.growth.reset_run(key)
        self._run_reset_counts = reset_counts
        self._reader_reset_count = self.reader.reset_count
        self._discard_verdict(is_reset)

    def _discard_verdict(self, is_reset: bool) -> None:
        self.report = Report(criteria=self.reader.evaluator.config.criteria)
        self.chain_ids = []
        self.is_persistently_blocked = False
        self.next_check_step = 0
        self.generation += 1
        if is_reset:
            self.reset_count += 1
        self._evaluated_step_counts = None
        self._signalled_step_count = 0

    def _check_read_timeout(self, now: float) -> None:
        if self.reader.is_caught_up or self.reader.has_backlog:
            self._read_deadline = math.inf
        self._read_deadline = min(self._read_deadline, now + READ_TIMEOUT_SECONDS)
        if now > self._read_deadline:
            names = ", ".join(run_input.name for run_input in self.reader.inputs)
            raise InputError(f"no consistent read of {names} within {READ_TIMEOUT_SECONDS:.0f} s")

    def _complete_verification(self) -> None:
        is_complete = self.error or (self.reader.is_caught_up and not self.can_evaluate)
        if self._verification_time is not None and is_complete:
            self.verified_time = self._verification_time
            self._verification_time = None

    @property
    def _is_unusable_file_error(self) -> bool:
        return isinstance(self.error, InputError | PermissionError) and not self._has_been_read

    @contextmanager
    def _record_errors(self) -> Iterator[None]:
        """An I/O error may pass, as may any bad content in a file that was usable before."""
        try:
            yield
        except Exception as error:  # a corrupt file can raise anything, and must stop no other fit
            now = self._clock.get_time()
            if self.error is None or describe_error(error) != describe_error(self.error):
                self._error_time = now
            self.error = error
            self._has_poll_failed = True
            has_lasted = now - self._error_time > _COPY_GRACE_SECONDS
            is_unexpected = not isinstance(error, InputError | OSError)
            self.is_error_permanent = is_unexpected or (self._is_unusable_file_error and has_lasted)
        else:
            self._has_poll_failed = False
            # A poll that only waits for a consistent read has not shown that the error is gone.
            if self.reader.is_caught_up or self.reader.has_backlog:
                self.error = None
                self.is_error_permanent = False
