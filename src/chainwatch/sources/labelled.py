"""ArviZ's layout, in memory or as NetCDF: named variables with the axes ``chain`` and ``draw``."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

import numpy as np

from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.clock import Clock
from chainwatch.common.errors import InputError
from chainwatch.common.formatting import decode_label, format_element_name
from chainwatch.common.optional_modules import import_optional_module
from chainwatch.sources.base import BATCH_BYTES, ChainSource, translate_read_errors
from chainwatch.sources.file_signature import FileSignature
from chainwatch.stats.arrays import Floats

XarrayObject = Any  # xarray is optional, so its types are not imported

# The names that different samplers use for log_prob, diverging, saturated and the energy.
_STATISTIC_KEYS = (
    ("lp", "logp"),
    ("diverging",),
    ("reached_max_treedepth", "reached_max_tree_depth", "maxdepth_reached"),
    ("energy",),
)
_ENSEMBLE_LIBRARIES = ("emcee", "zeus")  # their chains are dependent walkers without a warm-up


def is_labelled_data(value: object) -> bool:
    return hasattr(value, "posterior") or hasattr(value, "data_vars")


class LabelledSource(ChainSource):
    """Reads a NetCDF file, an ``InferenceData``, a ``DataTree`` or a ``Dataset``."""

    def __init__(
        self, data: str | XarrayObject, clock: Clock, parameters: slice = slice(None)
    ) -> None:
        super().__init__()
        self._data = data
        self._clock = clock
        self._parameters = parameters
        self._signature: FileSignature | None = None  # of the file that the consumed steps are from

    def clone_source(self, parameters: slice) -> LabelledSource:
        return LabelledSource(self._data, self._clock, parameters)

    def _read_batches(self) -> Generator[StepBatch]:
        start_step = self.consumed_step_count
        if isinstance(self._data, str):
            signature = FileSignature.from_path(self._data)
            if signature.is_being_saved(self._clock.get_epoch_time()):
                return
            if signature != self._signature:
                start_step = 0
                self.is_finished = False
            self.modified_time = signature.modified_time
        else:
            signature = None
        if self.is_finished:
            return
        with self._open_tree() as tree:
            for batch in self._read_tree(tree, start_step):
                self._signature = signature
                self.is_finished = batch.stop_step >= self.available_step_count
                yield batch

    @contextmanager
    def _open_tree(self) -> Iterator[XarrayObject]:
        if not isinstance(self._data, str):
            yield self._data
            return
        engine = import_optional_module("h5netcdf").__name__
        open_datatree = import_optional_module("xarray").open_datatree
        # HDF5 takes no lock on a Python file object.
        with (
            translate_read_errors(),
            open(self._data, "rb") as file,
            open_datatree(file, engine=engine, decode_times=False, decode_timedelta=False) as tree,
        ):
            yield tree

    def _read_tree(self, tree: XarrayObject, start_step: int) -> Iterator[StepBatch]:
        """Read only the variables that hold the requested parameters."""
        posterior: XarrayObject = getattr(tree, "posterior", tree)
        variables = list(_select_sampled_variables(posterior).values())
        if not variables:
            raise InputError("its posterior has no numbers with the axes 'chain' and 'draw'")
        names_by_variable = [_list_element_names(variable) for variable in variables]
        names = tuple(name for element_names in names_by_variable for name in element_names)
        offsets = np.cumsum([0, *map(len, names_by_variable)])
        start_column, stop_column, _ = self._parameters.indices(len(names))
        first, last = np.searchsorted(offsets, [start_column, stop_column - 1], "right") - 1
        columns = slice(start_column - offsets[first], stop_column - offsets[first])

        sizes = {"chain": posterior.sizes["chain"], "draw": posterior.sizes["draw"]}
        self.available_step_count = sizes["draw"]
        statistics = _find_statistics(tree, sizes)
        is_independent = posterior.attrs.get("inference_library") not in _ENSEMBLE_LIBRARIES
        # xarray's overhead per read is large, so a batch has this many values rather than bytes.
        values_per_step = sizes["chain"] * (offsets[last + 1] - offsets[first])
        batch_length = max(1, BATCH_BYTES // max(1, values_per_step))
        for step in range(start_step, sizes["draw"] or 1, batch_length):
            rows = slice(step, step + batch_length)
            chain = np.dstack([_read_rows(item, rows) for item in variables[first : last + 1]])
            log_prob, *nuts_stats = (
                None if statistic is None else _read_rows(statistic, rows)[..., 0]
                for statistic in statistics
            )
            batch = StepBatch.from_arrays(
                step, chain[..., columns].astype(float), log_prob, nuts_stats=nuts_stats
            )
            yield batch.replace_layout(
                parameter_count=len(names),
                names=names,
                is_independent=is_independent,
                is_warmed_up=is_independent,
            )


def _select_sampled_variables(group: XarrayObject) -> dict[str, XarrayObject]:
    return {
        name: variable
        for name, variable in getattr(group, "data_vars", {}).items()
        if {"chain", "draw"} <= set(variable.dims) and variable.dtype.kind in "biuf"
    }


def _find_statistics(tree: XarrayObject, sizes: dict[str, int]) -> list[XarrayObject | None]:
    """Return the variable for each entry of `_STATISTIC_KEYS`, or None where there is none."""
    variables = _select_sampled_variables(getattr(tree, "sample_stats", None))
    scalars = {name: variable for name, variable in variables.items() if variable.sizes == sizes}
    return [
        next((scalars[key] for key in keys if key in scalars), None) for keys in _STATISTIC_KEYS
    ]


def _list_element_names(variable: XarrayObject) -> list[str]:
    axes = [axis for axis in variable.dims if axis not in ("chain", "draw")]
    labels = [map(decode_label, variable[axis].values) for axis in axes]
    return [format_element_name(str(variable.name), index) for index in product(*labels)]


def _read_rows(variable: XarrayObject, rows: slice) -> Floats:
    """Return (steps, chains, elements)."""
    selected = variable.variable.isel(draw=rows).compute()
    values: Floats = selected.transpose("draw", "chain", ...).values
    return values.reshape(*values.shape[:2], np.prod(values.shape[2:], dtype=int))
