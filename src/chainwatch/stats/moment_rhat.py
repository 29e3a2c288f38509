"""Split R-hat (Gelman et al. 2013) from the moments of half chains, without their draws."""

import numpy as np

from chainwatch.stats.arrays import Floats
from chainwatch.stats.moments import Moments

MIN_RHAT_STEP_COUNT = 4  # each half needs two draws for a variance
DEFAULT_GROUP_COUNT = 4


def compute_rhat(means: Floats, squares: Floats, sizes: Floats | int) -> Floats:
    """Return R-hat from the means and summed squared deviations (..., halves) of half chains.

    Halves of different ``sizes`` get equal weight, and count as the harmonic mean of the sizes.
    """
    half_count = means.shape[-1]
    size = sizes if isinstance(sizes, int) else 1 / np.mean(1 / sizes)
    within_variance = (squares / (sizes - 1)).sum(axis=-1) / half_count
    between_variance = Moments.from_draws(means).squares / (half_count - 1)
    rhat = np.sqrt((size - 1) / size + between_variance / within_variance)
    is_constant = (within_variance == 0) & (between_variance == 0)
    return np.where(is_constant, 1.0, rhat)


def compute_group_rhat(
    first_half: Moments,
    second_half: Moments,
    middle_draw: Floats | None,
    group_count: int = DEFAULT_GROUP_COUNT,
) -> Floats:
    """Return R-hat between groups of walkers, from each walker's moments in each half.

    All arrays are (parameters, walkers). ``middle_draw`` is the middle one of an odd number of
    steps. A group's two halves each take it from half of the group's walkers.
    """
    walker_count = first_half.mean.shape[1]
    group_count = min(group_count, walker_count)
    # Each of the first groups is followed by one surplus walker, which is omitted.
    group_size, surplus_count = divmod(walker_count, group_count)
    first_walkers = [index * group_size + min(index, surplus_count) for index in range(group_count)]
    group_walkers = np.add.outer(first_walkers, np.arange(group_size))

    # With the second halves appended as further walkers, one pass pools both.
    walker_halves = Moments(
        first_half.size,
        np.concatenate([first_half.mean, second_half.mean], axis=1),
        np.concatenate([first_half.squares, second_half.squares], axis=1),
    )
    half_indices = np.concatenate([group_walkers, group_walkers + walker_count])
    halves = walker_halves.select_samples(half_indices).pool_samples()
    shared_count = group_size // 2
    if middle_draw is not None and shared_count:
        shared_walkers = np.concatenate(
            [group_walkers[:, :shared_count], group_walkers[:, -shared_count:]]
        )
        halves = halves.merge_samples(Moments.from_draws(middle_draw[:, shared_walkers]))
    return compute_rhat(halves.mean, halves.squares, halves.size)
