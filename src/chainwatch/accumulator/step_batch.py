"""Consecutive steps of a run, in the one form that every source and sampler hook produces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.accumulator.layout import ChainLayout, LayoutChanges, check_shape_limits
from chainwatch.common.errors import InputError
from chainwatch.common.formatting import format_element_name
from chainwatch.stats.arrays import CHAIN_AXES, Floats, Ints, convert_to_real_array


@dataclass(frozen=True)
class StepBatch:
    """The steps ``start_step:stop_step`` of a run. A ``start_step`` of 0 begins a new run."""

    layout: ChainLayout
    start_step: int
    chain: Floats  # (rows, walkers, parameters)
    log_prob: Floats | None = None  # (rows, walkers)
    blobs: Floats | None = None  # (rows, walkers, blobs)
    nuts_stats: Floats | None = None  # (rows, walkers, 3): diverging, saturated, energy
    warm_up_step_count: int = 0  # leading steps of this batch that are the sampler's warm-up
    weights: Ints | None = None  # (rows, 1): the steps per row. Without weights a row is one step.
    adaptation: Adaptation | None = None  # as of the time when these steps were read

    @classmethod
    def from_arrays(
        cls,
        start_step: int,
        chain: ArrayLike,
        log_prob: ArrayLike | None = None,
        blobs: ArrayLike | None = None,
        nuts_stats: Sequence[ArrayLike | None] = (),
    ) -> StepBatch:
        """Validate arrays from a user or a file. ``blobs`` have emcee's structure."""
        draws = convert_to_real_array(chain, "chain", CHAIN_AXES)
        _, walker_count, parameter_count = draws.shape
        check_shape_limits(walker_count, parameter_count)
        densities = None if log_prob is None else _validate_per_draw(log_prob, "log_prob", draws)
        blob_columns = {} if blobs is None else _extract_blob_columns(blobs, draws)
        blob_values = np.dstack(list(blob_columns.values())) if blob_columns else None
        if blob_values is not None and densities is not None:
            # Outside the prior a model returns placeholders. log_prob already reports that case.
            blob_values[np.isneginf(densities)] = 0
        layout = ChainLayout(
            walker_count,
            parameter_count,
            blob_names=tuple(blob_columns),
            has_log_prob=densities is not None,
        )
        stacked_stats = _stack_nuts_stats(nuts_stats, draws)
        return cls(layout, start_step, draws, densities, blob_values, stacked_stats)

    @property
    def stop_step(self) -> int:
        step_count = len(self.chain) if self.weights is None else int(self.weights.sum())
        return self.start_step + step_count

    @property
    def byte_count(self) -> int:
        """The approximate size of the batch in memory."""
        return self.chain.nbytes + (0 if self.log_prob is None else self.log_prob.nbytes)

    def __getitem__(self, index: slice | Ints | tuple[slice, slice | list[int]]) -> StepBatch:
        """Index the rows, or the rows and the walkers, of every array."""
        indexed_arrays: dict[str, Any] = {
            name: value[index]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray)
        }
        return replace(self, **indexed_arrays)

    def replace_layout(self, **changes: Unpack[LayoutChanges]) -> StepBatch:
        """Return the same steps with the given fields of `ChainLayout` changed."""
        return replace(self, layout=replace(self.layout, **changes))

    def get_row_indices(self, start: int, stop: int, thin: int = 1) -> slice | Ints:
        """Return the rows of those steps of ``start:stop:thin`` that lie in this batch."""
        start_offset = max(start - self.start_step, (start - self.start_step) % thin)
        stop_offset = max(0, min(self.stop_step, stop) - self.start_step)
        if self.weights is None:
            return slice(start_offset, stop_offset, thin)
        offsets = np.arange(start_offset, stop_offset, thin)
        return np.searchsorted(np.cumsum(self.weights), offsets, "right")

    def slice_steps(self, start: int, stop: int) -> StepBatch:
        """Return the part of the batch that lies within the run's steps ``start:stop``."""
        start_offset = max(0, start - self.start_step)
        stop_offset = max(0, stop - self.start_step)
        rows = slice(start_offset, stop_offset)
        warm_up_step_count = len(range(self.warm_up_step_count)[rows])
        weights = None
        if self.weights is not None:
            row_ends = np.cumsum(self.weights).clip(start_offset, max(start_offset, stop_offset))
            weights = np.diff(row_ends, prepend=start_offset)[:, None]
            used_rows = np.flatnonzero(weights)
            rows = slice(used_rows[0], used_rows[-1] + 1) if len(used_rows) else slice(0)
        shifted = replace(
            self,
            start_step=self.start_step + start_offset,
            warm_up_step_count=warm_up_step_count,
            weights=weights,
        )
        return shifted[rows]

    def slice_parameters(self, parameters: slice) -> StepBatch:
        """Keep only ``parameters``, unless the source has already read no others."""
        if self.chain.shape[2] != self.layout.parameter_count:
            return self
        return replace(self, chain=self.chain[..., parameters])

    def copy_last_step(self) -> StepBatch:
        """Return a copy that keeps no other row alive, and that the sampler cannot modify."""
        return StepBatch(
            self.layout,
            self.stop_step - 1,
            self.chain[-1:].copy(),
            None if self.log_prob is None else self.log_prob[-1:].copy(),
            None if self.blobs is None else self.blobs[-1:].copy(),
        )

    def has_same_draws(self, other: StepBatch) -> bool:
        return _are_equal(self.chain, other.chain) and _are_equal(self.log_prob, other.log_prob)

    def contains_draws(self, other: StepBatch) -> bool:
        """Return whether this batch has the draws of ``other`` at the same steps."""
        return self.slice_steps(other.start_step, other.stop_step).has_same_draws(other)


def _are_equal(first: Floats | None, second: Floats | None) -> bool:
    if first is None or second is None:
        return first is second
    # The comparison that allows for NaN is several times slower.
    return np.array_equal(first, second) or np.array_equal(first, second, equal_nan=True)


def _validate_per_draw(values: ArrayLike, name: str, chain: Floats) -> Floats:
    array = convert_to_real_array(values, name)
    expected_shape = chain.shape[:2]
    if array.shape != expected_shape:
        raise InputError(
            f"{name} must have shape {expected_shape} (steps, walkers), not {array.shape}"
        )
    return array


def _extract_blob_columns(blobs: ArrayLike, chain: Floats) -> dict[str, Floats]:
    columns = {
        name: _validate_per_draw(column.astype(float), "blobs", chain)
        for name, column in _iterate_numeric_columns(np.asarray(blobs), "blob")
    }
    if not columns:
        raise InputError("blobs were asked for, but none of them is a number")
    return columns


def _iterate_numeric_columns(blobs: NDArray[Any], name: str) -> Iterator[tuple[str, NDArray[Any]]]:
    for field_name in blobs.dtype.names or ():
        yield from _iterate_numeric_columns(blobs[field_name], field_name)
    for index in np.ndindex(blobs.shape[2:]):
        column = blobs[(..., *index)]
        if column.dtype.kind in "biuf" or any(isinstance(item, Real) for item in column[:1].flat):
            yield format_element_name(name, index), column


def _stack_nuts_stats(stats: Sequence[ArrayLike | None], chain: Floats) -> Floats | None:
    """Stack the statistics along a third axis, with NaN for one that is not given."""
    if all(values is None for values in stats):
        return None
    missing = np.full(chain.shape[:2], np.nan)
    name = "diverging, saturated or energy"
    return np.dstack(
        [missing if values is None else _validate_per_draw(values, name, chain) for values in stats]
    )
