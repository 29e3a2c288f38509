"""The callback's monitor: a sampler feeds it steps, and it evaluates them on a schedule."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from time import monotonic
from typing import Any, NamedTuple, Unpack, final

import numpy as np
from numpy.typing import ArrayLike

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.accumulator.block_accumulator import BlockAccumulator
from chainwatch.accumulator.layout import ChainLayout, check_shape_limits
from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.errors import InputError
from chainwatch.convergence.criteria import Criteria
from chainwatch.convergence.records import Problem
from chainwatch.convergence.report import Report
from chainwatch.monitor.config import MonitorConfig, SelectionOptions
from chainwatch.monitor.evaluator import FitEvaluator
from chainwatch.monitor.schedule import compute_next_check_step
from chainwatch.monitor.selection import select_columns
from chainwatch.monitor.step_rate import StepRateMeter
from chainwatch.reporting.progress_log import ProgressLog
from chainwatch.stats.arrays import CHAIN_AXES, Floats, convert_to_real_array, has_walkers_first

SamplerState = Any  # an `emcee.State`, or an array (walkers, parameters)

_LOG_POLL_INTERVAL_SECONDS = 0.05  # asking at every step would slow the cheapest model by 0.5%


class _TypicalRange(NamedTuple):
    """The range of one walker's log_prob in a converged run, or else of its first column."""

    walker_index: int  # the sampler's
    low: float
    high: float


@final
class Monitor:
    """Follow one run in fixed memory. Feed it steps, and ask it for reports, from any thread.

    Parameters
    ----------
    names : iterable of str, optional
        One name per parameter. The default is the sampler's names, or ``p0``, ``p1``, ...
    criteria : Criteria or dict, optional
        What the run must reach. The default is ``Criteria()``.
    independent : bool, default False
        Whether each walker is a chain of its own, rather than part of an ensemble.
    warmed_up : bool, default True
        For independent chains: whether the sampler has its own warm-up, as NUTS does. Their draws
        are then retained, so that rank statistics can confirm the verdict. Otherwise the burn-in
        is estimated, and memory stays fixed.
    params : iterable of str or int, optional
        Evaluate only these parameters, by name or index.
    skip_walkers : iterable of int, optional
        Leave out these walkers.
    blobs : bool, default False
        Evaluate numeric blobs as further parameters.
    periodic : dict, optional
        The period of each angle, by name.
    derived : dict, optional
        Further quantities by name, each a function of a dictionary of the parameters' arrays.

    Examples
    --------
    >>> sampler = emcee.EnsembleSampler(32, 2, lambda x: -0.5 * x @ x)
    >>> monitor = chainwatch.Monitor(names=["m", "b"])
    >>> for state in sampler.sample(np.random.randn(32, 2), iterations=10_000):
    ...     if monitor(state):
    ...         break
    >>> monitor.report().converged
    True
    """

    def __init__(
        self,
        names: Iterable[str] | None = None,
        criteria: Criteria | dict[str, float] | None = None,
        *,
        independent: bool = False,
        warmed_up: bool = True,
        **options: Unpack[SelectionOptions],
    ) -> None:
        config = MonitorConfig.from_options({"names": names, "criteria": criteria, **options})
        self.evaluator = FitEvaluator(config)
        self.latest_report = Report(criteria=config.criteria)
        self.converged = False  # as of the latest scheduled check, which no clock brings forward
        self.next_check_step = 0
        # Lets a sampler hook add what only it knows to each report.
        self.report_filter: Callable[[Report, FitEvaluator], Report] | None = None
        self._is_independent = independent
        self._is_warmed_up = independent and warmed_up
        self._sampler_names: tuple[str, ...] | None = None
        self._sampler_advice: tuple[Problem, ...] = ()
        self._reported_step_count: int | None = None  # None if `latest_report` is outdated
        self._retained_draws: list[Floats] = []
        self._typical_range: _TypicalRange | None = None
        # A step whose coords and log_prob have these shapes, and this dtype, is copied unvalidated.
        self._direct_signature: tuple[object, ...] = ()
        self._direct_accumulator: BlockAccumulator | None = None
        self._rate_meter = StepRateMeter()
        self._progress_log = ProgressLog()
        self._next_log_poll_time = 0.0
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._lock = threading.RLock()
        # Monotonic times mean nothing in another process.
        self._rate_meter = StepRateMeter()
        self._progress_log = ProgressLog()
        self._next_log_poll_time = 0.0

    @property
    def steps(self) -> int:
        """The number of steps that were added."""
        return self.evaluator.step_count

    def __call__(self, state: SamplerState) -> bool:
        """Add one step, and return whether the run has converged as of the latest check.

        ``state`` is an `emcee.State`, or an array of shape (walkers, parameters). Checks are sparse
        while convergence is far off.
        """
        return self.add_state(state, self._progress_log)

    def extend(
        self,
        chain: ArrayLike,
        log_prob: ArrayLike | None = None,
        *,
        blobs: ArrayLike | None = None,
        diverging: ArrayLike | None = None,
        saturated: ArrayLike | None = None,
        energy: ArrayLike | None = None,
    ) -> None:
        """Add steps from any sampler. If they are refused, the monitor is unchanged.

        Parameters
        ----------
        chain : array of shape (steps, walkers, parameters)
        log_prob : array of shape (steps, walkers), optional
            Pass it in every call or in none. It shows faults that the parameters hide.
        blobs : array of shape (steps, walkers, ...), optional
            Requires a monitor with ``blobs=True``.
        diverging, saturated, energy : arrays of shape (steps, walkers), optional
            From NUTS: whether it diverged, whether it reached the maximum depth, and its energy.
        """
        if blobs is not None and not self.evaluator.config.include_blobs:
            raise InputError("to evaluate blobs, make the monitor with blobs=True")
        nuts_stats = (diverging, saturated, energy)
        batch = StepBatch.from_arrays(self.steps, chain, log_prob, blobs, nuts_stats)
        if not batch.start_step and has_walkers_first(batch.chain):
            raise InputError(
                "chain must be (steps, walkers, parameters), but its values show walkers first, as "
                "in sampler.chain: use sampler.get_chain(), or swap the first two axes"
            )
        with self._lock:
            self._add_sampler_batch(batch)
            self._request_check()

    def report(self) -> Report:
        """Return the verdict on all steps so far. Its cost does not grow with the run."""
        with self._lock:
            if self.evaluator.is_complete and self.steps != self._reported_step_count:
                self._rate_meter.record_steps(monotonic(), self.steps)
                report = self.evaluator.compute_report(self._iterate_retained_draws)
                if self.report_filter:
                    report = self.report_filter(report, self.evaluator)
                self.latest_report = replace(
                    report,
                    problems=report.problems + self._sampler_advice,
                    steps_per_second=self._rate_meter.steps_per_second,
                )
                self._reported_step_count = self.steps
            return self.latest_report

    # The remaining methods are for chainwatch's own sampler hooks.

    def add_state(self, state: SamplerState, progress_log: ProgressLog) -> bool:
        """Do what a call does, with the log lines going to ``progress_log``."""
        coords = getattr(state, "coords", state)
        log_prob = getattr(state, "log_prob", None)
        with self._lock:
            if (
                self._direct_accumulator is not None
                and type(coords) is np.ndarray
                and type(log_prob) is np.ndarray
                and (coords.shape, log_prob.shape, coords.dtype) == self._direct_signature
            ):
                step_count = self._direct_accumulator.add_step(coords, log_prob)
            else:
                step_count = self._add_validated_step(state)
            is_check_due = step_count >= self.next_check_step
            # After convergence, a new start that is far away must not get the old answer.
            if is_check_due or (self.converged and self._has_jumped(state, log_prob)):
                report = self.run_check()
                if step_count > 1:
                    progress_log.log_report(report, monotonic())
            elif monotonic() >= self._next_log_poll_time:
                self._poll_progress_log(progress_log)
            return self.converged

    def add_stored_batch(self, batch: StepBatch, expected_step_count: int) -> None:
        """Add steps that were read from a backend. They do not count towards the speed."""
        with self._lock:
            self.evaluator.add_batch(batch, 0, expected_step_count)
            self._rate_meter.clear_observations()
            self._request_check()

    def run_check(self) -> Report:
        """Report, and schedule the next check."""
        with self._lock:
            report = self.report()
            self.converged = report.converged
            self.next_check_step = compute_next_check_step(report)
            if report.converged:
                self._typical_range = self._measure_typical_range()
            return report

    def declare_sampler(self, layout: ChainLayout, advice: Sequence[Problem] = ()) -> None:
        """Take the sampler's names and ``advice`` on it, and refuse options that do not fit it."""
        self._sampler_names = layout.names
        self._sampler_advice = tuple(advice)
        check_shape_limits(layout.walker_count, layout.parameter_count)
        if not (self.evaluator.config.include_blobs or self.steps):
            select_columns(self.evaluator.config, layout)

    def set_adaptation(self, adaptation: Adaptation) -> None:
        """Take steering's current record. The start or end of a hold calls for a check."""
        previous = self.evaluator.adaptation
        if adaptation == previous or not self.evaluator.is_complete:
            return
        with self._lock:
            if bool(adaptation.hold_until_step) != bool(previous.hold_until_step):
                self._request_check()
            self.evaluator.accumulators[0].adaptation = adaptation
            self._reported_step_count = None

    def set_final_report(self, report: Report) -> None:
        """Make `report` return this one, with its stop reason, until more steps are added."""
        with self._lock:
            self.latest_report = report

    def is_persistently_blocked(self) -> bool:
        """Return whether, as of the latest report, more steps are unlikely to remove a problem."""
        return self.evaluator.is_persistently_blocked(self.latest_report)

    def reset_run(self) -> None:
        """Drop all steps, and keep the options."""
        with self._lock:
            self.evaluator.reset_source()
            self.latest_report = Report(criteria=self.evaluator.config.criteria)
            self._reported_step_count = None
            self._retained_draws = []
            self._direct_accumulator = None
            self._rate_meter.clear_observations()
            self._request_check()

    def _poll_progress_log(self, progress_log: ProgressLog) -> None:
        self._next_log_poll_time = monotonic() + _LOG_POLL_INTERVAL_SECONDS
        if progress_log.is_line_due():
            progress_log.log_report(self.report(), monotonic())

    def _request_check(self) -> None:
        self.converged = False
        self.next_check_step = 0

    def _convert_state(self, state: SamplerState) -> StepBatch:
        values = state.coords if hasattr(state, "coords") else state
        coords = convert_to_real_array(values, "a step", CHAIN_AXES[1:])
        log_prob = getattr(state, "log_prob", None)
        blobs = getattr(state, "blobs", None) if self.evaluator.config.include_blobs else None
        return StepBatch.from_arrays(
            0,
            coords[None],
            None if log_prob is None else np.asarray(log_prob)[None],
            None if blobs is None else np.asarray(blobs)[None],
        )

    def _add_validated_step(self, state: SamplerState) -> int:
        batch = self._convert_state(state)
        self._add_sampler_batch(batch)
        (accumulator,) = self.evaluator.accumulators
        if accumulator.chain_id and accumulator.selection.is_identity:
            step_shape = batch.chain.shape[1:]
            self._direct_signature = (step_shape, step_shape[:1], np.dtype(float))
            self._direct_accumulator = accumulator.run_accumulators[0]
        return accumulator.step_count

    def _add_sampler_batch(self, batch: StepBatch) -> None:
        batch = batch.replace_layout(
            names=self._sampler_names,
            is_independent=self._is_independent,
            is_warmed_up=self._is_warmed_up,
        )
        self.evaluator.add_batch(batch)
        if self._is_warmed_up:
            selected = self.evaluator.selection.select_draws(batch)
            self._retained_draws.append(np.array(selected.chain, float))

    def _iterate_retained_draws(self, burn_ins: Sequence[int]) -> Iterator[list[Floats]]:
        """For each evaluated parameter, yield all draws of the chains as (chains, steps)."""
        self._retained_draws = [np.concatenate(self._retained_draws)]
        return ([column.copy()] for column in self._retained_draws[0][burn_ins[0] :].T)

    def _has_jumped(self, state: SamplerState, log_prob: Floats | None) -> bool:
        """Return whether ``state`` lies outside the typical range of the converged run."""
        assert self._typical_range
        walker_index, low, high = self._typical_range
        if log_prob is not None:
            return not low <= float(log_prob[walker_index]) <= high
        # The first column may be a derived quantity or an angle, rather than a coordinate.
        selected = self.evaluator.selection.select_draws(self._convert_state(state))
        value = self.latest_report.unwrap_draws(0, selected.chain[0, 0, :1])
        return not low <= float(value[0]) <= high

    def _measure_typical_range(self) -> _TypicalRange:
        selection = self.evaluator.selection
        column_index = -1 if selection.layout.has_log_prob else 0
        draws = self.evaluator.build_runs()[0].snapshot.draws[column_index]
        recent_draws = draws[:, draws.shape[1] // 2 :]
        margin = float(np.ptp(recent_draws)) / 2
        return _TypicalRange(
            walker_index=selection.walker_indices[0],
            low=float(recent_draws.min()) - margin,
            high=float(recent_draws.max()) + margin,
        )
