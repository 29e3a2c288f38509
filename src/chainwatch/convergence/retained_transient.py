"""Check whether a burn-in that the user has chosen is so short that it changes the results."""

import numpy as np

from chainwatch.accumulator.snapshot import ChainSnapshot, count_strides
from chainwatch.convergence.run import Run

_MAX_SD_CHANGE = 0.05  # relative: a quarter of the 20% at which an sd counts as wrong
_MAX_MEAN_CHANGE = 0.06  # in sd: twice the standard error of a mean at the default ESS
# In sqrt(p (1 - p)), of the probability p below a quantile: a third of what counts as wrong.
_MAX_PROBABILITY_CHANGE = 0.05
_QUANTILE_LEVELS = np.array([0.025, 0.16, 0.5, 0.84, 0.975])


def retains_transient(run: Run, start_step: int, burn_in: int) -> bool:
    """Return whether the steps ``start_step:burn_in`` would change a mean, an sd or a quantile."""
    if start_step >= burn_in:
        return False
    start_step -= run.warm_up_step_count
    burn_in -= run.warm_up_step_count
    if _changes_moments(run.snapshot, start_step, burn_in):
        return True
    # A heavy tail can hide a transient from the moments.
    return _changes_quantiles(run.snapshot, start_step, burn_in)


@np.errstate(all="ignore")
def _changes_moments(snapshot: ChainSnapshot, start_step: int, burn_in: int) -> bool:
    blocks = snapshot.blocks.select_rows(slice(snapshot.parameter_count))
    retained_blocks = blocks.select_samples(slice(start_step // blocks.size, None))
    window_blocks = blocks.select_samples(slice(count_strides(burn_in, blocks.size), None))
    retained = retained_blocks.pool_samples().pool_samples()
    reference = window_blocks.pool_samples().pool_samples()
    sd = np.sqrt(reference.variance)
    has_same_sd = np.abs(np.sqrt(retained.variance) - sd) <= _MAX_SD_CHANGE * sd
    has_same_mean = np.abs(retained.mean - reference.mean) <= _MAX_MEAN_CHANGE * sd
    return not np.all(has_same_sd & has_same_mean)


def _changes_quantiles(snapshot: ChainSnapshot, start_step: int, burn_in: int) -> bool:
    limits = _MAX_PROBABILITY_CHANGE * np.sqrt(_QUANTILE_LEVELS * (1 - _QUANTILE_LEVELS))
    for draws in snapshot.draws[: snapshot.parameter_count]:
        retained = draws[:, count_strides(start_step, snapshot.stride) :].ravel()
        reference = draws[:, count_strides(burn_in, snapshot.stride) :].ravel()
        quantiles = np.quantile(reference, _QUANTILE_LEVELS)[:, None]
        changes = (retained < quantiles).mean(axis=1) - (reference < quantiles).mean(axis=1)
        if np.any(np.abs(changes) > limits):
            return True
    return False
