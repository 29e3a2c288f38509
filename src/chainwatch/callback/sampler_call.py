"""One call of emcee's ``sample``, monitored, and safe to leave at any step."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, nullcontext, suppress
from typing import TYPE_CHECKING

import emcee
from emcee import State

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.accumulator.layout import ChainLayout
from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.callback.monitored_fit import MonitoredFit
from chainwatch.callback.outcome import StopReason
from chainwatch.callback.sample_arguments import InitialState, SampleArguments
from chainwatch.callback.storage.step_writer import StepWriter
from chainwatch.common.errors import InputError
from chainwatch.common.log import logger
from chainwatch.common.sampler_proxy import SamplerProxy
from chainwatch.convergence.records import Problem
from chainwatch.monitor.full_read import read_all_batches
from chainwatch.sources.run_locator import RunLocator
from chainwatch.sources.samplers import Sampler, get_sampler_layout

if TYPE_CHECKING:
    from chainwatch.steering.move import SteeredMove

SampleFunction = Callable[..., Generator[State]]  # ``EnsembleSampler.sample``, unbound

_STEERING_HINT = (
    "many steps remain: with --steer (steer=True), a run most often converges in a tenth of the "
    "steps"
)
_BIASED_MOVE = Problem(
    "biased-move",
    "DESnookerMove is biased in emcee up to 3.1.6: its posteriors are 2% to 17% too narrow, "
    "however long the run. Use DEMove instead.",
)


class SamplerCall:
    """Runs emcee's own loop, with ``writer`` as its backend, and passes each step to ``fit``.

    ``move`` is the steered move of an earlier call on the same chain, if there was one.
    """

    def __init__(
        self,
        sampler: Sampler,
        writer: StepWriter,
        fit: MonitoredFit,
        arguments: SampleArguments,
        move: SteeredMove | None = None,
    ) -> None:
        self.sampler = sampler
        self.writer = writer
        self.fit = fit
        self.arguments = arguments
        self.move = move
        self.stop_reason: StopReason | None = None  # why it ended before its last step
        self.last_state: State | None = None  # emcee updates it in place during the next step

    def prepare_fit(self) -> None:
        """Give the monitor the sampler's names and any stored steps that it lacks."""
        monitor = self.fit.monitor
        progress_log = self.fit.progress_log
        stored_step_count = self.writer.step_count if self.arguments.stores_steps else 0
        self._add_stored_steps(stored_step_count)

        advice = [_BIASED_MOVE] if _has_biased_move(self.sampler) else []
        monitor.declare_sampler(get_sampler_layout(self.sampler), advice)
        if advice and progress_log.mark_logged(_BIASED_MOVE.kind):
            logger.warning("%s", _BIASED_MOVE)
        if self.arguments.stores_steps and monitor.steps > stored_step_count:
            raise InputError(
                f"the monitor has {monitor.steps} steps but the sampler has stored "
                f"{stored_step_count}: each run, and each reset(), needs a new Monitor"
            )

        if not self.fit.session.is_steered:
            progress_log.speed_hint = _STEERING_HINT
        elif self.move is None or self.move.step_count != monitor.steps:
            self.move = self._create_move(stored_step_count)

    def iterate_states(
        self, sample: SampleFunction, initial_state: InitialState, yields_last_only: bool
    ) -> Generator[State]:
        """Yield what ``sample`` would, bit for bit, until the fit has a reason to stop.

        Each state is stored before it is yielded. With ``yields_last_only``, for a caller that
        needs no other state, a file can therefore be written in batches.
        """
        proxy = self._create_proxy()
        try:
            with (
                self.writer.buffer_steps() if yields_last_only else nullcontext(),
                closing(sample(proxy, initial_state, **self.arguments.keywords)) as states,
            ):
                yield from self._monitor_states(states, yields_last_only)
            self.writer.close(trim=self.stop_reason is not None)
        except GeneratorExit:
            self.stop_reason = "script"
            self.writer.close()
            raise
        except BaseException as error:
            self.stop_reason = "interrupted" if isinstance(error, KeyboardInterrupt) else "error"
            self._flush_after_error()
            raise
        if yields_last_only and self.last_state is not None:
            yield self.last_state

    def _create_proxy(self) -> SamplerProxy:
        """Return the sampler as emcee's loop sees it: with the writer, and the steered move."""
        overrides: dict[str, object] = {"backend": self.writer}
        if self.arguments.stores_steps and not self.fit.has_failed:
            config = self.fit.monitor.evaluator.config
            self.writer.store_options(config.to_stored_options(self._get_layout()))
        if self.move:
            overrides["_moves"] = [self.move]
            overrides["_weights"] = [1.0]
            self.writer.store_adaptation(self.move.get_adaptation)
            self.move.bind_sampler(self.sampler, self.arguments.moves_per_step)
        return SamplerProxy(self.sampler, overrides)

    def _monitor_states(self, states: Iterator[State], yields_last_only: bool) -> Iterator[State]:
        monitor = self.fit.monitor
        add_step = self.fit.add_step
        move = self.move
        states_per_step = self.arguments.states_per_step
        for state_count, state in enumerate(states, 1):
            self.last_state = state
            stop_reason = None
            if state_count % states_per_step == 0:
                if move is not None:
                    move.observe_step(state.coords, state.log_prob)
                    monitor.set_adaptation(move.get_adaptation())
                try:
                    stop_reason = add_step(state)
                except KeyboardInterrupt:
                    monitor.reset_run()  # it may hold a part of the step
                    raise
            if not yields_last_only:
                yield state
            if stop_reason and self.writer.can_stop_without_loss:
                self.stop_reason = stop_reason
                return

    def _create_move(self, stored_step_count: int) -> SteeredMove:
        # A run that is not steered should not pay for this import.
        from chainwatch.steering.move import MIN_WALKER_COUNT, SteeredMove

        if self.sampler.nwalkers < MIN_WALKER_COUNT:
            raise InputError(
                f"steering needs at least {MIN_WALKER_COUNT} walkers, but the sampler has "
                f"{self.sampler.nwalkers}"
            )
        evaluator = self.fit.monitor.evaluator
        periods = evaluator.config.get_periods(evaluator.config.get_names(self._get_layout()))
        adaptation = evaluator.adaptation if stored_step_count else Adaptation()
        move = SteeredMove(adaptation, evaluator.step_count, periods)
        if move.step_count < stored_step_count:
            for batch in self._read_stored_batches():
                new_steps = batch.slice_steps(move.step_count, stored_step_count)
                assert new_steps.log_prob is not None  # every emcee backend stores it
                for coords, log_prob in zip(new_steps.chain, new_steps.log_prob, strict=True):
                    move.observe_step(coords, log_prob)
        return move

    def _get_layout(self) -> ChainLayout:
        monitor = self.fit.monitor
        if monitor.steps:
            return monitor.evaluator.selection.layout
        return get_sampler_layout(self.sampler)

    def _add_stored_steps(self, stored_step_count: int) -> None:
        monitor = self.fit.monitor
        first_step = monitor.steps
        if first_step < stored_step_count:
            for batch in self._read_stored_batches():
                new_steps = batch.slice_steps(first_step, stored_step_count)
                monitor.add_stored_batch(new_steps, stored_step_count)

    def _read_stored_batches(self) -> Iterator[StepBatch]:
        include_blobs = self.fit.monitor.evaluator.config.include_blobs
        (run_input,) = RunLocator(self.sampler, include_blobs=include_blobs).locate_runs()
        return read_all_batches(run_input)

    def _flush_after_error(self) -> None:
        """Store what can be stored. No further error may hide the one that is propagating."""
        try:
            with suppress(Exception):
                self.writer.close()
        finally:
            with suppress(Exception):
                self._match_monitor_to_backend()

    def _match_monitor_to_backend(self) -> None:
        """Make the final report describe exactly the steps that were stored."""
        stored_step_count = self.writer.stored_step_count
        lost_step_count = self.writer.step_count - stored_step_count
        if lost_step_count > 0:
            logger.warning("the last %d steps could not be written", lost_step_count)
        if self.arguments.stores_steps and not self.fit.has_failed:
            if self.fit.monitor.steps > stored_step_count:
                self.fit.monitor.reset_run()
            self._add_stored_steps(stored_step_count)


def _has_biased_move(sampler: Sampler) -> bool:
    uses_snooker_move = any(
        weight and type(move) is emcee.moves.DESnookerMove
        for move, weight in zip(sampler._moves, sampler._weights, strict=True)
    )
    return uses_snooker_move and emcee.__version__.startswith("3.1.6")
