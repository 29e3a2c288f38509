"""The state machine of one fit. It never waits: it states when it wants its next poll."""

import math

from chainwatch.common.clock import Clock
from chainwatch.common.formatting import format_list
from chainwatch.common.log import logger
from chainwatch.reporting.fit_status import FitStatus
from chainwatch.reporting.sink import FitUpdate
from chainwatch.sources.fit_locator import FitLocation
from chainwatch.watcher.fit_tracker import FitTracker
from chainwatch.watcher.fit_view import EventDetector, classify_report, describe_report
from chainwatch.watcher.poll_schedule import PollSchedule
from chainwatch.watcher.process import WriterProcess
from chainwatch.watcher.stop_sequence import StopPhase, StopSequence, get_signalled_reason

_RETRY_SECONDS = 0.02  # while a deadline has passed but its condition is not yet met
_RECHECK_SECONDS = 0.5  # for a process, or for a file that may still be in the middle of a copy


class FitWatcher:
    """Polls, evaluates and signals one fit. A fit that has an outcome is still polled."""

    def __init__(
        self,
        location: FitLocation,
        tracker: FitTracker,
        stop_sequence: StopSequence,
        schedule: PollSchedule,
        event_detector: EventDetector,
        writer: WriterProcess | None,
        clock: Clock,
    ) -> None:
        self.location = location
        self.tracker = tracker
        self.stop_sequence = stop_sequence
        self.schedule = schedule
        self._event_detector = event_detector
        self._writer = writer
        self._clock = clock
        self._end_reason: str | None = None  # why no more steps are expected
        self._end_time = math.inf
        self._close_reason: str | None = None  # why the whole watch is ending
        self._verification_time = -math.inf  # since which the loop wants a verification
        self._is_evaluation_pending = True
        self._is_dormant = False  # only a change in its file, or a stall, needs a full poll
        self._logged_phase = StopPhase.UNDECIDED
        self._published_key: tuple[object, ...] = ()

    @property
    def stop_reason(self) -> str | None:
        """The fit's outcome, or None while the watch must continue for it."""
        tracker = self.tracker
        sequence = self.stop_sequence
        if tracker.is_error_permanent or (self._close_reason and tracker.is_error_tentative):
            return "error"
        if sequence.phase is StopPhase.DONE and not tracker.is_content_uncertain:
            return get_signalled_reason(tracker)
        if tracker.verified_time < self._end_time:
            return None
        return None if self._is_signal_imminent else self._end_reason

    @property
    def has_published(self) -> bool:
        return bool(self._published_key)

    @property
    def is_closed(self) -> bool:
        """Whether its last report is ready, after `begin_closing`."""
        tracker = self.tracker
        if tracker.reader.has_backlog and not self.has_published:
            return True  # the first read of a large file is abandoned
        return tracker.verified_time >= self._verification_time and self.stop_reason is not None

    @property
    def is_unstarted(self) -> bool:
        """Whether its job may still be queued."""
        growth = self.tracker.growth
        return growth.has_observation and not (growth.has_steps or self.tracker.error)

    @property
    def is_growing(self) -> bool:
        growth = self.tracker.growth
        return bool(growth.advanced_runs) and not (growth.stall.is_idle or self.tracker.error)

    @property
    def is_reading(self) -> bool:
        """Whether its statistics are being built for an evaluation."""
        tracker = self.tracker
        return not tracker.error and (self._is_evaluation_pending or tracker.reader.has_backlog)

    def require_verification(self, since_time: float) -> bool:
        """Return whether the fit was verified after ``since_time``, and otherwise schedule that."""
        if self.tracker.verified_time >= since_time:
            return True
        if self._verification_time != since_time:
            self._verification_time = since_time
            self._is_dormant = False
            self.schedule.bring_forward(since_time)
        return False

    def begin_closing(self, reason: str, now: float) -> None:
        self._close_reason = reason
        self._is_dormant = False
        self._verification_time = now
        # If time runs out, an outdated "converged" would do the most harm, so those fits go first.
        self.schedule.bring_forward(-math.inf if self.tracker.is_decided else now)

    def advance_state(self, fit_count: int) -> FitUpdate | None:
        """Poll once, and act on the result. Returns an update if there is anything new to show."""
        tracker = self.tracker
        now = self._clock.get_time()
        if self._is_dormant and self._try_dormant_poll(now, fit_count):
            return None
        if tracker.verified_time < self._verification_time <= now:
            tracker.request_verification()
        has_new_steps = tracker.poll_sources(self.schedule.measure_elapsed_seconds(now))
        self._update_end_reason(now)
        self._evaluate_if_due(now)
        self.stop_sequence.advance_phase(
            self._clock.get_time(), self._end_reason is not None, self._close_reason is not None
        )
        self._schedule_next_poll(now, fit_count, has_new_steps)
        self._is_dormant = self._can_become_dormant()
        return self.create_update()

    def create_update(self, is_forced: bool = False, is_final: bool = False) -> FitUpdate | None:
        """Return the fit's status if it has changed, or if ``is_forced`` or ``is_final``."""
        stop_reason = self.stop_reason or (self._close_reason if is_final else None)
        if self._is_update_deferred and not (is_final or stop_reason):
            return None
        change_key = self._create_change_key(stop_reason)
        if change_key == self._published_key and not (is_forced or is_final):
            return None
        self._published_key = change_key
        self._log_withheld_signal(is_final)
        status = self.create_status(stop_reason)
        is_signalled = self.stop_sequence.phase is StopPhase.DONE
        events = self._event_detector.detect_events(status.state, status.report, is_signalled)
        return FitUpdate(status, events)

    def create_status(self, stop_reason: str | None = None) -> FitStatus:
        tracker = self.tracker
        report = describe_report(tracker, stop_reason, self._clock.get_epoch_time())
        inputs = tracker.reader.inputs
        missing_names = [run_input.name for run_input in inputs if not run_input.source]
        note = f"waiting for {missing_names[0]}" if missing_names else ""
        if self.stop_sequence.phase is StopPhase.WITHHELD:
            note = "signal withheld, waiting for new steps"
        return FitStatus(
            name=self.location.name,
            path=self.location.path,
            group=self.location.group,
            state=classify_report(report, tracker.growth.has_steps),
            report=report,
            run_paths=tuple(run_input.path for run_input in inputs if run_input.path),
            initial_steps=tracker.growth.initial_steps,
            note=note,
        )

    @property
    def _is_update_deferred(self) -> bool:
        """Nothing is shown before the first read is complete, or while a signal is imminent.

        A caller that sees "converged" may stop iterating, so the signal must come first.
        """
        tracker = self.tracker
        if not self.has_published and (tracker.is_error_tentative or tracker.is_verifying):
            return True
        if tracker.is_content_uncertain or tracker.reset_count != self._event_detector.reset_count:
            return False
        is_stop_sent = self.stop_sequence.phase is StopPhase.SETTLING
        return self._is_signal_imminent and not (is_stop_sent and self.location.is_named)

    @property
    def _is_signal_imminent(self) -> bool:
        """Whether the stop sequence needs only a little more time, and can still have it."""
        sequence = self.stop_sequence
        is_waiting = self._clock.get_time() < sequence.deadline
        if sequence.phase is StopPhase.CONFIRMING:
            return self.tracker.is_verifying or (is_waiting and not self._close_reason)
        return sequence.phase is StopPhase.SETTLING and not (
            self._close_reason or self.tracker.error
        )

    def _create_change_key(self, stop_reason: str | None) -> tuple[object, ...]:
        """Return all that a status depends on. This is much cheaper than the status itself."""
        tracker = self.tracker
        growth = tracker.growth
        return (
            stop_reason,
            self.stop_sequence.phase,
            tracker.generation,
            tracker.evaluation_count,
            tracker.is_content_uncertain,
            tracker.is_error_tentative,
            growth.has_steps,
            [(growth.is_run_idle(key), growth.is_run_stalled(key)) for key in growth.step_counts],
        )

    def _can_become_dormant(self) -> bool:
        tracker = self.tracker
        has_pending_work = (
            self._writer
            or tracker.error
            or tracker.retry_delay is not None
            or tracker.is_verifying
            or tracker.verified_time < self._verification_time
            or tracker.can_evaluate
            or self.stop_sequence.deadline < math.inf
        )
        is_single_run = len(tracker.reader.sources) == len(tracker.reader.inputs) == 1
        return is_single_run and tracker.growth.stall.is_idle and not has_pending_work

    def _try_dormant_poll(self, now: float, fit_count: int) -> bool:
        """Count the time and return True, unless the file has changed or is about to stall."""
        tracker = self.tracker
        stall = tracker.growth.stall
        elapsed_seconds = self.schedule.measure_elapsed_seconds(now)
        # The full poll sets the timer for the stall, so it must take over one interval earlier.
        may_stall = 0 <= stall.limit_seconds - stall.idle_seconds <= 3 * elapsed_seconds
        if may_stall or not tracker.reader.sources[0].is_file_unchanged():
            return False
        tracker.growth.record_poll(None, now, elapsed_seconds)
        self.schedule.record_poll(now, tracker, fit_count, has_new_steps=False)
        return True

    def _update_end_reason(self, now: float) -> None:
        end_reason = self._find_end_reason() or self._close_reason
        if end_reason is None:
            self._end_time = math.inf
        elif self._end_reason is None:
            # A finished file has no steps in flight, so the poll that found it is its last.
            self._end_time = -math.inf if end_reason == "finished" else now
        self._end_reason = end_reason
        if self.tracker.verified_time < self._end_time < math.inf:
            self.tracker.request_verification()

    def _find_end_reason(self) -> str | None:
        tracker = self.tracker
        if self._writer and not self._writer.is_alive:
            return "process_ended"
        if self.is_unstarted or (tracker.reader.has_backlog and not tracker.growth.has_observation):
            return None
        # Finished files that were there at the start may be about to be replaced.
        may_finish = not self.stop_sequence.is_enabled or tracker.growth.advanced_runs
        if tracker.is_finished and may_finish and tracker.reader.is_caught_up and not tracker.error:
            return "finished"
        return "stalled" if tracker.growth.stall.is_stalled else None

    def _evaluate_if_due(self, poll_time: float) -> None:
        tracker = self.tracker
        if not tracker.can_evaluate:
            self._is_evaluation_pending &= not tracker.reader.is_caught_up
            return
        self._is_evaluation_pending = (
            self._is_evaluation_pending
            or tracker.is_verifying
            or self._end_reason is not None
            or tracker.consumed_step_count >= tracker.next_check_step
            or tracker.growth.stall.is_idle
            or self.schedule.is_report_affordable(poll_time)
        )
        if not self._is_evaluation_pending:
            return
        if not tracker.reader.has_statistics:
            tracker.reader.rebuild_statistics()
            return
        start_time = self._clock.get_time()
        tracker.evaluate_fit()
        self.schedule.record_report(start_time, self._clock.get_time() - start_time)
        self._is_evaluation_pending = False

    def _schedule_next_poll(self, now: float, fit_count: int, has_new_steps: bool) -> None:
        tracker = self.tracker
        schedule = self.schedule
        schedule.record_poll(now, tracker, fit_count, has_new_steps)
        now = self._clock.get_time()
        retry_delay = tracker.retry_delay
        if retry_delay is not None:
            schedule.bring_forward(now + retry_delay)
        elif tracker.is_verifying:
            schedule.bring_forward(now + _RETRY_SECONDS)
        if self._writer or tracker.is_error_tentative:
            is_probing = self._writer and tracker.is_decided and not self._writer.is_identified
            schedule.bring_forward(now + (_RETRY_SECONDS if is_probing else _RECHECK_SECONDS))
        if not tracker.error:
            schedule.bring_forward(max(self.stop_sequence.deadline, now + _RETRY_SECONDS))
        if tracker.verified_time < self._verification_time and not tracker.is_verifying:
            schedule.bring_forward(self._verification_time)
        stall = tracker.growth.stall
        if not stall.is_stalled:
            schedule.bring_forward(now + stall.limit_seconds - stall.idle_seconds + _RETRY_SECONDS)

    def _log_withheld_signal(self, is_final: bool) -> None:
        phase = self.stop_sequence.phase
        prefix = f"{self.location.name}: " if self.location.name else ""
        if phase is StopPhase.WITHHELD and self._logged_phase is not phase:
            advanced_runs = self.tracker.growth.advanced_runs
            names = [
                item.name for key, item in self.tracker.runs.items() if key not in advanced_runs
            ]
            logger.info(
                "%sthe signal is withheld: no new steps in %s since the watch began, so the steps "
                "may be an earlier job's",
                prefix,
                format_list(names),
            )
        elif phase is StopPhase.CONFIRMING and is_final:
            logger.warning(
                "%sthe signal is withheld: the watch ended before it was confirmed", prefix
            )
        self._logged_phase = phase
