"""One Metropolis-Hastings update of an ensemble, in two halves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from emcee import State
from emcee.moves import Move

from chainwatch.stats.arrays import Bools, Floats
from chainwatch.steering.kernels import propose_local_step
from chainwatch.steering.tolerant_model import Blobs


class Candidates(NamedTuple):
    """One proposed position for each walker."""

    coords: Floats  # a row that is not finite is rejected
    log_hastings_factors: Floats


def create_null_candidates(coords: Floats) -> Candidates:
    """Return candidates at the current ``coords``, for kernels to overwrite."""
    return Candidates(coords.copy(), np.zeros(len(coords)))


def update_ensemble(
    ensemble: State,
    candidates: Candidates,
    is_local: Bools,
    evaluate_model: Callable[[Floats], tuple[Floats, Blobs]],
    rng: np.random.RandomState,
) -> tuple[Bools, Floats]:
    """Accept or reject each candidate. Return which were accepted, and the log_prob of all.

    A local kernel depends on the current state of the other half, so the candidates of the walkers
    in ``is_local`` are drawn here. Both ``ensemble`` and ``candidates`` are updated in place.
    """
    coords = ensemble.coords
    new_coords, log_hastings_factors = candidates
    walker_count = len(coords)
    is_accepted = np.zeros(walker_count, bool)
    new_log_prob = np.empty(walker_count)
    is_in_first_half = rng.permutation(walker_count) % 2 == 0
    log_thresholds = np.log(rng.rand(walker_count))

    for is_active in (is_in_first_half, ~is_in_first_half):
        needs_candidate = is_active & is_local
        with np.errstate(all="ignore"):
            if needs_candidate.any():
                new_coords[needs_candidate] = propose_local_step(
                    coords[needs_candidate], coords[~is_active], rng
                )
        # emcee refuses coordinates that are not finite.
        is_invalid = ~np.isfinite(new_coords).all(axis=1)
        if is_invalid.any():
            new_coords[is_invalid] = coords[is_invalid]
            log_hastings_factors[is_invalid] = -np.inf

        # The user's model runs under the user's own floating-point error settings.
        new_log_prob[is_active], blobs = evaluate_model(new_coords[is_active])
        with np.errstate(all="ignore"):
            log_ratios = log_hastings_factors + new_log_prob - ensemble.log_prob
            is_accepted[is_active] = (log_ratios > log_thresholds)[is_active]
        proposed_half = State(new_coords[is_active], new_log_prob[is_active], blobs)
        Move().update(ensemble, proposed_half, is_accepted, is_active)
    return is_accepted, new_log_prob
