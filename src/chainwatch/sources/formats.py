"""Detect the format of a file from its content."""

import os
import re
from typing import Literal

from chainwatch.common.errors import InputError, NotStartedError
from chainwatch.sources.file_signature import FileSignature
from chainwatch.sources.numpy_files import NPY_MAGIC, NPZ_MAGIC

# "zeus" and "netcdf" are HDF5 too, and are told from emcee's once the file is open.
FileFormat = Literal["emcee", "zeus", "netcdf", "numpy", "stan", "weighted"]

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".hd5", ".nc")

_SUPPORTED_FORMATS = (
    "an HDF5 file, a .npy or .npz file, or a CmdStan CSV or weighted chain in UTF-8"
)
_STAN_SETTING = re.compile(r"stan_version|by Stan|\bmethod\s*=")
_LEADING_NUMBER = re.compile(r"\s*[-+.\d][-+.\deE]*(\s|$)")
_TEXT_HEAD_BYTES = 2**16


def detect_format(path: str) -> FileFormat:
    """Return the format of ``path``, or raise an `InputError` that lists the supported ones."""
    if os.path.isdir(path):
        raise InputError("not a regular file, but a directory: pass --each for the fits in it")
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError("not a regular file")
    signature = FileSignature.from_path(path)
    if not signature.head.strip(b"\0"):
        raise NotStartedError(f"the file is empty, so it is not {_SUPPORTED_FORMATS}")
    if signature.head.startswith((NPY_MAGIC, NPZ_MAGIC)):
        return "numpy"
    if signature.is_hdf5:
        return "emcee"
    text = read_text_head(path)
    lines = text.splitlines()
    first_row = next((line for line in lines if line.strip('", \t')[:1] not in ("", "#")), "")
    if "lp__" in first_row:
        return "stan"
    if "minuslogpost" in text or _LEADING_NUMBER.match(first_row):
        return "weighted"
    if _STAN_SETTING.search(text):
        return "stan"
    error_type = InputError if first_row else NotStartedError
    raise error_type(f"not {_SUPPORTED_FORMATS}")


def read_text_head(path: str) -> str:
    with open(path, "rb") as file:
        return file.read(_TEXT_HEAD_BYTES).decode("utf-8-sig", errors="replace")
