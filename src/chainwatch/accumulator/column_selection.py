"""The walkers and columns of a run that are evaluated, and how a batch is reduced to them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from chainwatch.accumulator.layout import ChainLayout
from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.errors import InputError
from chainwatch.common.formatting import format_list
from chainwatch.stats.arrays import Floats, convert_to_real_array

DerivedFunctions = Mapping[str, Callable[[Mapping[str, Floats]], ArrayLike]]
Labels = Iterable[str] | Mapping[str, str] | None  # LaTeX, whereas names are always plain text


@dataclass(frozen=True)
class ColumnSelection:
    """A pure mapping from a source's batch to one that holds only what is evaluated."""

    layout: ChainLayout
    all_names: tuple[str, ...]  # the parameters, then the blobs, then the derived quantities
    walker_indices: tuple[int, ...]
    column_indices: tuple[int, ...]  # into all_names
    required_parameters: slice  # those that a batch must hold
    periods: Mapping[int, float]  # of angles, by index into column_indices
    derived_functions: DerivedFunctions

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.all_names[index] for index in self.column_indices)

    @property
    def run_slices(self) -> list[slice]:
        """The selected walkers of each run. An ensemble is one run, as is an independent chain."""
        walker_count = len(self.walker_indices)
        run_size = 1 if self.layout.is_independent else walker_count
        return [slice(start, start + run_size) for start in range(0, walker_count, run_size)]

    @property
    def skipped_walkers(self) -> tuple[int, ...]:
        return tuple(sorted(set(range(self.layout.walker_count)) - set(self.walker_indices)))

    @property
    def skipped_params(self) -> tuple[str, ...]:
        selected = set(self.column_indices)
        return tuple(name for index, name in enumerate(self.all_names) if index not in selected)

    @property
    def is_identity(self) -> bool:
        """Whether a step of one ensemble, with its log_prob, is accumulated without any change."""
        layout = self.layout
        return (
            len(self.walker_indices) == layout.walker_count
            and len(self.column_indices) == len(self.all_names) == layout.parameter_count
            and layout.has_log_prob
            and not (self.periods or layout.is_independent)
        )

    def resolve_labels(self, labels: Labels) -> dict[str, str]:
        """Return the label of each selected column that has one: the user's, or else the file's."""
        user_labels = self._map_labels_to_names(labels)
        for name in user_labels.keys() - self.all_names:
            known_names = format_list(self.all_names, 20)
            raise InputError(f"no parameter {name!r} to label among {known_names}")
        all_labels = dict(zip(self.all_names, self.layout.labels, strict=False)) | user_labels
        return {name: str(all_labels[name]) for name in self.names if all_labels.get(name)}

    def slice_columns(self, columns: slice) -> ColumnSelection:
        """Select a range of the selected columns, which requires as few parameters as possible."""
        indices = self.column_indices[columns]
        parameter_count = self.layout.parameter_count
        if indices[-1] >= len(self.all_names) - len(self.derived_functions):
            all_parameters = slice(0, parameter_count)
            return replace(self, column_indices=indices, required_parameters=all_parameters)
        required = slice(
            min(indices[0], parameter_count - 1), min(indices[-1] + 1, parameter_count)
        )
        return replace(
            self, column_indices=indices, required_parameters=required, derived_functions={}
        )

    def select_draws(self, batch: StepBatch) -> StepBatch:
        """Return a batch whose chain holds the selected walkers and columns."""
        if len(self.walker_indices) < self.layout.walker_count:
            batch = batch[:, list(self.walker_indices)]
        chain = batch.chain
        if batch.blobs is not None and self.column_indices[-1] >= self.layout.parameter_count:
            chain = np.concatenate([chain, batch.blobs], axis=-1)
        if self.derived_functions:
            chain = self._append_derived_columns(chain)
        if len(self.column_indices) < chain.shape[-1]:
            indices = np.subtract(self.column_indices, self.required_parameters.start)
            chain = chain.take(indices, axis=-1)
        return replace(batch, chain=chain, blobs=None)

    def _map_labels_to_names(self, labels: Labels) -> dict[str, str]:
        if isinstance(labels, str):
            raise InputError(f"labels must be a list or a dictionary, such as [{labels!r}]")
        if labels is None or isinstance(labels, Mapping):
            return dict(labels or {})
        label_list = list(labels)
        for names in (self.names, self.all_names, self.all_names[: self.layout.parameter_count]):
            if len(names) == len(label_list):
                return dict(zip(names, label_list, strict=True))
        raise InputError(f"got {len(label_list)} labels for {len(self.names)} parameters")

    def _append_derived_columns(self, chain: Floats) -> Floats:
        """Each function gets flat copies of the columns, and of earlier derived quantities."""
        step_count, walker_count, column_count = chain.shape
        derived_count = len(self.derived_functions)
        flat_chain = chain.reshape(-1, column_count)
        results = np.empty((len(flat_chain), derived_count))
        if len(flat_chain):
            values = dict(zip(self.all_names, np.array(flat_chain.T, float), strict=False))
            for index, name in enumerate(self.derived_functions):
                values[name] = self._compute_derived_column(name, values, len(flat_chain))
                results[:, index] = values[name]
        extended_chain = np.hstack([flat_chain, results])
        return extended_chain.reshape(step_count, walker_count, column_count + derived_count)

    def _compute_derived_column(
        self, name: str, values: Mapping[str, Floats], draw_count: int
    ) -> Floats:
        try:
            with np.errstate(all="ignore"):
                result = convert_to_real_array(self.derived_functions[name](values), "its result")
            return np.broadcast_to(result, draw_count)
        except Exception as error:
            raise InputError(
                f"the derived quantity {name!r} must give one number for each draw of "
                f"{format_list(list(values), 20)}, but: {type(error).__name__}: {error}"
            ) from error
