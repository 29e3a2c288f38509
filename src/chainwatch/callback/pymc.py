"""The callback for PyMC's ``sample``."""

import traceback
from time import monotonic
from typing import Any, Unpack

import numpy as np

from chainwatch.accumulator.layout import ChainLayout
from chainwatch.callback.options import CallbackOptions, reject_unknown_options
from chainwatch.callback.sampler_callback import SamplerCallback
from chainwatch.common.errors import InputError
from chainwatch.common.formatting import format_element_name
from chainwatch.convergence.report import Report
from chainwatch.convergence.run import MIN_WINDOW_STEP_COUNT
from chainwatch.reporting.console import show_log
from chainwatch.stats.arrays import Floats

# PyMC is optional, so its types cannot be imported.
Trace = Any  # of one chain
Draw = Any

_STATISTIC_COUNT = 4  # after a row's parameters: log_prob, diverging, saturated and energy


def pymc_callback(*, chains: int | None = None, **options: Unpack[CallbackOptions]) -> PymcCallback:
    """Create a callback that stops PyMC once its chains have converged.

    It evaluates the draws after tuning that every chain has reached. nutpie, NumPyro and
    ``DEMetropolis`` call no callback: pass their result to `check`.

    Parameters
    ----------
    chains : int, optional
        The number of chains. The default is the number that ``pm.sample`` runs.
    timeout, give_up, stop, stop_file, status, quiet, on_report
        As for `attach`.
    names, criteria, params, skip_walkers, blobs, periodic, derived
        As for `Monitor`.

    Returns
    -------
    PymcCallback
        Its ``report()`` returns the verdict on the draws so far.

    Examples
    --------
    >>> callback = chainwatch.pymc_callback()
    >>> data = pm.sample(10_000, chains=4, callback=callback)  # doctest: +SKIP
    >>> print(callback.report())  # doctest: +SKIP
    """
    reject_unknown_options("pymc_callback", options)
    return PymcCallback(chains, options)


class PymcCallback(SamplerCallback):
    """What `pymc_callback` returns."""

    def __init__(self, chain_count: int | None, options: CallbackOptions) -> None:
        super().__init__(options, has_independent_chains=True)
        self._user_chain_count = chain_count
        self._traces: dict[int, Trace] = {}  # by chain index
        self._pending_rows: list[list[Floats]] = []  # of each chain; the monitor lacks them

    def __call__(self, trace: Trace, draw: Draw) -> None:
        """Add ``draw``. Raises KeyboardInterrupt to stop, which is the only way that PyMC has."""
        with show_log(self._session.is_quiet):
            if not self._fit.has_failed:
                with self._fit.contain_errors():
                    self._add_draw(trace, draw)
            if self._fit.add_step(None) and self._can_interrupt():
                # The draws since the last check may change the verdict.
                self._flush_rows()
                stop_reason = self._fit.add_step(None)
                if stop_reason:
                    self._fit.finish_fit(stop_reason)
                    raise KeyboardInterrupt

    def report(self) -> Report:
        """Return the verdict on the draws that every chain has reached."""
        self._flush_rows()
        return super().report()

    def _add_draw(self, trace: Trace, draw: Draw) -> None:
        is_new_run = not self._fit.has_begun or self._traces.get(draw.chain, trace) is not trace
        if is_new_run:
            self._begin_run()
            self._declare_model(trace)
        self._traces[draw.chain] = trace
        if draw.tuning:
            return
        self._pending_rows[draw.chain].append(_build_row(trace, draw))
        common_draw_count = self.monitor.steps + min(map(len, self._pending_rows))
        if common_draw_count >= max(self.monitor.next_check_step, MIN_WINDOW_STEP_COUNT):
            self._flush_rows()

    def _declare_model(self, trace: Trace) -> None:
        chain_count = self._user_chain_count or _detect_chain_count()
        self._pending_rows = [[] for _ in range(chain_count)]
        self._traces = {}
        names = tuple(
            format_element_name(name, index)
            for name, values in _read_last_point(trace).items()
            for index in np.ndindex(values.shape)
        )
        self.monitor.declare_sampler(ChainLayout(chain_count, len(names), names))

    def _flush_rows(self) -> None:
        """Give the monitor the rows that every chain has reached, and run a check."""
        row_count = min(map(len, self._pending_rows), default=0)
        if row_count == 0:
            return
        rows = np.array([rows[:row_count] for rows in self._pending_rows]).swapaxes(0, 1)
        log_prob, diverging, saturated, energy = np.moveaxis(rows[..., -_STATISTIC_COUNT:], -1, 0)
        self.monitor.extend(
            rows[..., :-_STATISTIC_COUNT],
            log_prob,
            diverging=diverging,
            saturated=saturated,
            energy=energy,
        )
        self._pending_rows = [rows[row_count:] for rows in self._pending_rows]
        report = self.monitor.run_check()
        if not report.converged:
            self._fit.progress_log.log_report(report, monotonic())

    def _can_interrupt(self) -> bool:
        """Return whether PyMC would keep every chain after an interrupt.

        During tuning, an interrupt is an error. Later, PyMC drops the shortest chains if the
        others, cut to a common length, then have more draws.
        """
        lengths = sorted(self.monitor.steps + len(rows) for rows in self._pending_rows)
        draw_counts = [
            length * (len(lengths) - dropped_count) for dropped_count, length in enumerate(lengths)
        ]
        return any(lengths) and draw_counts[0] == max(draw_counts)


def _read_last_point(trace: Trace) -> dict[str, Floats]:
    """A draw's own point has transformed values, and lacks the deterministic variables."""
    point = trace.point(len(trace) - 1)
    return {name: np.asarray(value) for name, value in point.items() if not name.endswith("__")}


def _build_row(trace: Trace, draw: Draw) -> Floats:
    """``draw.stats`` has a dictionary for each step method of the model."""
    log_prob = next((stats["model_logp"] for stats in draw.stats if "model_logp" in stats), 0.0)
    is_diverging = any(stats.get("diverging") for stats in draw.stats)
    is_saturated = any(stats.get("reached_max_treedepth") for stats in draw.stats)
    energy = next((stats["energy"] for stats in draw.stats if "energy" in stats), np.nan)
    values = [*_read_last_point(trace).values(), log_prob, is_diverging, is_saturated, energy]
    return np.concatenate(values, axis=None, dtype=float)


def _detect_chain_count() -> int:
    """PyMC does not tell a callback how many chains it runs, but a calling frame holds them."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_globals.get("__name__", "").startswith("pymc.") and "traces" in frame.f_locals:
            return len(frame.f_locals["traces"])
    raise InputError("cannot detect how many chains PyMC runs: pass pymc_callback(chains=...)")
