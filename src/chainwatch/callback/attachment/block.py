"""One `attach` block: it runs a script's calls, and concludes their fits."""

from collections.abc import Generator
from contextlib import ExitStack
from functools import partial

from emcee import State

from chainwatch.callback.attachment.chain_recovery import ChainRecovery
from chainwatch.callback.attachment.discard import ScriptTemplate
from chainwatch.callback.attachment.fit_matcher import FitMatcher
from chainwatch.callback.attachment.fit_tag import FitTag
from chainwatch.callback.attachment.script_fit import ScriptFit
from chainwatch.callback.monitored_fit import MonitoredFit
from chainwatch.callback.registry import FitEntry
from chainwatch.callback.sample_arguments import InitialState, SampleArguments
from chainwatch.callback.sampler_call import SampleFunction
from chainwatch.callback.session import SamplingSession
from chainwatch.callback.storage.backends import create_step_writer
from chainwatch.callback.storage.method_hook import call_before_method
from chainwatch.common.log import logger
from chainwatch.convergence.report import Report
from chainwatch.sources.samplers import Sampler


class TimeoutBeforeReset(BaseException):
    """Leaves the block of `attach`, past the script's own ``except Exception``."""


class AttachedBlock:
    """Each fit gets a copy of ``template``. With a ``setup_error``, none can be monitored."""

    def __init__(
        self,
        session: SamplingSession,
        template: ScriptTemplate,
        setup_error: Exception | None = None,
    ) -> None:
        self.session = session
        self.template = template
        self._setup_error = setup_error
        self._chain_recovery = ChainRecovery()
        self._matcher = FitMatcher(session, self._create_fit, self._chain_recovery.release_chain)
        self._reset_hooks = ExitStack()

    def iterate_states(
        self,
        sampler: Sampler,
        sample: SampleFunction,
        initial_state: InitialState,
        arguments: SampleArguments,
        yields_last_only: bool,
    ) -> Generator[State]:
        """Replace one call of emcee's ``sample``."""
        # A script that has not opted in to an early end may rely on the datasets' full length.
        writer = create_step_writer(sampler.backend, preallocate=self.template.discard is None)
        fit = self._matcher.match_fit(sampler, writer, initial_state, arguments.stores_steps)
        call = fit.create_call(sampler, writer, arguments)
        is_interleaved = self._matcher.record_call(call)
        yield from fit.iterate_states(call, sample, initial_state, yields_last_only, is_interleaved)

        if self.session.registry.is_in_worker:
            return
        if fit.early_stop_reason:
            self._chain_recovery.retain_chain(call)
        if call.stop_reason == "timeout" and "reset" not in vars(writer.backend):
            leave_block = partial(self._leave_before_reset, call.fit)
            self._reset_hooks.enter_context(
                call_before_method(writer.backend, "reset", leave_block)
            )

    def collect_reports(self) -> list[Report]:
        """Return the latest report on each fit, in the order of their latest calls."""
        self._finish_fits()
        entries = self.session.registry.get_counted_fits().values()
        return [entry.report or self.template.monitor.report() for entry in entries]

    def handle_script_error(self, error: BaseException) -> None:
        """If an early end may have caused ``error``, save the chains and add a note to it."""
        self._finish_fits()
        self._chain_recovery.save_chains(error, self.session.registry.get_counted_fits())

    def close(self) -> None:
        """Finish all fits, and release their monitors and chains."""
        with self._reset_hooks:
            self._finish_fits()
            self.session.registry.close()
            self._matcher.release_fits()
            self._chain_recovery.release_all_chains()

    def _create_fit(self, key: str, tag: FitTag | None) -> ScriptFit:
        fit = ScriptFit(self.session, self.template, key, tag)
        if self._setup_error:
            fit.monitored.handle_error(self._setup_error)
        return fit

    def _finish_fits(self) -> None:
        for fit in self._matcher.open_fits:
            fit.finish_fit()
        self.session.publish_final_status()

    def _leave_before_reset(self, fit: MonitoredFit) -> None:
        logger.warning("timeout reached: the script ends here, as reset() would delete the steps")
        # Even if the burn-in has converged, the script has not made its production run.
        entry = FitEntry(fit.call_time, "unconverged", fit.monitor.latest_report)
        self.session.register_fit(fit.key, entry)
        raise TimeoutBeforeReset
