"""End a running sampler at an instant when its file is consistent.

A plain signal can arrive in the middle of a write and destroy the chain. So the process is frozen
first, and is ended only if its file is closed. This is the only action that blocks the loop: it
applies to a single fit, and a sampler must never stay frozen while the loop's caller runs.
"""

import time

from chainwatch.common.log import logger
from chainwatch.sources.emcee.source import EmceeSource
from chainwatch.watcher.fit_tracker import FitTracker
from chainwatch.watcher.process import UnsafeStopError, WriterProcess
from chainwatch.watcher.stop_sequence import StopAction

_ROUTINE_PROBE_SECONDS = 0.05  # after each poll that finds new steps
_DECIDED_PROBE_SECONDS = 0.5  # a slow sampler opens its file seldom and briefly
_FROZEN_READ_SECONDS = 1.5  # after which the process is resumed, and the stop is tried again
_EXIT_TIMEOUT_SECONDS = 10.0


class ProcessStopAction(StopAction):
    """Sends SIGTERM to the writer. It needs no delay, as it evaluates the file that is left."""

    confirmation_seconds = 0.0

    def __init__(self, writer: WriterProcess) -> None:
        self.writer = writer
        self._observed_step_counts: dict[str, int] = {}
        self._is_exit_pending = False
        logger.info(
            "process %d will be ended on convergence, so the code after sampling in its script "
            "will not run; `chainwatch run --discard N` lets it finish",
            writer.pid,
        )

    def observe_fit(self, tracker: FitTracker) -> None:
        if not all(isinstance(source, EmceeSource) for source in tracker.reader.sources):
            reason = "only emcee's HDF5 file shows when no write is in progress"
            raise UnsafeStopError(self.writer.pid, reason)
        has_new_steps = tracker.growth.step_counts != self._observed_step_counts
        self._observed_step_counts = dict(tracker.growth.step_counts)
        if not self.writer.is_identified and (tracker.is_decided or has_new_steps):
            seconds = _DECIDED_PROBE_SECONDS if tracker.is_decided else _ROUTINE_PROBE_SECONDS
            self.writer.probe_open_files(seconds)

    def request_stop(self, tracker: FitTracker) -> bool:
        if not self.writer.is_alive:
            return True
        if not self.writer.is_identified:
            return False
        with self.writer.freeze_between_writes() as is_safe:
            # The run may have been reset since the verdict, so evaluate the very file that is left.
            if not (is_safe and _verify_frozen_file(tracker)):
                return False
            self.writer.terminate_process()
        self._is_exit_pending = True
        return True

    def has_settled(self, seconds_since_stop: float) -> bool:
        if not self._is_exit_pending:
            return True
        if not self.writer.is_alive:
            logger.info("ended process %d while its file was closed", self.writer.pid)
        elif seconds_since_stop >= _EXIT_TIMEOUT_SECONDS:
            message = "process %d catches or ignores SIGTERM, and is still running"
            logger.warning(message, self.writer.pid)
        else:
            return False
        self._is_exit_pending = False
        return True


def _verify_frozen_file(tracker: FitTracker) -> bool:
    deadline = time.monotonic() + _FROZEN_READ_SECONDS
    generation = tracker.generation
    tracker.request_verification()
    while True:
        tracker.poll_sources(0.0)
        if tracker.can_evaluate:
            tracker.evaluate_fit()
        if not tracker.is_verifying:
            is_same_run = tracker.generation == generation and not tracker.is_content_uncertain
            return is_same_run and tracker.is_decided
        if time.monotonic() > deadline:
            return False
        time.sleep(tracker.reader.retry_delay or 0)
