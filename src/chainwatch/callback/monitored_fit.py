"""One chain between its steps: feed its monitor, publish its reports, and decide when to stop."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import monotonic, monotonic_ns

from chainwatch.callback.outcome import FitOutcome, StopReason, classify_outcome
from chainwatch.callback.registry import FitEntry, generate_key
from chainwatch.callback.session import SamplingSession
from chainwatch.callback.step_timer import StepTimer
from chainwatch.callback.stop_policy import StopPolicy
from chainwatch.common.errors import InputError
from chainwatch.common.log import logger
from chainwatch.convergence.report import Report
from chainwatch.monitor.monitor import Monitor, SamplerState
from chainwatch.reporting.progress_log import ProgressLog

_POLL_INTERVAL_SECONDS = 0.25  # between reads of the stop file, and updates of the outputs
_MIN_STATUS_INTERVAL_SECONDS = 2.0  # between reports that only the status file needs
_MAX_STATUS_TIME_FRACTION = 0.01  # of the wall time, spent on those reports


class MonitoredFit:
    """A monitor beside a sampler. An error in the monitoring never stops the sampler."""

    def __init__(
        self,
        session: SamplingSession,
        monitor: Monitor,
        key: str | None = None,
        progress_log: ProgressLog | None = None,
        stop_policy: StopPolicy | None = None,
    ) -> None:
        self.session = session
        self.monitor = monitor
        self.key = key or generate_key()  # in the registry
        self.progress_log = progress_log or ProgressLog()
        self.call_time = 0  # when the latest call began, in monotonic nanoseconds
        self.has_failed = False  # the monitoring has, so the sampler runs without it
        self._stop_policy = stop_policy or StopPolicy()
        self._stop_options = session.stop_options
        self._step_timer = StepTimer()
        self._stop_request: FitOutcome | None = None  # from a stop file
        self._published_report: Report | None = None
        self._next_poll_time = 0.0
        self._next_status_time = 0.0
        self._give_up_check_step: int | None = None  # the next check, as of the last give-up test

    @property
    def has_begun(self) -> bool:
        return self.call_time != 0

    @property
    def is_first_in_session(self) -> bool:
        return not self.session.registry.has_other_fits(self.key)

    def begin_call(self) -> None:
        """Note that the sampler is about to take steps. The first call registers the fit."""
        is_first_call = not self.has_begun
        self.call_time = monotonic_ns()
        self._step_timer.start_step(monotonic())
        self._give_up_check_step = None
        if is_first_call:
            self.session.register_fit(self.key, FitEntry(self.call_time, "unconverged"))

    def add_step(self, state: SamplerState | None) -> StopReason | None:
        """Feed the monitor ``state``, if there is one. Returns the reason to stop, if any."""
        now = monotonic()
        options = self._stop_options
        try:
            if state is not None and not self.has_failed:
                self.monitor.add_state(state, self.progress_log)
            if now >= self._next_poll_time:
                self._poll_session(now)
            has_verdict = self.monitor.converged and not self._stop_policy.is_own_verdict_refused
            if has_verdict or self._stop_request or options.gives_up:
                stop_reason = self._find_stop_reason()
                if stop_reason:
                    return stop_reason
        except Exception as error:
            self.handle_error(error)
        if options.deadline < math.inf and self._step_timer.record_step(now) > options.deadline:
            return "timeout"
        return None

    def finish_fit(
        self, stop_reason: StopReason | None, early_stop_reason: StopReason | None = None
    ) -> Report:
        """Log, register and publish the final report. No ``stop_reason`` means no steps remain."""
        criteria = self.monitor.evaluator.config.criteria
        report = Report(criteria=criteria, stop_reason=stop_reason or "max_steps")
        with self.contain_errors():
            if not self.has_failed:
                report = self.create_final_report(stop_reason or self._infer_stop_reason())
                self.monitor.set_final_report(report)
                self.progress_log.log_report(report, monotonic())
        self.register_report(report, early_stop_reason)
        with self.contain_errors():
            self.publish_report(report)
        return report

    def create_final_report(self, stop_reason: StopReason) -> Report:
        """Return the report that applies if sampling ends now."""
        report = replace(self.monitor.report(), stop_reason=stop_reason)
        return self._stop_policy.explain_final_report(report, self.monitor)

    def register_report(
        self, report: Report, early_stop_reason: StopReason | None = None, is_logged: bool = True
    ) -> None:
        has_obeyed_watcher = report.stop_reason == "stop_file" and self._stop_request == "converged"
        outcome = classify_outcome(report.converged or has_obeyed_watcher, report.stop_reason)
        entry = FitEntry(self.call_time, outcome, report, early_stop_reason, is_logged)
        self.session.register_fit(self.key, entry)

    def publish_report(self, report: Report) -> None:
        self._published_report = report
        self.session.publish_report(report, None if report.stop_reason else self.key)

    def replace_monitor(self, monitor: Monitor) -> None:
        """Use other options for a fit that has no steps yet."""
        self.monitor = monitor

    @contextmanager
    def contain_errors(self) -> Iterator[None]:
        """Pass an exception from this block to `handle_error`."""
        try:
            yield
        except Exception as error:
            self.handle_error(error)

    def handle_error(self, error: Exception) -> None:
        """Log ``error`` and end the monitoring, or raise it if no step would be lost."""
        is_at_start = self.is_first_in_session and not (self.monitor.steps or self.has_failed)
        if isinstance(error, InputError) and is_at_start:
            raise error
        if not self.has_failed:
            cause = f"{type(error).__name__}: {error}"
            logger.error("monitoring failed, and sampling continues without it: %s", cause)
        self.has_failed = True
        self.monitor.reset_run()

    def _find_stop_reason(self) -> StopReason | None:
        monitor = self.monitor
        if self._stop_request == "gave_up":
            return "gave_up"
        if self._stop_request == "unconverged":
            return "stop_file"
        if self._stop_request == "converged" and self._stop_policy.allows_watcher_verdict(monitor):
            return "stop_file"
        has_own_verdict = monitor.converged and self._stop_options.stops_on_own_verdict
        if has_own_verdict and self._stop_policy.allows_own_verdict(monitor):
            return "converged"
        # Once per scheduled check, so that the clock cannot change the step at which a run ends.
        if self._stop_options.gives_up and self._give_up_check_step != monitor.next_check_step:
            if monitor.is_persistently_blocked():
                return "gave_up"
            self._give_up_check_step = monitor.next_check_step
        return None

    def _infer_stop_reason(self) -> StopReason:
        if self._stop_options.stops_on_own_verdict and self.monitor.report().converged:
            return "converged"
        return "max_steps"

    def _poll_session(self, now: float) -> None:
        """Read the stop files, and bring the outputs up to date."""
        monitor = self.monitor
        self._next_poll_time = now + _POLL_INTERVAL_SECONDS
        request = self.session.read_stop_request(monitor.steps, monitor.evaluator.chain_ids)
        self._stop_request = request or self._stop_request
        if now >= self._next_status_time and self.session.has_status_file:
            monitor.report()
            interval = (monotonic() - now) / _MAX_STATUS_TIME_FRACTION
            self._next_status_time = now + max(interval, _MIN_STATUS_INTERVAL_SECONDS)
        report = monitor.latest_report
        if not (report is self._published_report or report.stop_reason or self.has_failed):
            self.publish_report(report)
