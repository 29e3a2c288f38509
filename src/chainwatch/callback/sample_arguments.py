"""The arguments of emcee's ``sample``, and what they imply for the stored chain."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from emcee import State
from numpy.typing import ArrayLike

from chainwatch.stats.arrays import Floats

type InitialState = State | ArrayLike  # an array has the shape (walkers, parameters)


@dataclass
class SampleArguments:
    """The keyword arguments of one call, which emcee receives unchanged."""

    keywords: dict[str, Any]  # emcee has no types

    @property
    def stores_steps(self) -> bool:
        return bool(self.keywords.get("store", True))

    @property
    def states_per_step(self) -> int:
        """With the deprecated ``thin``, emcee also yields the states that it does not store."""
        return max(1, int(self.keywords.get("thin") or 1))

    @property
    def moves_per_step(self) -> int:
        return max(1, int(self.keywords.get("thin") or self.keywords.get("thin_by", 1)))

    @property
    def requested_step_count(self) -> float:
        """Infinity for a loop without an end."""
        iterations: int | None = self.keywords.get("iterations", 1)
        return math.inf if iterations is None else iterations // self.states_per_step


def starts_from(initial_state: InitialState, last_coords: Floats | None) -> bool:
    """Return whether ``initial_state`` equals ``last_coords``, at the precision of the latter."""
    coords = np.asarray(State(initial_state).coords)
    if last_coords is None:
        return False
    return bool(np.array_equal(coords.astype(last_coords.dtype), last_coords))
