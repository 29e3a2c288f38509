"""The burn-in that follows from emcee's autocorrelation time alone."""

import math

import numpy as np

from chainwatch.common.errors import InputError
from chainwatch.convergence.burn_in import compute_tau_burn_in
from chainwatch.monitor.config import MonitorConfig
from chainwatch.monitor.draws import read_columns, split_columns
from chainwatch.monitor.full_read import read_all_batches
from chainwatch.monitor.selection import select_columns
from chainwatch.sources.run_input import RunInput
from chainwatch.sources.run_locator import RunLocator, Runs
from chainwatch.stats.autocorr import compute_emcee_tau


@np.errstate(all="ignore")
def auto_burnin(sampler: Runs, factor: float = 3.0) -> int:
    """Return ``factor`` times the largest autocorrelation time of the chain's second half.

    Unlike `Report.burn_in`, this does not detect a long initial transient.

    Parameters
    ----------
    sampler : path, sampler, backend, array or list
        One run, or a list of independent runs. An array has the shape (steps, walkers,
        parameters).
    factor : float, default 3.0
        The number of autocorrelation times to discard.

    Returns
    -------
    int
        A number of steps, rounded up, and at most half of the shortest run. It is that half if no
        autocorrelation time is finite, and 0 for a run of fewer than four steps.

    Examples
    --------
    >>> draws = sampler.get_chain(discard=auto_burnin(sampler), flat=True)
    """
    if not 0 <= factor < math.inf:
        raise InputError(f"factor must be finite and at least 0, not {factor!r}")
    run_inputs = RunLocator(sampler).locate_runs()
    taus = [tau for run_input in run_inputs for tau in _compute_second_half_taus(run_input)]
    step_count = min(run_input.consumed_step_count for run_input in run_inputs)
    return compute_tau_burn_in(taus, step_count, factor)


def _compute_second_half_taus(run_input: RunInput) -> list[float]:
    """Read the run to its end, and return the autocorrelation time of each parameter."""
    layout = [batch.layout for batch in read_all_batches(run_input)][-1]
    selection = select_columns(MonitorConfig(), layout)
    step_count = run_input.consumed_step_count
    if not step_count:
        return []
    taus: list[float] = []
    for columns in split_columns(layout.parameter_count, layout.walker_count * step_count):
        draws = read_columns(run_input, selection.slice_columns(columns), step_count // 2)
        taus += map(compute_emcee_tau, draws[:-1])  # the last column is log_prob
    return taus
