"""Whether a script's call may end on convergence without changing the script's results."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chainwatch.callback.attachment.discard import Discard, explain_short_run
from chainwatch.callback.stop_policy import StopPolicy
from chainwatch.callback.storage.step_writer import read_stored_step
from chainwatch.common.log import logger
from chainwatch.convergence.report import Report
from chainwatch.convergence.requirements import MERGED_TAU_MARGIN
from chainwatch.monitor.monitor import Monitor
from chainwatch.reporting.progress_log import ProgressLog
from chainwatch.sources.samplers import Sampler
from chainwatch.stats.arrays import Floats
from chainwatch.stats.autocorr import compute_block_tau

_EMCEE_MIN_TAU_COUNT = 50 * MERGED_TAU_MARGIN  # `get_autocorr_time` raises on a shorter chain
_MAX_GROWTH_FOR_EMCEE_TAU = 1.25  # of the chain; no more is spent to satisfy that test
_MODEL_RECHECK_GROWTH = 1.25  # of the chain, between tests of whether the model has changed
_LOG_PROB_TOLERANCE = 0.01  # a density that differs by 1% changes no result that a run resolves
_OPT_IN_ADVICE_KEY = "opt-in-advice"


class CallPlan(NamedTuple):
    """What the script has requested in one call."""

    sampler: Sampler
    start_step: int
    requested_step_count: float  # infinity for a loop without an end
    takes_turns: Callable[[], bool]  # whether the script alternates between this fit and others


class EarlyStopPolicy(StopPolicy):
    """Allows a stop only after an opt-in, and only where the shorter chain is safe to use."""

    def __init__(self, discard: Discard, progress_log: ProgressLog) -> None:
        super().__init__()
        self._discard = discard
        self._progress_log = progress_log
        self._plan: CallPlan | None = None  # None between calls
        self._earliest_stop_step = 0.0

    def begin_call(self, plan: CallPlan) -> None:
        self._plan = plan
        self._earliest_stop_step = 0.0
        has_advised = self._progress_log.has_logged(_OPT_IN_ADVICE_KEY)
        self.is_own_verdict_refused = self._discard is None and has_advised

    def end_call(self) -> None:
        self._plan = None

    def allows_own_verdict(self, monitor: Monitor) -> bool:
        plan = self._plan
        if plan is None or self.is_own_verdict_refused:
            return False
        step_count = monitor.steps
        if not self._earliest_stop_step <= step_count < plan.start_step + plan.requested_step_count:
            return False
        self._earliest_stop_step = self._find_earliest_stop_step(plan, monitor)
        self.is_own_verdict_refused = self._earliest_stop_step == math.inf
        return self._earliest_stop_step <= step_count

    def allows_watcher_verdict(self, monitor: Monitor) -> bool:
        # A watcher does not know how many steps the analysis discards.
        return monitor.converged or not isinstance(self._discard, int)

    def explain_final_report(self, report: Report, monitor: Monitor) -> Report:
        return explain_short_run(report, self._discard, monitor.evaluator)

    def _find_earliest_stop_step(self, plan: CallPlan, monitor: Monitor) -> float:
        """Return the current step if the call may end now, and infinity if it may not at all."""
        step_count = monitor.steps
        emcee_step_count = _estimate_steps_for_emcee_tau(monitor)
        if step_count < emcee_step_count:
            return emcee_step_count

        burn_in = self._discard if isinstance(self._discard, int) else monitor.latest_report.burn_in
        if self._discard is None:
            self._log_once(_OPT_IN_ADVICE_KEY, _format_opt_in_advice(step_count, burn_in))
            return math.inf
        if plan.requested_step_count < plan.start_step and plan.takes_turns():
            reason = "samplers that take turns may be compared at equal lengths"
            self._log_once("takes-turns", f"continuing past convergence: {reason}")
            return math.inf
        if burn_in < plan.start_step and _has_model_changed(plan.sampler, burn_in):
            reason = f"the model has changed since step {burn_in}, which would be retained"
            self._log_once("model-changed", f"continuing past convergence: {reason}")
            return _MODEL_RECHECK_GROWTH * step_count
        return step_count

    def _log_once(self, key: str, message: str) -> None:
        if self._progress_log.mark_logged(key):
            logger.info("%s", message)


def _format_opt_in_advice(step_count: int, burn_in: int) -> str:
    return (
        f"converged at step {step_count}; continuing, as the script requests more steps. "
        f"--discard {burn_in} (in Python, attach(discard={burn_in})) would have stopped here. Pass "
        "the number of steps that your analysis discards, and only if nothing depends on the step "
        "count (a preallocated array, a reshape, a divisor)"
    )


def _estimate_steps_for_emcee_tau(monitor: Monitor) -> float:
    """Return the length from which emcee's ``get_autocorr_time()`` on all steps does not raise.

    Returns 0 if that length is far off, as after a long transient, and so no reason to continue.
    """
    snapshot = monitor.evaluator.build_runs()[0].snapshot
    blocks = snapshot.blocks.select_rows(slice(snapshot.parameter_count))
    with np.errstate(all="ignore"):
        taus, _ = compute_block_tau(blocks, blocks.pool_samples())
        step_count = float(_EMCEE_MIN_TAU_COUNT * np.fmax.reduce(taus))
    return step_count if step_count < _MAX_GROWTH_FOR_EMCEE_TAU * monitor.steps else 0


def _has_model_changed(sampler: Sampler, step: int) -> bool:
    """Return whether the model no longer gives the stored log_prob of ``step``, as in tempering.

    Returns False where that cannot be decided: for a noisy model, or a chain with fewer digits.
    """
    coords = read_stored_step(sampler.backend, "chain", step)
    if coords.dtype != float:
        return False
    log_prob, _ = sampler.compute_log_prob(coords.copy())
    if _is_same_log_prob(log_prob, read_stored_step(sampler.backend, "log_prob", step)):
        return False
    repeated_log_prob, _ = sampler.compute_log_prob(coords.copy())
    return _is_same_log_prob(log_prob, repeated_log_prob)


def _is_same_log_prob(first: Floats, second: Floats) -> bool:
    return bool(np.allclose(first, second, rtol=1e-12, atol=_LOG_PROB_TOLERANCE))
