"""Write samples as an ``.npz`` or CSV file, which replaces only an earlier file of samples."""

import io
import zipfile
from collections.abc import Iterable

import numpy as np

from chainwatch.common.errors import InputError
from chainwatch.common.escaping import escape_csv_formula
from chainwatch.common.output_files import OutputFile
from chainwatch.common.tables import format_csv_row
from chainwatch.posterior.samples_result import Samples

_ARCHIVE_COMMENT = b"chainwatch samples"  # marks an archive that may be replaced
_MAX_MARKER_BYTES = 4096  # of a CSV header: `OutputFile` searches only the ends of a file


def validate_samples_path(path: str) -> None:
    if not path.lower().endswith((".npz", ".csv")):
        raise InputError(f"cannot write samples to {path}: --output must end in .npz or .csv")


def write_samples(draws: Samples, path: str, input_paths: Iterable[str]) -> None:
    if path.lower().endswith(".npz"):
        content = _serialize_npz(draws)
        marker = _ARCHIVE_COMMENT
    else:
        content = _serialize_csv(draws)
        # A CSV file has no room for a marker, so it may be replaced if it has the same header.
        header_length = content.index(b"\n") + 1
        marker = content[: min(header_length, _MAX_MARKER_BYTES)]
    OutputFile(path, "output", [marker], input_paths).write_bytes(content)


def _serialize_npz(draws: Samples) -> bytes:
    buffer = io.BytesIO()
    if draws.log_prob is None:
        np.savez(buffer, samples=draws.array, names=draws.names)
    else:
        np.savez(buffer, samples=draws.array, names=draws.names, log_prob=draws.log_prob)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = _ARCHIVE_COMMENT
    return buffer.getvalue()


def _serialize_csv(draws: Samples) -> bytes:
    header = [escape_csv_formula(name) for name in draws.names]
    table = draws.array
    if draws.log_prob is not None:
        header.append("log_prob")
        table = np.column_stack([table, draws.log_prob])
    buffer = io.BytesIO()
    buffer.write(f"{format_csv_row(header)}\n".encode())
    np.savetxt(buffer, table, fmt="%s", delimiter=",")
    return buffer.getvalue()
