"""The watch loop, for one fit or many. Only this waits."""

import math
import threading
from collections.abc import Generator
from contextlib import closing

from chainwatch.common.clock import Clock
from chainwatch.common.log import logger
from chainwatch.common.token_bucket import TokenBucket
from chainwatch.reporting.sink import FitUpdate
from chainwatch.watcher.commands import EventCommandSink
from chainwatch.watcher.config import WatchConfig
from chainwatch.watcher.event_router import EventRouter
from chainwatch.watcher.fit_set import FitSet
from chainwatch.watcher.fit_watcher import FitWatcher
from chainwatch.watcher.memory_budget import MemoryBudget
from chainwatch.watcher.notifier import ChangeNotifier
from chainwatch.watcher.poll_schedule import compute_idle_backoff
from chainwatch.watcher.publisher import UpdatePublisher
from chainwatch.watcher.set_actions import SetActions
from chainwatch.watcher.stall import StallDetector
from chainwatch.watcher.stop_sequence import SETTLING_DELAY_SECONDS

_MAX_ITERATION_SECONDS = 0.25  # of polls, after which outputs, events and the timeout get a turn
_MAX_WAIT_SECONDS = 60.0  # any longer gap between iterations means that the job was suspended
_MIN_SCAN_INTERVAL_SECONDS = 1.0
_SCAN_SECONDS_PER_FIT = 0.02
_EVENT_SCAN_FRACTION = 0.02  # of that interval, after which a directory's event brings a scan
_VERIFICATION_AGE_SECONDS = 0.5  # within which a fit need not be verified again before the end
# After the timeout, the steps that are not evaluated yet get this long.
_CLOSING_SECONDS = 1.0
_CLOSING_SECONDS_PER_FIT = 0.01
# At the end, the commands for events get this long to finish one more of them.
_COMMAND_TIMEOUT_SECONDS = 60.0
_CLOSING_COMMAND_TIMEOUT_SECONDS = 3.0
_COMMAND_POLL_SECONDS = 0.02


class WatchLoop:
    """Polls each fit when its timer or a file event says so, until all have an outcome."""

    def __init__(
        self,
        config: WatchConfig,
        fit_set: FitSet,
        publisher: UpdatePublisher,
        set_actions: SetActions,
        event_commands: EventCommandSink | None,
        cpu_budget: TokenBucket,
        memory_budget: MemoryBudget,
        notifier: ChangeNotifier,
        clock: Clock,
    ) -> None:
        self.fit_set = fit_set
        self.publisher = publisher
        self.close_reason: str | None = None  # why the watch ends before all fits have an outcome
        self._config = config
        self._set_actions = set_actions
        self._event_commands = event_commands
        self._cpu_budget = cpu_budget
        self._memory_budget = memory_budget
        self._notifier = notifier
        self._router = EventRouter(notifier)
        self._clock = clock
        self._iteration_time = clock.get_time()
        self._deadline = self._iteration_time + config.timeout_seconds
        self._closing_deadline = math.inf
        self._scan_time = self._iteration_time
        self._is_scan_requested = False
        self._outcome_time: float | None = None  # since when all fits must have been verified
        self._set_stall = StallDetector(config.stall_seconds)  # ends the wait for queued jobs
        self._stop_request = threading.Event()

    def request_stop(self) -> None:
        """End the watch as a timeout would. Any thread may call this."""
        self._stop_request.set()
        self._notifier.interrupt_wait()

    def iterate_updates(self) -> Generator[FitUpdate]:
        """Run the watch, and yield each update once the sinks have it."""
        with closing(self._notifier):
            self._router.register_fits(self.fit_set)
            while not self._run_iteration():
                yield from self._publish_updates(is_final=False)
                changed_paths = self._notifier.wait_for_changes(self._get_seconds_until_due())
                has_new_entries = self._router.route_changes(changed_paths, self._clock.get_time())
                self._is_scan_requested |= has_new_entries
        yield from self._finish_watch()

    @property
    def _fits(self) -> list[FitWatcher]:
        return list(self.fit_set.fits.values())

    @property
    def _next_scan_time(self) -> float:
        interval = max(_MIN_SCAN_INTERVAL_SECONDS, _SCAN_SECONDS_PER_FIT * len(self.fit_set.fits))
        if self._is_scan_requested:
            return self._scan_time + _EVENT_SCAN_FRACTION * interval
        return self._scan_time + max(interval, compute_idle_backoff(self._set_stall.idle_seconds))

    def _run_iteration(self) -> bool:
        """Do all that is due. Returns whether the watch is over."""
        now = self._clock.get_time()
        self._set_stall.record_poll(min(now - self._iteration_time, 2 * _MAX_WAIT_SECONDS), False)
        self._iteration_time = now
        if self.close_reason is None:
            if self._stop_request.is_set() or now >= self._deadline:
                self._scan_fits()
                self._begin_closing("interrupted" if self._stop_request.is_set() else "timeout")
            elif now >= self._next_scan_time:
                self._scan_fits()
        self._poll_due_fits(now)
        if now >= self.publisher.heartbeat_time:
            for fit in self._fits:
                self.publisher.add_update(fit.create_update(is_forced=True))
        if self.close_reason is None:
            return self._apply_set_actions()
        is_overdue = self._clock.get_time() >= self._closing_deadline
        return is_overdue or all(fit.is_closed for fit in self._fits)

    def _publish_updates(self, is_final: bool) -> list[FitUpdate]:
        return self.publisher.publish_updates(self.fit_set, self._clock.get_time(), is_final)

    def _scan_fits(self) -> bool:
        """Return whether the set of fits has changed."""
        previous_fits = self.fit_set.fits
        self.fit_set.scan_fits()
        for name in previous_fits.keys() - self.fit_set.fits.keys():
            fit = previous_fits[name]
            # A last poll reports the deletion as a reset.
            self.publisher.add_update(fit.advance_state(len(previous_fits)))
            fit.stop_sequence.cancel_signal()
            self._memory_budget.remove_fit(fit)
            logger.info("%s has left the set of fits", name)
        self._router.register_fits(self.fit_set)
        self._scan_time = self._clock.get_time()
        self._is_scan_requested = False
        return previous_fits.keys() != self.fit_set.fits.keys()

    def _poll_due_fits(self, now: float) -> None:
        due_fits = [fit for fit in self._fits if fit.schedule.next_poll_time <= now]
        due_fits.sort(key=lambda fit: fit.schedule.next_poll_time)
        for fit in due_fits:
            start_time = self._clock.get_time()
            if start_time > now + _MAX_ITERATION_SECONDS:
                return
            if fit.schedule.claim_poll(start_time) and self._memory_budget.admits_poll(fit):
                was_published = fit.has_published
                self._poll_fit(fit)
                if was_published:  # the first read is no reason to ignore the events after it
                    self._cpu_budget.consume_tokens(self._clock.get_time() - start_time)

    def _poll_fit(self, fit: FitWatcher) -> None:
        growth = fit.tracker.growth
        previous_step_counts = growth.step_counts
        self.publisher.add_update(fit.advance_state(len(self.fit_set.fits)))
        if growth.step_counts != previous_step_counts:
            self._set_stall = StallDetector(self._config.stall_seconds)
        if fit.tracker.error and fit.stop_reason == "error" and not self._config.is_each:
            raise fit.tracker.error
        self._memory_budget.record_usage(fit)
        self._set_actions.observe_fit(fit)

    def _apply_set_actions(self) -> bool:
        """Once all fits have an outcome, verify each again. Returns whether the watch is over."""
        fits = self._fits
        is_inactive = all(fit.stop_reason or fit.is_unstarted for fit in fits)
        if not (is_inactive and self.fit_set.is_complete and all(fit.stop_reason for fit in fits)):
            self._outcome_time = None
            # A job that is still queued has stalled only once no other one makes progress either.
            if is_inactive and self.fit_set.is_bounded and self._set_stall.is_stalled:
                self._begin_closing("stalled")
            if not all(fit.tracker.report.converged for fit in fits):
                self._set_actions.cancel_stop()
            return False
        now = self._clock.get_time()
        if self._outcome_time is None:
            if self._scan_fits():
                return False
            self._outcome_time = now - _VERIFICATION_AGE_SECONDS
        are_verified = [fit.require_verification(self._outcome_time) for fit in fits]
        if not all(are_verified):
            return False
        if self._is_signal_due() and self._set_actions.request_stop(fits):
            self._outcome_time = now + SETTLING_DELAY_SECONDS
            return self._apply_set_actions()
        return True

    def _is_signal_due(self) -> bool:
        have_all_converged = all(fit.stop_reason == "converged" for fit in self._fits)
        return have_all_converged and self.fit_set.is_complete

    def _begin_closing(self, reason: str) -> None:
        now = self._clock.get_time()
        fits = self._fits
        self.close_reason = reason
        self._closing_deadline = now + _CLOSING_SECONDS + _CLOSING_SECONDS_PER_FIT * len(fits)
        for fit in fits:
            fit.begin_closing(reason, now)

    def _get_seconds_until_due(self) -> float:
        now = self._clock.get_time()
        due_times = [fit.schedule.next_poll_time for fit in self._fits]
        due_times += [self.publisher.next_flush_time, now + _MAX_WAIT_SECONDS]
        if self.publisher.heartbeat_time > now:
            due_times.append(self.publisher.heartbeat_time)
        if self.close_reason:
            due_times.append(self._closing_deadline)
        else:
            due_times += [self._deadline, self._next_scan_time]
        return max(0.0, min(due_times) - now)

    def _finish_watch(self) -> list[FitUpdate]:
        is_signal_due = self._is_signal_due()
        if not is_signal_due:
            self._set_actions.cancel_stop()
        elif self.close_reason is None or all(fit.is_closed for fit in self._fits):
            self._set_actions.request_stop(self._fits)
        else:
            logger.warning("the signal is withheld: the watch ended before all fits were verified")
            is_signal_due = False
        for fit in self._fits:
            self.publisher.add_update(fit.create_update(is_final=True))
        updates = self._publish_updates(is_final=True)
        if self._event_commands:
            self._wait_for_commands(self._event_commands)
        if is_signal_due:
            self._set_actions.run_command(list(self.publisher.statuses.values()))
        return updates

    def _wait_for_commands(self, commands: EventCommandSink) -> None:
        """A batch job's end would kill them."""
        start_time = self._clock.get_time()
        progress_time = start_time
        while unfinished_count := commands.unfinished_count:
            now = self._clock.get_time()
            is_closing = self._stop_request.is_set() or now >= self._deadline
            timeout = _CLOSING_COMMAND_TIMEOUT_SECONDS if is_closing else _COMMAND_TIMEOUT_SECONDS
            if now > (start_time if is_closing else progress_time) + timeout:
                logger.warning("ending without waiting for %d on_event commands", unfinished_count)
                return
            self._clock.sleep(_COMMAND_POLL_SECONDS)
            commands.advance_commands(now)
            if commands.unfinished_count < unfinished_count:
                progress_time = now
