"""One backend's chain in an unmodified script, over all of its calls."""

import math
import weakref
from collections.abc import Callable, Generator
from copy import deepcopy
from typing import TYPE_CHECKING, NamedTuple

from emcee import State

from chainwatch.callback.attachment.discard import ScriptTemplate
from chainwatch.callback.attachment.early_stop import CallPlan, EarlyStopPolicy
from chainwatch.callback.attachment.fit_tag import TAG_ATTRIBUTE, FitTag, write_tag
from chainwatch.callback.monitored_fit import MonitoredFit
from chainwatch.callback.outcome import EARLY_STOP_REASONS, StopReason
from chainwatch.callback.sample_arguments import InitialState, SampleArguments
from chainwatch.callback.sampler_call import SampleFunction, SamplerCall
from chainwatch.callback.session import SamplingSession
from chainwatch.callback.storage.step_writer import ChainEnd, StepWriter
from chainwatch.common.errors import InputError
from chainwatch.common.log import logger
from chainwatch.reporting.progress_log import ProgressLog
from chainwatch.sources.samplers import Backend, Sampler
from chainwatch.stats.arrays import Floats

if TYPE_CHECKING:
    from chainwatch.steering.move import SteeredMove

_WORKER_REPORT_GROWTH = 1.02  # of the chain, between a worker's reports on short calls


class _CallResult(NamedTuple):
    """What a fit retains of its last call. It does not keep the chain in memory."""

    chain_end: ChainEnd | None = None  # None if the call stored no steps
    step_count: int = 0
    last_coords: Floats | None = None
    move: SteeredMove | None = None


class ScriptFit:
    """``tag`` came with the chain, if that was begun on another copy of the backend."""

    def __init__(
        self, session: SamplingSession, template: ScriptTemplate, key: str, tag: FitTag | None
    ) -> None:
        progress_log = ProgressLog(**deepcopy(tag.progress_log_fields)) if tag else ProgressLog()
        self._policy = EarlyStopPolicy(template.discard, progress_log)
        self.monitored = MonitoredFit(
            session, deepcopy(template.monitor), key, progress_log, self._policy
        )
        self.early_stop_reason = tag.early_stop_reason if tag else None
        self._untaken_step_count = tag.untaken_step_count if tag else 0
        self._first_call_time = tag.first_call_time if tag else 0
        self._is_copy = tag is not None
        self._is_interleaved = False  # with the calls of another fit in this process
        self._discard = template.discard
        self._registry = session.registry
        self._get_backend: Callable[[], Backend | None] = lambda: None
        self._current_call: SamplerCall | None = None
        self._last_call = _CallResult()
        self._stop_reason: StopReason = "script"  # of the latest call, while that is open too
        self._finished_at: tuple[int, StopReason] | None = None  # a step count, and its reason
        self._next_worker_report_step = 0.0

    @property
    def backend(self) -> Backend | None:
        """That of the latest call, unless the script has dropped it."""
        return self._get_backend()

    @property
    def is_sampling(self) -> bool:
        return self._current_call is not None

    @property
    def chain_end(self) -> ChainEnd | None:
        """Where the chain ends, also during a call. None if no step was stored."""
        if self._current_call and self._current_call.arguments.stores_steps:
            return self._current_call.writer.chain_end
        return self._last_call.chain_end

    @property
    def last_coords(self) -> Floats | None:
        """Of the last step that a finished call wrote to a file."""
        return self._last_call.last_coords

    def create_call(
        self, sampler: Sampler, writer: StepWriter, arguments: SampleArguments
    ) -> SamplerCall:
        return SamplerCall(sampler, writer, self.monitored, arguments, self._last_call.move)

    def iterate_states(
        self,
        call: SamplerCall,
        sample: SampleFunction,
        initial_state: InitialState,
        yields_last_only: bool,
        is_interleaved: bool,
    ) -> Generator[State]:
        """Run ``call``. If ``is_interleaved``, another fit was sampled since the previous call."""
        self._is_interleaved = self._is_interleaved or is_interleaved
        self._begin_call(call)
        start_step = call.writer.step_count
        try:
            yield from call.iterate_states(sample, initial_state, yields_last_only)
        finally:
            # A loop that the script has left may be closed long after a later call.
            if self._current_call is call:
                self._end_call(call, start_step)

    def finish_fit(self) -> None:
        """Give the final report, unless that is done or a later call elsewhere has outdated it."""
        fit = self.monitored
        entry = self._registry.get_entry(fit.key)
        position = (fit.monitor.steps, self._stop_reason)
        if position == self._finished_at or (entry and entry.call_time > fit.call_time):
            return
        self._finished_at = position
        if self._untaken_step_count:
            step_count = self._last_call.step_count
            requested_step_count = step_count + self._untaken_step_count
            logger.info("took %d of the %d requested steps", step_count, requested_step_count)
        report = fit.finish_fit(self._stop_reason, self.early_stop_reason)
        if report.skipped_walkers:
            logger.warning("get_chain() still holds the skipped walkers: use chainwatch.samples")

    def _begin_call(self, call: SamplerCall) -> None:
        fit = self.monitored
        requested_step_count = call.arguments.requested_step_count
        self._current_call = call
        self._stop_reason = "script"
        self._get_backend = weakref.ref(call.writer.backend)
        with fit.contain_errors():
            self._prepare_fit(call)
            # The verdict of an earlier call may be many steps old.
            if fit.monitor.converged and requested_step_count > 1 and self._discard is not None:
                fit.monitor.run_check()
        fit.begin_call()
        self._first_call_time = self._first_call_time or fit.call_time
        self._policy.begin_call(
            CallPlan(call.sampler, fit.monitor.steps, requested_step_count, self._takes_turns)
        )
        self._tag_backend(call)

    def _prepare_fit(self, call: SamplerCall) -> None:
        """The options are meant for the first sampler. A later one may have other parameters."""
        fit = self.monitored
        criteria_values = fit.monitor.evaluator.config.criteria.non_default_values
        try:
            call.prepare_fit()
        except InputError as error:
            if fit.monitor.steps or fit.is_first_in_session:
                raise
            logger.warning(
                "the options do not apply to this sampler, so all of it is evaluated: %s", error
            )
            template = ScriptTemplate.from_options({"criteria": criteria_values}, self._discard)
            fit.replace_monitor(template.monitor)
            call.prepare_fit()

    def _end_call(self, call: SamplerCall, start_step: int) -> None:
        writer = call.writer
        if call.arguments.stores_steps:
            result = _CallResult(writer.chain_end, writer.step_count, writer.last_coords, call.move)
            taken_step_count = writer.step_count - start_step
        else:
            taken_step_count = self.monitored.monitor.steps
            result = _CallResult(step_count=taken_step_count, move=call.move)
        self._last_call = result
        self._current_call = None
        self._stop_reason = call.stop_reason or "max_steps"
        self._policy.end_call()

        is_early_stop = self._stop_reason in EARLY_STOP_REASONS
        untaken_step_count = call.arguments.requested_step_count - taken_step_count
        if is_early_stop and 0 < untaken_step_count < math.inf:
            self._untaken_step_count += int(untaken_step_count)
            self.early_stop_reason = self._stop_reason
        # A script may request a few steps at a time, and a report after each would flood the log.
        if is_early_stop and self.monitored.progress_log.mark_logged(self._stop_reason):
            self.finish_fit()
        elif self._registry.is_in_worker:
            self._send_report_to_parent()
        self._tag_backend(call)

    def _send_report_to_parent(self) -> None:
        """A pool's worker is ended without notice, so its parent logs the final report."""
        fit = self.monitored
        is_routine = self._stop_reason == "max_steps"
        if is_routine and self._last_call.step_count < self._next_worker_report_step:
            return
        self._next_worker_report_step = _WORKER_REPORT_GROWTH * self._last_call.step_count
        with fit.contain_errors():
            report = fit.create_final_report(self._stop_reason)
            fit.register_report(report, self.early_stop_reason, is_logged=False)
            fit.publish_report(fit.monitor.report())

    def _takes_turns(self) -> bool:
        """Return whether another fit has had a call since this fit's first, in any process."""
        if self._is_interleaved or not self._is_copy:
            return self._is_interleaved
        return any(
            key != self.monitored.key and entry.call_time > self._first_call_time
            for key, entry in self._registry.get_counted_fits().items()
        )

    def _tag_backend(self, call: SamplerCall) -> None:
        backend = call.writer.backend
        holds_other_chain = call.writer.step_count and not call.arguments.stores_steps
        if holds_other_chain and TAG_ATTRIBUTE in vars(backend):
            return
        tag = FitTag(
            registry_id=self._registry.registry_id,
            key=self.monitored.key,
            call_time=self.monitored.call_time,
            first_call_time=self._first_call_time,
            untaken_step_count=self._untaken_step_count,
            early_stop_reason=self.early_stop_reason,
            progress_log_fields=vars(self.monitored.progress_log),
        )
        write_tag(backend, tag)
