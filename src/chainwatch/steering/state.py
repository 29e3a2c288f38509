"""What the steered move cannot derive from the chain, and its stored form.

The array ``chainwatch_steered`` holds the four counters of an `Adaptation`, and then its
``move_state``, in the order of `SteeringState.to_adaptation`. Version 1 has no ``move_state``.
"""

from dataclasses import dataclass, field

import numpy as np

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.stats.arrays import Floats

MIN_EPOCH_STEP_COUNT = 3  # also the length of the first epoch
NO_TAIL_PARAMETER = -1
_INITIAL_ACCEPTANCE = 0.3  # high enough that most of the first proposals are independent draws
_SCALAR_COUNT = 5  # the values in ``move_state`` that precede the extents


@dataclass(kw_only=True)
class SteeringState:
    """Step numbers count from the start of the chain, including steps that were not steered."""

    burn_in: int
    hold_until_step: int  # 0 if the verdict need not wait
    tail_parameter_index: int = NO_TAIL_PARAMETER  # the parameter that the hold is for
    failed_call_count: int
    start_step: int  # at which steering began
    fit_step: int  # the current proposal is fitted to the steps before it
    next_fit_step: int  # at which the current epoch ends
    is_searching_modes: bool = False
    acceptance: float = _INITIAL_ACCEPTANCE  # of independent draws, as a moving average
    extent: Floats = field(default_factory=lambda: np.empty(0))  # empty before the first move
    fit_extent: Floats = field(default_factory=lambda: np.empty(0))  # as it was at fit_step

    @property
    def has_started(self) -> bool:
        return self.extent.size > 0

    def to_adaptation(self) -> Adaptation:
        move_state: tuple[float, ...] = ()
        if self.has_started:
            move_state = (
                self.start_step,
                self.fit_step,
                self.next_fit_step,
                int(self.is_searching_modes),
                self.acceptance,
                *self.extent.ravel().tolist(),
                *self.fit_extent.ravel().tolist(),
            )
        return Adaptation(
            burn_in=self.burn_in,
            hold_until_step=self.hold_until_step,
            tail_parameter_index=self.tail_parameter_index,
            failed_call_count=self.failed_call_count,
            move_state=move_state,
        )

    @classmethod
    def from_adaptation(cls, stored: Adaptation) -> SteeringState:
        """Invert `to_adaptation`. ``stored`` must have a ``move_state``."""
        scalars = stored.move_state[:_SCALAR_COUNT]
        start_step, fit_step, next_fit_step, is_searching_modes, acceptance = scalars
        extent, fit_extent = np.reshape(stored.move_state[_SCALAR_COUNT:], (2, 2, -1))
        return cls(
            burn_in=stored.burn_in,
            hold_until_step=stored.hold_until_step,
            tail_parameter_index=stored.tail_parameter_index,
            failed_call_count=stored.failed_call_count,
            start_step=int(start_step),
            fit_step=int(fit_step),
            next_fit_step=int(next_fit_step),
            is_searching_modes=bool(is_searching_modes),
            acceptance=acceptance,
            extent=extent,
            fit_extent=fit_extent,
        )


def restore_state(stored: Adaptation, step_count: int) -> SteeringState:
    """Return the stored state if it applies to a chain of ``step_count`` steps, or a new one."""
    # Steering renews or releases a hold when it ends. One that has expired shows that other moves
    # continued the chain.
    is_hold_abandoned = 0 < stored.hold_until_step < step_count
    if len(stored.move_state) >= _SCALAR_COUNT and not is_hold_abandoned:
        state = SteeringState.from_adaptation(stored)
        if state.fit_step <= step_count:
            return state

    # The stored steps are burn-in, unless steering set a burn-in for them and released its hold.
    burn_in = step_count
    if stored.burn_in and not stored.hold_until_step:
        burn_in = min(stored.burn_in, step_count)
    first_fit_step = step_count + MIN_EPOCH_STEP_COUNT
    return SteeringState(
        burn_in=burn_in,
        hold_until_step=first_fit_step,
        failed_call_count=stored.failed_call_count,
        start_step=step_count,
        fit_step=step_count,
        next_fit_step=first_fit_step,
    )
