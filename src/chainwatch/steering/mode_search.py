"""The first phase for scattered walkers, in which each ascends to its own local maximum.

No mode is then abandoned before its weight can be determined. These proposals are not reversible,
so their steps are always burn-in.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from chainwatch.stats.arrays import Floats, Ints
from chainwatch.steering.kernels import draw_differences
from chainwatch.steering.metropolis import Candidates
from chainwatch.steering.proposal import MixtureProposal
from chainwatch.steering.proposal_fit import DEGENERATE_FIT_ERRORS, fit_laplace_proposal

# The search begins with short steps. Calibrated: with 30 moves, or with longer steps, walkers pass
# a narrow mode without entering it.
SHORT_STEP_MOVE_COUNT = 100
_MIN_LOG10_SHORT_STEP = -2  # relative to the distance between two walkers
_MAX_LOG10_SHORT_STEP = -0.7

_PROGRESS_WINDOW_MOVES = 15  # plus one for each parameter: a walker's gain is measured over these
_MAX_CATCH_UP_WINDOW_COUNT = 30  # in which a walker's gain must be enough to reach the best walker

# Rechenberg's rule: these factors balance at about one accepted step in five.
_STEP_GROWTH_FACTOR = 1.4  # after an accepted step
_STEP_DECAY_FACTOR = 0.93  # after a rejected step
_RECENT_ROW_COUNT = 40  # over which the rule is applied

_CLUSTER_GAP_FACTOR = 4  # times the median distance to a better walker: more separates clusters
_MIN_CLUSTER_WALKER_COUNT = 3  # for a cluster to get its own proposal
_MIN_CLUSTER_ROW_COUNT = 6  # to which that proposal is fitted
_LEADING_FRACTION = 0.25  # of a cluster's walkers, whose log_prob sets the level for using it
_CLUSTER_STEP_FRACTION = 0.6  # of the steps of walkers at that level are drawn from it
_PULL_STEP_FRACTION = 0.4  # of all steps go towards a random other walker
_PULL_DISTANCE_RANGE = (0.1, 0.3)  # as a fraction of the distance to that walker


def estimate_log_prob_range(parameter_count: int) -> float:
    """Return the range of log_prob across an ensemble that is in equilibrium in one mode."""
    return float(4 * (1 + np.sqrt(parameter_count)))


def is_ensemble_scattered(log_prob: Floats, parameter_count: int) -> bool:
    """Whether walkers that start at ``log_prob`` need a mode search. One at -inf does."""
    return not np.ptp(log_prob) < 2 * estimate_log_prob_range(parameter_count)


def is_any_walker_ascending(rows: Floats, moves_per_row: int) -> bool:
    """Whether a walker gains log_prob fast enough to reach the best, or to become a new best."""
    parameter_count = rows.shape[2] - 1
    running_maxima = np.maximum.accumulate(rows[..., -1])
    window_row_count = 2 + (_PROGRESS_WINDOW_MOVES + parameter_count) // moves_per_row
    window = running_maxima[-window_row_count:]
    gains = window[-1] - window[0]
    deficits = window[-1].max() - window[-1]
    log_prob_range = estimate_log_prob_range(parameter_count)
    is_behind = deficits > log_prob_range / 2
    min_gains = np.where(is_behind, 1 + deficits / _MAX_CATCH_UP_WINDOW_COUNT, log_prob_range)
    return bool(np.any(gains > min_gains))


def draw_short_steps(coords: Floats, rng: np.random.RandomState) -> Candidates:
    """Propose differential steps that are much shorter than the distances between walkers."""
    walker_count = len(coords)
    scales = 10 ** rng.uniform(_MIN_LOG10_SHORT_STEP, _MAX_LOG10_SHORT_STEP, (walker_count, 1))
    new_coords = coords + scales * draw_differences(coords, walker_count, rng)
    return Candidates(new_coords, np.zeros(walker_count))


class _Cluster(NamedTuple):
    """Walkers near the same maximum."""

    leading_walkers: Ints
    proposal: MixtureProposal


class AscentProposal:
    """Follows the short steps. It is fitted to ``rows``, which begin where the search did.

    A walker takes a random step of its own length, moves towards another walker, or draws from the
    Laplace approximation of its cluster.
    """

    def __init__(self, rows: Floats, periods: Mapping[int, float]) -> None:
        self._initial_sds = rows[0, :, :-1].std(axis=0)
        divisors = np.where(self._initial_sds > 0, self._initial_sds, 1)
        recent_points = rows[-_RECENT_ROW_COUNT:, :, :-1] / divisors
        self._step_lengths = _adapt_step_lengths(recent_points)
        leaders = find_cluster_leaders(recent_points[-1], rows[-1, :, -1])
        self._clusters = _fit_clusters(rows, leaders, periods)

    def draw_candidates(self, coords: Floats, rng: np.random.RandomState) -> Candidates:
        walker_count = len(coords)
        uniform_draws = rng.rand(walker_count)
        random_steps = self._step_lengths[:, None] * self._initial_sds * rng.randn(*coords.shape)
        pull_fractions = rng.uniform(*_PULL_DISTANCE_RANGE, (walker_count, 1))
        pull_steps = pull_fractions * (rng.permutation(coords) - coords)
        is_pulled = uniform_draws[:, None] < _PULL_STEP_FRACTION
        new_coords = coords + np.where(is_pulled, pull_steps, random_steps)

        log_hastings_factors = np.zeros(walker_count)
        for leading_walkers, proposal in self._clusters:
            walkers = leading_walkers[uniform_draws[leading_walkers] > 1 - _CLUSTER_STEP_FRACTION]
            candidates = proposal.draw_candidates(coords[walkers], np.ones(len(walkers)), rng)
            new_coords[walkers] = candidates.coords
            log_hastings_factors[walkers] = candidates.log_hastings_factors
        return Candidates(new_coords, log_hastings_factors)


def find_cluster_leaders(points: Floats, log_prob: Floats) -> Ints:
    """Return the best walker of each walker's cluster, by nearest-better clustering (Preuss 2010).

    Each walker joins the cluster of the nearest better walker, unless that is unusually far away.
    """
    walkers_by_rank = np.argsort(-log_prob)
    offsets = points[walkers_by_rank] - points[walkers_by_rank[0]]
    squared_norms = np.sum(offsets**2, axis=1)
    squared_distances = squared_norms[:, None] + squared_norms - 2 * offsets @ offsets.T
    squared_distances[np.triu_indices(len(points))] = np.inf  # leaves only the better walkers
    nearest_better_walkers = walkers_by_rank[squared_distances.argmin(axis=1)]
    squared_gaps = squared_distances.min(axis=1)

    leaders = np.arange(len(points))
    for rank in np.flatnonzero(squared_gaps <= _CLUSTER_GAP_FACTOR**2 * np.median(squared_gaps)):
        leaders[walkers_by_rank[rank]] = leaders[nearest_better_walkers[rank]]
    return leaders


def _adapt_step_lengths(points: Floats) -> Floats:
    """Return a step length for each walker, from its path of shape (steps, walkers, parameters)."""
    step_lengths = np.full(points.shape[1], 10**_MAX_LOG10_SHORT_STEP)
    for distances in np.sqrt(np.mean(np.diff(points, axis=0) ** 2, axis=2)):
        step_lengths = np.where(
            distances > 0, _STEP_GROWTH_FACTOR * distances, _STEP_DECAY_FACTOR * step_lengths
        )
    return step_lengths


def _fit_clusters(rows: Floats, leaders: Ints, periods: Mapping[int, float]) -> list[_Cluster]:
    _, walker_count, column_count = rows.shape
    log_prob_range = estimate_log_prob_range(column_count - 1)
    clusters = []
    for leader in np.flatnonzero(np.bincount(leaders) >= _MIN_CLUSTER_WALKER_COUNT):
        members = np.flatnonzero(leaders == leader)
        # A member far below the best may belong to another maximum. It joins only by ascending.
        log_prob = rows[-1, members, -1]
        is_leading = log_prob >= np.quantile(log_prob, 1 - _LEADING_FRACTION) - log_prob_range
        row_count = max(_MIN_CLUSTER_ROW_COUNT, column_count * walker_count // len(members))
        with suppress(*DEGENERATE_FIT_ERRORS):
            if proposal := fit_laplace_proposal(rows[-row_count:, members], periods):
                clusters.append(_Cluster(members[is_leading], proposal))
    return clusters
