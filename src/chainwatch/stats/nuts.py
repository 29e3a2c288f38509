"""Running totals of the diagnostics that a Hamiltonian sampler reports with each draw."""

from typing import NamedTuple

import numpy as np

from chainwatch.stats.arrays import Floats
from chainwatch.stats.moments import Moments


class NutsStats(NamedTuple):
    """The totals of one chain after its warm-up."""

    divergence_count: int = 0
    saturated_count: int = 0  # draws that reached the maximum tree depth
    energy_moments: Moments | None = None
    last_energy: float = np.nan
    squared_energy_changes: float = 0.0

    def add_draws(self, diagnostics: Floats) -> NutsStats:
        """Return the totals with ``diagnostics`` (steps, 3): diverging, saturated and energy."""
        diverging, saturated, energy = diagnostics.T
        with np.errstate(all="ignore"):
            energy_moments = Moments.from_draws(energy)
            if self.energy_moments:
                energy_moments = self.energy_moments.merge_samples(energy_moments)
            squared_changes = np.nansum(np.diff(energy, prepend=self.last_energy) ** 2)
        return NutsStats(
            divergence_count=self.divergence_count + int(np.count_nonzero(diverging > 0)),
            saturated_count=self.saturated_count + int(np.count_nonzero(saturated > 0)),
            energy_moments=energy_moments,
            last_energy=float(energy[-1]),
            squared_energy_changes=self.squared_energy_changes + squared_changes,
        )

    @property
    def bfmi(self) -> float:
        """E-BFMI (Betancourt 2016): the energy's mean squared change over its variance, or NaN."""
        squares = float(self.energy_moments.squares) if self.energy_moments else 0.0
        return self.squared_energy_changes / squares if squares > 0 else np.nan
