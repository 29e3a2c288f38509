"""A fit, which is all runs of one posterior, and the statistics that they share."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from chainwatch.convergence.funnels import Funnel, find_funnels
from chainwatch.convergence.run import MIN_STATIONARY_TAU_COUNT, Run
from chainwatch.convergence.tails import compute_tail_slowdown
from chainwatch.convergence.window import Window
from chainwatch.stats.arrays import Floats
from chainwatch.stats.scores import Scores
from chainwatch.stats.units import UnitScores

_MAX_COMPARED_DRAW_COUNT = 4096  # of each run; their noise is half of that at the default ESS


class HalfMoments(NamedTuple):
    """Each half of each run's window as one sample. The halves of a run are adjacent."""

    sizes: Floats  # (halves,)
    means: Floats  # (parameters, halves)
    squares: Floats  # (parameters, halves)

    @property
    def variances(self) -> Floats:
        return self.squares / self.sizes


class Fit:
    """The runs of one posterior. The statistics need `windows`, which is empty until all have one.

    Each statistic is computed on first use, and then shared by the checks and the diagnosis.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.first_run = runs[0]
        self.shortest_run = min(runs, key=lambda run: run.step_count)
        self.names = runs[0].names
        windows = [run.window for run in runs if run.window]
        self.windows = windows if len(windows) == len(runs) else []
        self.divergence_count = sum(run.nuts_stats.divergence_count for run in runs)
        self.is_ensemble = any(run.is_ensemble for run in runs)

    @property
    def run_noun(self) -> str:
        """What messages call one of the runs."""
        return "run" if self.is_ensemble else "chain"

    @cached_property
    def run_numbers(self) -> list[int]:
        """How messages number the runs: by the sampler's index of each chain, or else from 1."""
        chain_indices = [run.walker_indices[0] for run in self.runs]
        if not self.is_ensemble and len(set(chain_indices)) == len(self.runs):
            return chain_indices
        return list(range(1, len(self.runs) + 1))

    @property
    def shortest_run_window(self) -> Window:
        step_counts = [run.step_count for run in self.runs]
        return self.windows[step_counts.index(self.shortest_run.step_count)]

    @property
    def min_window_step_count(self) -> int:
        return min(window.step_count for window in self.windows)

    @property
    def typical_tau_count(self) -> float:
        return min(window.typical_tau_count for window in self.windows)

    @cached_property
    def tau_counts(self) -> Floats:
        """(runs,): each window's length in its largest tau, or NaN if any tau is undefined."""
        parameters = slice(len(self.names))
        tau_counts = np.full(len(self.windows), np.nan)
        for index, window in enumerate(self.windows):
            taus = window.tau[parameters][~window.is_fixed[parameters]]
            if len(taus):
                tau_counts[index] = window.step_count / taus.max()
        return tau_counts

    @cached_property
    def scores(self) -> Scores:
        """Those of a single run, or of equally many draws from each run in place of walkers."""
        if len(self.windows) == 1:
            return self.windows[0].scores
        column_count = min(len(window.draws) for window in self.windows)
        run_draws = [
            window.draws[:column_count].reshape(column_count, -1) for window in self.windows
        ]
        draw_count = min(_MAX_COMPARED_DRAW_COUNT, *(draws.shape[1] for draws in run_draws))
        samples = [
            draws[:, np.linspace(0, draws.shape[1] - 1, draw_count).astype(int)]
            for draws in run_draws
        ]
        return Scores.from_draws(np.stack(samples, axis=1))

    @cached_property
    def run_scores(self) -> UnitScores:
        """The scores with each of several runs as a unit."""
        scores = self.scores.values
        run_ess = [item.tau_counts[: len(scores)] * item.walker_count for item in self.windows]
        return UnitScores.from_scores(scores, len(self.names), np.min(run_ess, axis=0))

    @cached_property
    def half_moments(self) -> HalfMoments:
        parameters = slice(len(self.names))
        origin = self.first_run.snapshot.origin[parameters]
        halves = []
        for window in self.windows:
            offset = window.snapshot.origin[parameters] - origin
            for walker_moments in window.half_moments:
                half = walker_moments.select_rows(parameters).pool_samples()
                halves.append(half._replace(mean=half.mean + offset))
        return HalfMoments(
            sizes=np.array([half.size for half in halves], float),
            means=np.column_stack([half.mean for half in halves]),
            squares=np.column_stack([half.squares for half in halves]),
        )

    @cached_property
    def tail_slowdown(self) -> Floats:
        """(2, sampled parameters): the largest result of `compute_tail_slowdown` in any run."""
        sampled_count = self.first_run.sampled_count
        slowdowns = (compute_tail_slowdown(window, sampled_count) for window in self.windows)
        return reduce(np.maximum, slowdowns)

    @cached_property
    def funnels(self) -> list[Funnel]:
        """The candidate funnels, once they can be distinguished from the initial transient."""
        sampled_count = self.first_run.sampled_count
        is_stationary = self.typical_tau_count > MIN_STATIONARY_TAU_COUNT
        if sampled_count < 2 or not (is_stationary or self.divergence_count):
            return []
        return find_funnels(self.scores.values[:sampled_count])
