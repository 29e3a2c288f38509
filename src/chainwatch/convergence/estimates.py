"""R-hat, tau, the ESS and the quantiles of each parameter, from all runs of a fit."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from chainwatch.convergence.fit import Fit
from chainwatch.convergence.window import Window
from chainwatch.stats.arrays import Bools, Floats
from chainwatch.stats.autocorr import SOKAL_WINDOW_FACTOR
from chainwatch.stats.ess import limit_ess_by_scatter
from chainwatch.stats.moment_rhat import compute_rhat


class Estimates(NamedTuple):
    """The arrays are (parameters,). `Report` describes the fields of the same names."""

    rhat: Floats
    tau: Floats
    ess: Floats
    low: Floats
    median: Floats
    high: Floats
    is_fixed: Bools
    tau_count: float = math.nan  # `Report.taus`
    thin: int = 1


def compute_estimates(fit: Fit, doubt_kinds: Collection[str]) -> Estimates:
    """Where ``doubt_kinds`` show that walkers or runs differ, their scatter limits the ESS."""
    parameters = slice(len(fit.names))
    if not fit.windows:
        undefined = np.full(len(fit.names), np.nan)
        is_fixed = np.zeros(len(fit.names), bool)
        return Estimates(undefined, undefined, undefined, undefined, undefined, undefined, is_fixed)

    run_taus = np.array([window.tau[parameters] for window in fit.windows])
    run_ess = [
        _estimate_run_ess(window, run.is_adaptive, "mixing" in doubt_kinds)
        for run, window in zip(fit.runs, fit.windows, strict=True)
    ]
    # A run in which a parameter is fixed adds nothing to it. The runs are still compared on it.
    is_fixed_in_run = np.array([window.is_fixed[parameters] for window in fit.windows])
    is_fixed = is_fixed_in_run.all(axis=0)
    tau = np.where(is_fixed_in_run, 0, run_taus).max(axis=0)
    ess = np.where(is_fixed_in_run, 0, run_ess).sum(axis=0)
    tau[is_fixed] = np.nan
    ess[is_fixed] = np.nan

    rhat = fit.windows[0].rhat[parameters]
    if len(fit.windows) > 1:
        halves = fit.half_moments
        rhat = compute_rhat(halves.means, halves.squares, halves.sizes)
        if "agreement" in doubt_kinds:
            ess = limit_ess_by_scatter(ess, halves.means, halves.variances)
    min_tau = np.fmin.reduce(run_taus, axis=None)
    return Estimates(
        rhat=rhat,
        tau=tau,
        ess=ess,
        low=fit.scores.low[parameters],
        median=fit.scores.median[parameters],
        high=fit.scores.high[parameters],
        is_fixed=is_fixed & (rhat == 1),
        tau_count=float(fit.tau_counts.min()),
        thin=1 if math.isnan(min_tau) else max(1, int(min_tau / 2)),
    )


def _estimate_run_ess(window: Window, is_adaptive: bool, walkers_differ: bool) -> Floats:
    parameters = slice(window.snapshot.parameter_count)
    ess = window.walker_count * window.step_count / window.tau[parameters]
    if is_adaptive:  # each lag in Sokal's window lacks the variance of a walker's mean
        ess /= 1 + 2 * SOKAL_WINDOW_FACTOR / window.tau_counts[parameters]
    if walkers_differ:
        walkers = window.walker_moments.select_rows(parameters)
        ess = limit_ess_by_scatter(ess, walkers.mean, walkers.variance)
    return ess
