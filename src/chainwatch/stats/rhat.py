"""Split R-hat (Gelman et al. 2013) of an array of draws."""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from chainwatch.common.errors import InputError
from chainwatch.stats.arrays import CHAIN_AXES, Floats, convert_to_real_array
from chainwatch.stats.moment_rhat import (
    DEFAULT_GROUP_COUNT,
    MIN_RHAT_STEP_COUNT,
    compute_group_rhat,
)
from chainwatch.stats.moments import Moments

_CACHED_VALUE_COUNT = 2**16  # reduced at once, so that the passes over them stay in the CPU cache
_MIN_PART_STEP_COUNT = 32  # merging shorter parts would cost more than the cache saves


def split_rhat(chains: ArrayLike) -> Floats:
    """Compute the split R-hat of independent chains.

    Each chain gives two halves: its first and its last ``steps // 2`` draws.

    Parameters
    ----------
    chains : array of shape (chains, steps, parameters)
        At least one chain of at least 4 steps, without burn-in.

    Returns
    -------
    array of shape (parameters,)
        R-hat. It is 1 for a parameter that has one value everywhere, inf for chains that are
        constant at different values, and NaN for a parameter with a draw that is not finite.

    Raises
    ------
    ValueError
        If ``chains`` has another shape, or does not hold real numbers.

    Examples
    --------
    >>> chains = np.random.default_rng(0).standard_normal((4, 1000, 2))
    >>> chains[0, :, 1] += 3  # one chain disagrees on the second parameter
    >>> split_rhat(chains).round(1)
    array([1. , 1.7])
    """
    array = convert_to_real_array(chains, "chains", ("chains", "steps", "parameters"))
    if not len(array):
        raise InputError(f"R-hat needs at least one chain, but chains has shape {array.shape}")
    return _compute_rhat_from_draws(array.swapaxes(0, 1), group_count=len(array))


def walker_group_rhat(chain: ArrayLike, n_groups: int = DEFAULT_GROUP_COUNT) -> Floats:
    """Compute the split R-hat between groups of an ensemble's walkers.

    The walkers are divided into contiguous groups as by `numpy.array_split`, and each group is
    trimmed to the size of the smallest. A group's draws, in step order, form one chain. Walkers
    are not independent, so a high value shows a fault, but a low one does not show convergence.

    Parameters
    ----------
    chain : array of shape (steps, walkers, parameters)
        As from emcee's ``get_chain(discard=burn_in)``, with at least 2 walkers and 2 steps, and
        at least 4 draws in each group.
    n_groups : int, default 4
        The number of groups. With fewer walkers than that, each walker is a group.

    Returns
    -------
    array of shape (parameters,)
        R-hat, with the special values of `split_rhat`.

    Raises
    ------
    ValueError
        If ``chain`` has another shape, or ``n_groups`` is not a positive integer.

    Examples
    --------
    >>> chain = np.random.default_rng(0).standard_normal((1000, 32, 2))
    >>> chain[:, :8, 1] += 3  # the first group disagrees on the second parameter
    >>> walker_group_rhat(chain).round(1)
    array([1. , 1.7])
    """
    array = convert_to_real_array(chain, "chain", CHAIN_AXES)
    if array.shape[1] < 2:
        raise InputError(f"group R-hat needs at least two walkers, not {array.shape[1]}")
    if not isinstance(n_groups, int | np.integer) or n_groups < 1:
        raise InputError(f"n_groups must be a positive integer, not {n_groups!r}")
    return _compute_rhat_from_draws(array, int(n_groups))


def _compute_rhat_from_draws(chain: Floats, group_count: int) -> Floats:
    step_count, walker_count, _ = chain.shape
    group_size = walker_count // min(group_count, walker_count)
    if step_count < 2 or step_count * group_size < MIN_RHAT_STEP_COUNT:
        raise InputError(
            f"split R-hat needs at least {MIN_RHAT_STEP_COUNT} steps, not {step_count}"
        )
    origin = chain[-1, 0].astype(float)
    half_length = step_count // 2
    with np.errstate(all="ignore"):
        first_half = _compute_walker_moments(chain[:half_length], origin)
        second_half = _compute_walker_moments(chain[-half_length:], origin)
        middle_draw = (chain[half_length] - origin).T
        rhat = compute_group_rhat(
            first_half, second_half, middle_draw if step_count % 2 else None, group_count
        )
        # A non-finite draw invalidates the chain even if the split or the grouping omits it.
        is_finite = np.isfinite(first_half.mean + second_half.mean + middle_draw).all(axis=1)
    return np.where(is_finite, rhat, np.nan)


def _compute_walker_moments(chain: Floats, origin: Floats) -> Moments:
    """Return (parameters, walkers), with the means relative to ``origin`` (parameters,)."""
    part_count = max(1, min(len(chain) // _MIN_PART_STEP_COUNT, chain.size // _CACHED_VALUE_COUNT))
    part_moments = (
        Moments.from_draws(part.astype(float, copy=False).T, origin=origin[:, None])
        for part in np.array_split(chain, part_count)
    )
    return reduce(Moments.merge_samples, part_moments)
