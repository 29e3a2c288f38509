"""The chain and the layout of a sampler or a backend in this process."""

import os
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.accumulator.layout import ChainLayout
from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.serialization import JsonRecord
from chainwatch.sources.emcee import attributes
from chainwatch.sources.emcee.hdf5 import Hdf5Node
from chainwatch.stats.arrays import Floats

Sampler = Any  # emcee's or zeus's sampler, or emcee's backend; neither library has types
Backend = Any  # emcee's

# These attributes are pickled with a backend. Each holds the chain's first step and a value.
ADAPTATION_ATTRIBUTE = "_chainwatch_steered"
OPTIONS_ATTRIBUTE = "_chainwatch_told"

_STORAGE_METHODS = {"grow", "save_step", "get_value", "iteration", "accepted", "random_state"}
_ACCESS_METHODS = {"open", "reset", "get_chain"}


class _Metadata(NamedTuple):
    """What a monitored run has stored beside its chain."""

    names: tuple[str, ...] | None
    options: JsonRecord
    adaptation: Adaptation | None


def read_sampler_batch(sampler: Sampler, include_blobs: bool) -> StepBatch:
    """Return all steps that ``sampler`` holds, with what was stored beside them."""
    names = get_parameter_names(sampler)
    if not sampler.iteration:
        empty_chain = np.empty((0, sampler.nwalkers, sampler.ndim))
        return StepBatch.from_arrays(0, empty_chain, empty_chain[..., 0]).replace_layout(
            names=names
        )
    chain = sampler.get_chain()
    backend = getattr(sampler, "backend", sampler)
    if has_stock_file_storage(backend):
        metadata = _read_file_metadata(backend, chain.shape[2])
        names = names or metadata.names
    else:
        metadata = _get_memory_metadata(backend, chain[0])
        names = metadata.names or names
    blobs = sampler.get_blobs() if include_blobs else None
    batch = StepBatch.from_arrays(0, chain, sampler.get_log_prob(), blobs)
    batch = batch.replace_layout(names=names, stored_options=metadata.options)
    return replace(batch, adaptation=metadata.adaptation)


def get_sampler_layout(sampler: Sampler) -> ChainLayout:
    return ChainLayout(sampler.nwalkers, sampler.ndim, get_parameter_names(sampler))


def get_parameter_names(sampler: Sampler) -> tuple[str, ...] | None:
    """Return a name per coordinate from emcee's ``parameter_names``, where one may cover many."""
    names_by_index = {}
    for name, indices in (getattr(sampler, "parameter_names", None) or {}).items():
        if isinstance(indices, list):
            for element, index in enumerate(indices):
                names_by_index[index] = f"{name}[{element}]"
        else:
            names_by_index[indices] = str(name)
    return tuple(names_by_index[index] for index in sorted(names_by_index)) or None


def has_stock_file_storage(backend: Backend) -> bool:
    """Return whether this is an `HDFBackend` that stores steps with emcee's own methods.

    The options of such a backend are attributes in its file. Any other keeps them in memory.
    """
    if _STORAGE_METHODS & getattr(backend, "__dict__", {}).keys():
        return False
    return _inherits_from_hdf_backend(backend, _STORAGE_METHODS)


def is_readable_by_path(backend: Backend) -> bool:
    """Return whether reading ``backend.filename`` directly gives what the backend would."""
    return (
        has_stock_file_storage(backend)
        and _inherits_from_hdf_backend(backend, _ACCESS_METHODS)
        and isinstance(backend.filename, str | os.PathLike)
    )


def _inherits_from_hdf_backend(backend: Backend, method_names: set[str]) -> bool:
    """Return whether this is an `HDFBackend` whose class overrides none of ``method_names``."""
    for base_class in type(backend).__mro__:
        # By name, as importing emcee takes longer than checking a small file.
        if (base_class.__module__, base_class.__name__) == ("emcee.backends.hdf", "HDFBackend"):
            return True
        if method_names & vars(base_class).keys():
            return False
    return False


def _read_file_metadata(backend: Backend, parameter_count: int) -> _Metadata:
    """Use the backend's own ``open``, which a subclass may have given another driver or path."""
    with backend.open() as file, ExitStack() as open_files:
        group = Hdf5Node(file[backend.name], file.filename, open_files)
        return _Metadata(
            attributes.read_parameter_names(group, parameter_count),
            attributes.read_stored_options(group),
            attributes.read_adaptation(group),
        )


def _get_memory_metadata(backend: Backend, first_step: Floats) -> _Metadata:
    valid_values = {}
    for attribute in (OPTIONS_ATTRIBUTE, ADAPTATION_ATTRIBUTE):
        stored_first_step, value = vars(backend).get(attribute, (None, None))
        # A different first step means that the chain was reset after the value was stored.
        if np.array_equal(stored_first_step, first_step):
            valid_values[attribute] = value
    options = valid_values.get(OPTIONS_ATTRIBUTE, {})
    adaptation_values = valid_values.get(ADAPTATION_ATTRIBUTE)
    adaptation = Adaptation.from_stored_values(adaptation_values) if adaptation_values else None
    return _Metadata(tuple(options.get("names", ())) or None, options, adaptation)
