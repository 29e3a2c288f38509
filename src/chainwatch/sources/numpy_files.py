"""Load a chain from numpy's ``.npy`` and ``.npz`` files. Nothing is unpickled."""

import os
from contextlib import suppress
from typing import IO

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.errors import InputError
from chainwatch.common.formatting import format_list
from chainwatch.common.log import logger
from chainwatch.sources.arrays import create_array_batch

NPY_MAGIC = b"\x93NUMPY"
NPZ_MAGIC = b"PK\x03\x04"

_CHAIN_KEYS = ("chain", "samples", "chains")
_LOG_PROB_KEYS = ("log_prob", "logprob", "lnprob", "lnprobability", "log_probs", "logp", "lp")
_NAMES_KEYS = ("names", "parameter_names", "param_names")


def load_numpy_chain(path: str) -> StepBatch:
    description = os.path.basename(path)
    log_prob = None
    stored_names = None
    with open(path, "rb") as file:
        content = np.load(file, allow_pickle=False)
        if isinstance(content, NpzFile):
            key = _find_chain_key(content)
            description = f"the array {key!r} of {description}"
            chain = content[key]
            log_prob = _read_first_member(content, _LOG_PROB_KEYS)
            stored_names = _read_first_member(content, _NAMES_KEYS)
        else:
            chain = content
    if chain.ndim in (1, 2):
        raise InputError(
            f"{description} is flat, of shape {chain.shape}, so it has no separate axes for "
            "steps and walkers: save get_chain() without flat=True"
        )
    if log_prob is not None and sorted(log_prob.shape) != sorted(chain.shape[:2]):
        log_prob = None
    batch = create_array_batch(chain, log_prob, description)
    names = () if stored_names is None else tuple(stored_names.ravel().astype(str).tolist())
    if names and not len(set(names)) == len(names) == chain.shape[2]:
        message = "%s does not have one distinct name per parameter, so its names are ignored"
        logger.warning(message, description)
        names = ()
    return batch.replace_layout(names=names or None)


def has_chain_array(path: str) -> bool:
    """Return whether the file's chain would have three axes. Only headers are read."""
    with open(path, "rb") as file:
        is_archive = file.read(len(NPZ_MAGIC)) == NPZ_MAGIC
        file.seek(0)
        if not is_archive:
            return _read_axis_count(file) == 3
        archive = NpzFile(file)
        return _count_member_axes(archive, _find_chain_key(archive)) == 3


def _find_chain_key(archive: NpzFile) -> str:
    """Select the array named as a chain, or else the only one, or the only one of three axes."""
    keys = [key for key in _CHAIN_KEYS if key in archive][:1] or archive.files
    if len(keys) > 1:
        keys = [key for key in keys if "blob" not in key and _count_member_axes(archive, key) == 3]
    if len(keys) != 1:
        raise InputError(
            f"cannot identify the chain among the arrays {format_list(archive.files)}: "
            "save it under the key 'chain'"
        )
    return keys[0]


def _count_member_axes(archive: NpzFile, key: str) -> int:
    assert archive.zip
    with suppress(KeyError, ValueError), archive.zip.open(f"{key}.npy") as file:
        return _read_axis_count(file)
    return 0


def _read_axis_count(file: IO[bytes]) -> int:
    np.lib.format.read_magic(file)
    shape, _, _ = np.lib.format.read_array_header_1_0(file)
    return len(shape)


def _read_first_member(archive: NpzFile, keys: tuple[str, ...]) -> NDArray[np.generic] | None:
    """Return the first of ``keys`` that the archive has, unless that holds Python objects."""
    with suppress(ValueError):
        return next((archive[key] for key in keys if key in archive), None)
    return None
