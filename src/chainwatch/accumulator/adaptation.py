"""What an adaptive sampler records about its own steps."""

from collections.abc import Sequence
from typing import NamedTuple

_COUNTER_COUNT = 4  # the integer fields, which come first in the stored array
_VERSION_1_LENGTH = 3  # of a stored array of which only the first two values still apply


class Adaptation(NamedTuple):
    """Steering's record, stored with the chain, or MontePython's last proposal update."""

    burn_in: int = 0
    hold_until_step: int = 0  # up to here, the moves are not known to reach the whole posterior
    tail_parameter_index: int = -1  # whose tail is being explored, or -1 during the mode search
    failed_call_count: int = 0  # of the model, far outside the posterior
    move_state: tuple[float, ...] = ()  # the remaining values, which only steering reads

    @classmethod
    def from_stored_values(cls, values: Sequence[float]) -> Adaptation:
        """Build the record from the array ``chainwatch_steered``, of either version."""
        counter_count = 2 if len(values) == _VERSION_1_LENGTH else _COUNTER_COUNT
        counters = dict(zip(cls._fields, map(int, values[:counter_count]), strict=False))
        return cls(**counters, move_state=tuple(values[_COUNTER_COUNT:]))

    def to_stored_values(self) -> list[float]:
        return [*self[:4], *self.move_state]
