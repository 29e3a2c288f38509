"""The properties of a run that stay the same for all of its steps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from chainwatch.common.errors import InputError

MAX_SERIES_COUNT = 1_000_000  # walkers x parameters


@dataclass(frozen=True)
class ChainLayout:
    """The shape of a run, the names of its columns, and the kind of its sampler."""

    walker_count: int
    parameter_count: int
    names: tuple[str, ...] | None = None
    labels: tuple[str, ...] = ()  # LaTeX, or "" for a parameter without a label
    blob_names: tuple[str, ...] = ()  # of the numeric blobs, if they were requested
    derived_count: int = 0  # trailing parameters that the sampler computed from the others
    has_log_prob: bool = True
    is_independent: bool = False  # each walker is a chain of its own, and so a run
    is_warmed_up: bool = False  # the sampler has its own warm-up, so no burn-in is estimated
    is_normalised: bool = False  # log_prob includes normalised priors, as Cobaya's does
    stored_options: Mapping[str, Any] = field(default_factory=dict)  # saved with the chain

    @property
    def column_count(self) -> int:
        """The number of parameters and numeric blobs."""
        return self.parameter_count + len(self.blob_names)


class LayoutChanges(TypedDict, total=False):
    """The fields of `ChainLayout` that a source may set after it has built a batch."""

    parameter_count: int
    names: tuple[str, ...] | None
    labels: tuple[str, ...]
    blob_names: tuple[str, ...]
    derived_count: int
    is_independent: bool
    is_warmed_up: bool
    is_normalised: bool
    stored_options: Mapping[str, Any]


def check_shape_limits(walker_count: int, parameter_count: int) -> None:
    """Refuse a shape that cannot be monitored, before anything is allocated for it."""
    shape = f"{walker_count:,} walkers x {parameter_count:,} parameters"
    if walker_count < 1 or parameter_count < 1:
        raise InputError(f"a shape of {shape} holds no draws")
    if walker_count * parameter_count > MAX_SERIES_COUNT:
        raise InputError(f"{shape} is past the limit of {MAX_SERIES_COUNT:,} for their product")
