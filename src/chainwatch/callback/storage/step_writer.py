"""What emcee's loop uses as its backend."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from emcee import State
from numpy.typing import NDArray

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.callback.storage.signals import defer_signals
from chainwatch.monitor.config import StoredOptions
from chainwatch.sources.samplers import ADAPTATION_ATTRIBUTE, OPTIONS_ATTRIBUTE, Backend
from chainwatch.stats.arrays import Bools, Floats

Rows = NDArray[Any]  # of a chain, its log_prob or its blobs, which may have any dtype

DATASET_NAMES = ("chain", "log_prob", "blobs")


class ChainEnd(NamedTuple):
    """Where a chain ends. If this changes between calls, the chain was reset or extended."""

    step_count: int
    # For a file: they distinguish its chain from another of the same length.
    acceptance_counts: tuple[float, ...] = ()


class StepWriter:
    """Forwards emcee's calls unchanged. It serves a backend that stores steps in its own way.

    `grow` and `save_step` are the methods that emcee calls.
    """

    def __init__(self, backend: Backend, step_count: int) -> None:
        self.backend = backend
        self.step_count = step_count  # including steps that are not stored yet
        self.last_coords: Floats | None = None  # of the last step, if that went to a file
        self._options: StoredOptions | None = None
        self._get_adaptation: Callable[[], Adaptation] | None = None

    if not TYPE_CHECKING:  # a type checker would then accept a misspelt attribute

        def __getattr__(self, name):
            """For a subclass of the sampler whose ``sample`` reads its backend."""
            return getattr(vars(self)["backend"], name)

    @property
    def chain_end(self) -> ChainEnd:
        return ChainEnd(self.step_count)

    @property
    def stored_step_count(self) -> int:
        return int(self.backend.iteration)

    @property
    def can_stop_without_loss(self) -> bool:
        """False while the backend holds steps in a buffer of its own."""
        return self.stored_step_count >= self.step_count

    def store_options(self, options: StoredOptions) -> None:
        """Store these options of the monitor with the chain."""
        self._options = options

    def store_adaptation(self, get_adaptation: Callable[[], Adaptation]) -> None:
        """Store steering's record with the chain, as of the last stored step."""
        self._get_adaptation = get_adaptation

    def grow(self, step_count: int, blobs: Rows | None) -> None:
        self.backend.grow(step_count, blobs)

    def save_step(self, state: State, accepted: Bools) -> None:
        with defer_signals():
            self.backend.save_step(state, accepted)
            self.step_count += 1

    def buffer_steps(self) -> AbstractContextManager[None]:
        """Within this block no state reaches the user's code, so steps may be stored in batches."""
        return nullcontext()

    def close(self, trim: bool = False) -> None:
        """Store all that is pending. With ``trim``, a file drops the rows of steps not taken."""
        if self.stored_step_count != self.step_count:
            return
        # emcee's `grow` fails if more rows are unused than the next call needs.
        for name, rows in get_backend_arrays(self.backend).items():
            self.backend.__dict__[name] = rows[: self.step_count]
        if self.step_count and self._options is not None:
            self._set_backend_attributes(self._options)

    def _set_backend_attributes(self, options: StoredOptions) -> None:
        """Each attribute holds the chain's first step, so that a reset invalidates it."""
        attributes = self.backend.__dict__
        if not (options or self._get_adaptation or OPTIONS_ATTRIBUTE in attributes):
            return
        first_step = read_stored_step(self.backend, "chain", 0).copy()
        attributes[OPTIONS_ATTRIBUTE] = (first_step, options)
        if self._get_adaptation:
            adaptation_values = self._get_adaptation().to_stored_values()
            attributes[ADAPTATION_ATTRIBUTE] = (first_step, adaptation_values)


def get_backend_arrays(backend: Backend) -> dict[str, Rows]:
    """Return the arrays in which ``backend`` holds its steps in memory, by attribute name."""
    attributes = vars(backend)
    names = [name for name in DATASET_NAMES if isinstance(attributes.get(name), np.ndarray)]
    return {name: attributes[name] for name in names}


def read_stored_step(backend: Backend, name: str, step: int) -> Rows:
    """Return one row of the dataset ``name``, without reading any other."""
    step_count = int(backend.iteration)
    # emcee's slice starts at discard + thin - 1.
    rows: Rows = backend.get_value(name, discard=step + 1 - step_count, thin=step_count)[0]
    return rows
