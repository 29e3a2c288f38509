"""Choose the writer for a backend, and prepare its file."""

import os

import emcee
from emcee import State

from chainwatch.callback.storage.file_writer import FileWriter
from chainwatch.callback.storage.memory_writer import MemoryWriter
from chainwatch.callback.storage.step_writer import StepWriter
from chainwatch.common.log import logger
from chainwatch.sources.emcee.journal import apply_journal
from chainwatch.sources.samplers import Backend, Sampler, has_stock_file_storage


def create_step_writer(backend: Backend, preallocate: bool = False) -> StepWriter:
    """``preallocate`` applies to a file; see `FileWriter`."""
    if _is_writable_stock_file(backend):
        return FileWriter(backend, preallocate)
    if _is_stock_memory_backend(backend):
        return MemoryWriter(backend)
    return StepWriter(backend, int(backend.iteration))


def get_backend_path(backend: Backend) -> str | None:
    """Return the resolved path of the backend's file, if it has one."""
    filename = getattr(backend, "filename", None)
    return os.path.realpath(filename) if isinstance(filename, str | os.PathLike) else None


def recover_from_journal(sampler: Sampler) -> State | None:
    """Complete an interrupted write that a journal records. Returns the chain's new last state."""
    path = get_backend_path(sampler.backend)
    if not (path and _is_writable_stock_file(sampler.backend) and apply_journal(path)):
        return None
    logger.info("completed an interrupted write in %s: sampling continues after it", path)
    sampler._previous_state = sampler.get_last_sample() if sampler.iteration else None
    return sampler._previous_state


def _is_writable_stock_file(backend: Backend) -> bool:
    # `FileWriter` intercepts `open` through an attribute of the instance.
    return has_stock_file_storage(backend) and not (backend.read_only or "open" in vars(backend))


def _is_stock_memory_backend(backend: Backend) -> bool:
    has_stock_methods = all(
        getattr(type(backend), name, None) is getattr(emcee.backends.Backend, name)
        for name in ("grow", "save_step", "_check")
    )
    return has_stock_methods and "chain" in vars(backend) and "save_step" not in vars(backend)
