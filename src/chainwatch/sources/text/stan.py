"""One chain's CmdStan CSV file, live or finished."""

import csv
import math
import re
from typing import BinaryIO

import numpy as np

from chainwatch.accumulator.layout import ChainLayout
from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.errors import InputError, NotStartedError
from chainwatch.sources.text.source import TextHeader, TextSource
from chainwatch.stats.arrays import Floats

_SETTING = re.compile(r"^\W*#\s*(\w+)\s*=\s*(\w+)", re.MULTILINE)
# An error value that a spreadsheet left in a row's first cell, such as #VALUE!, is no comment.
_COMMENT_OR_BLANK = re.compile(r'[\ufeff"\s,]*($|#(?![A-Z/0]+[!?]|N/A))')


class StanSource(TextSource):
    """Columns whose names end in ``__`` are the sampler's, and the rest are parameters."""

    def _read_header(self, file: BinaryIO) -> TextHeader:
        raw_bytes, column_line = _read_through_column_names(file)
        text = raw_bytes.decode("utf-8-sig", errors="replace").replace("\r", "\n")
        settings = dict(reversed(_SETTING.findall(text)))  # the first occurrence counts
        fields = [name.strip() for name in next(csv.reader([column_line], skipinitialspace=True))]
        method = settings.get("method", "sample" if "accept_stat__" in fields else "unknown")
        if method != "sample":
            raise InputError(f"not MCMC output: CmdStan's method was {method!r}, not 'sample'")
        if "lp__" not in fields:
            raise InputError(
                f"not CmdStan output: no lp__ among the comma-separated {column_line[:60]!r}"
            )
        parameter_fields = [
            index for index, name in enumerate(fields) if name and not name.endswith("__")
        ]
        if not parameter_fields:
            raise InputError("this CmdStan file has no parameters")
        names = tuple(fields[index] for index in parameter_fields)
        layout = ChainLayout(1, len(names), names, is_independent=True, is_warmed_up=True)
        depth_setting = settings.get("max_depth", settings.get("max_treedepth", ""))
        max_tree_depth = int(depth_setting) if depth_setting.isdecimal() else math.inf
        warm_up_row_count = _count_warm_up_rows(settings)
        return TextHeader(
            raw_bytes, fields, parameter_fields, layout, warm_up_row_count, max_tree_depth
        )

    def _parse_rows(self, lines: list[str]) -> Floats | None:
        rows = [line.rstrip(", ") for line in lines if _is_row(line)]
        if not rows:
            return None
        return np.loadtxt(rows, delimiter=",", quotechar='"', comments=None, ndmin=2)

    def _create_batch(
        self, table: Floats, lines: list[str], header: TextHeader, start_step: int
    ) -> StepBatch:
        def get_column(name: str) -> Floats:
            if name not in header.field_names:
                return np.full((len(table), 1), np.nan)
            return table[:, [header.field_names.index(name)]]

        is_saturated = get_column("treedepth__") >= header.max_tree_depth
        nuts_columns = [get_column("divergent__"), is_saturated, get_column("energy__")]
        return StepBatch(
            header.layout,
            start_step,
            chain=table.take(header.parameter_fields, axis=1)[:, None],
            log_prob=get_column("lp__"),
            nuts_stats=np.stack(nuts_columns, axis=-1, dtype=float),
            warm_up_step_count=min(len(table), max(0, header.warm_up_row_count - start_step)),
        )


def _read_through_column_names(file: BinaryIO) -> tuple[bytes, str]:
    """Return the bytes up to the first row, and the line of column names."""
    raw_bytes = b""
    for raw_line in (piece for chunk in file for piece in chunk.splitlines(keepends=True)):
        if not raw_line.endswith((b"\n", b"\r")):
            break
        raw_bytes += raw_line
        line = raw_line.decode("utf-8-sig", errors="replace").rstrip(", \r\n")
        if _is_row(line):
            return raw_bytes, line
    raise NotStartedError("this CmdStan CSV file ends before its column names")


def _is_row(line: str) -> bool:
    """Return False for a blank line or a comment, even one that a spreadsheet has quoted."""
    return line[:1] == "-" or not _COMMENT_OR_BLANK.match(line)


def _count_warm_up_rows(settings: dict[str, str]) -> int:
    is_fixed = "fixed_param" in (settings.get("algorithm"), settings.get("sampler_t", "").lower())
    if is_fixed or settings.get("save_warmup", "").lower() not in ("1", "true"):
        return 0
    # CmdStan's header says num_warmup, and rstan's warmup.
    step_count = settings.get("num_warmup", settings.get("warmup", ""))
    thin = settings.get("thin", "1")
    if not (step_count.isdecimal() and thin.isdecimal() and int(thin)):
        raise InputError("its header says that warm-up was saved, but not how many rows it has")
    return -(-int(step_count) // int(thin))
