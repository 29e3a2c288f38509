"""How Cobaya, CosmoMC and MontePython name the files of a fit."""

import os
import re
from contextlib import suppress

NUMBERED_CHAIN_SUFFIX = re.compile(r"[._]\d+\.txt$")
METADATA_SUFFIXES = (".paramnames", ".updated.yaml")

_MONTEPYTHON_NAME = re.compile(r"(.*)__\d+\.txt")
_COMPARED_BYTES = 4096  # at each end of a chain, to tell whether another file contains it


def get_chain_root(path: str) -> str:
    """Return the path, without a suffix, of the metadata files that describe the chain ``path``."""
    stem = path.removesuffix(".txt")
    if any(os.path.isfile(stem + suffix) for suffix in METADATA_SUFFIXES):
        return stem
    return NUMBERED_CHAIN_SUFFIX.sub("", path).removesuffix(".txt")


def list_root_chains(root: str) -> list[str]:
    """Return the file names such as ``fit.1.txt`` or ``fit_1.txt`` for ``root``, by number."""
    directory, stem = os.path.split(root)
    numbers = {}
    file_names = _list_directory(directory)
    for name in file_names:
        if name.startswith(stem) and (
            match := re.fullmatch(r"(?:\.|__?)(\d+)\.txt", name[len(stem) :])
        ):
            numbers[name] = int(match[1])
    if not numbers and f"{stem}.txt" in file_names:
        return [f"{stem}.txt"]
    return sorted(numbers, key=numbers.__getitem__)


def list_montepython_chains(directory: str) -> list[str]:
    """Return the file names of MontePython's chains in ``directory``."""
    return sorted(filter(_MONTEPYTHON_NAME.fullmatch, _list_directory(directory)))


def find_continuation(path: str) -> str:
    """Return the file name of the longest chain that continues ``path``, or else its own.

    A restart of MontePython copies each chain into a file with another prefix, and appends there.
    While that copy is incomplete, the original counts as its continuation.
    """
    directory, own_name = os.path.split(path)
    own_match = _MONTEPYTHON_NAME.fullmatch(own_name)
    if not own_match:
        return own_name
    candidates = [own_name]
    for name in list_montepython_chains(directory):
        is_other_prefix = not name.startswith(f"{own_match[1]}__")
        if is_other_prefix and _starts_with_chain(os.path.join(directory, name), path):
            candidates.append(name)

    def get_rank(name: str) -> tuple[int, int, str]:
        with suppress(OSError):
            status = os.stat(os.path.join(directory, name))
            return status.st_size, status.st_mtime_ns, name
        return -1, 0, name

    return max(candidates, key=get_rank) if len(candidates) > 1 else own_name


def _starts_with_chain(path: str, prefix_path: str) -> bool:
    """Return whether the file ``path`` begins with the rows of ``prefix_path``, if it has any."""
    with suppress(OSError), open(path, "rb") as file, open(prefix_path, "rb") as prefix_file:
        tail_offset = max(0, os.fstat(prefix_file.fileno()).st_size - _COMPARED_BYTES)
        for offset in (0, tail_offset):
            prefix_file.seek(offset)
            file.seek(offset)
            expected_bytes = prefix_file.read(_COMPARED_BYTES)
            if file.read(len(expected_bytes)) != expected_bytes:
                return False
        return any(line.partition(b"#")[0].strip() for line in expected_bytes.splitlines())
    return False


def _list_directory(directory: str) -> list[str]:
    with suppress(OSError):
        return os.listdir(directory or ".")
    return []
