"""One chain of Cobaya, CosmoMC or MontePython, live or finished.

A row holds its weight, minus its log-posterior, and the parameters. The weight is the number of
steps for which the chain stayed at that point.
"""

import re
from dataclasses import replace
from itertools import takewhile
from typing import BinaryIO

import numpy as np

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.accumulator.layout import ChainLayout, check_shape_limits
from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.errors import InputError, NotStartedError
from chainwatch.sources.text.source import TextHeader, TextSource
from chainwatch.sources.text.weighted_metadata import (
    ColumnMetadata,
    check_temperature,
    read_column_metadata,
)
from chainwatch.sources.text.weighted_paths import NUMBERED_CHAIN_SUFFIX
from chainwatch.stats.arrays import Floats

_LEADING_FIELDS = ["weight", "minuslogpost"]
_MAX_HEADER_BYTES = 2**20
_RECENT_ROW_BYTES = 8192  # of rows with which a last line without a newline is compared
_MAX_STEP_COUNT = 2**53  # beyond which a float cannot count them
_LIKELIHOOD_TERM = re.compile(r"(chi2|minuslogprior)(__.*)?")
_COSMOMC_LIKELIHOOD_TERM = re.compile(r"chi2_.*")  # among its derived columns
_MIN_TEMPERED_ROW_COUNT = 5  # distinct rows that must show one ratio
_TEMPERATURE_TOLERANCE = 1e-3  # the files have few digits


class WeightedSource(TextSource):
    """Its batches have weights, so that a row is never repeated in memory."""

    def _read_header(self, file: BinaryIO) -> TextHeader:
        raw_bytes, header_names, first_row = _read_through_comments(file)
        columns, is_cobaya = read_column_metadata(self._path, header_names)
        columns = columns or self._create_default_columns(raw_bytes, first_row)
        parameters = {
            field_index: column
            for field_index, column in enumerate(columns, len(_LEADING_FIELDS))
            if not _is_likelihood_term(column)
        }
        layout = _create_layout(list(parameters.values()), is_cobaya)
        field_names = [*_LEADING_FIELDS, *(column.name for column in columns)]
        return TextHeader(raw_bytes, field_names, list(parameters), layout)

    def _create_default_columns(
        self, comments: bytes, first_row: list[str]
    ) -> list[ColumnMetadata]:
        """Without names, only a numbered file with no header of another program is accepted."""
        word_counts = [len(line.strip(b"#").split()) for line in comments.splitlines()]
        has_other_header = bool(first_row) and len(first_row) in word_counts
        if has_other_header or not (first_row and NUMBERED_CHAIN_SUFFIX.search(self._path)):
            cause = "its header is not Cobaya's" if has_other_header else "it has no header"
            raise InputError(
                f"{cause}, and it has no .paramnames file, so its layout is not one that can "
                "be read: load it in Python, as an array (steps, walkers, parameters)"
            )
        parameter_count = len(first_row) - len(_LEADING_FIELDS)
        return [ColumnMetadata(f"p{index}") for index in range(parameter_count)]

    def _trim_partial_line(self, data: bytes) -> bytes:
        """An editor may omit the last newline. That line counts if it is as full as the others."""
        complete_data = super()._trim_partial_line(data)
        last_row = data[len(complete_data) :].split()
        if not last_row or not last_row[-1][-1:].isdigit():
            return complete_data
        recent_lines = (self._tail + complete_data[-_RECENT_ROW_BYTES:]).splitlines()[1:]
        rows = [line.split() for line in recent_lines if line.strip() and b"#" not in line]
        if not rows or len(last_row) != len(rows[-1]):
            return complete_data
        _, min_number_length = min((len(row), len(row[-1].lstrip(b"-"))) for row in rows)
        return data if len(last_row[-1].lstrip(b"-")) >= min_number_length else complete_data

    def _parse_rows(self, lines: list[str]) -> Floats | None:
        has_rows = any(line.partition("#")[0].strip() for line in lines)
        return np.loadtxt(lines, ndmin=2) if has_rows else None

    def _create_batch(
        self, table: Floats, lines: list[str], header: TextHeader, start_step: int
    ) -> StepBatch:
        weights = table[:, 0]
        _check_weights(weights, start_step)
        if not start_step:
            _check_not_tempered(table, header.field_names)
        if not weights.all():
            table = table[weights > 0]
        chain = table.take(header.parameter_fields, axis=1)[:, None]
        log_prob = -table[:, 1:2]
        batch = StepBatch(
            header.layout, start_step, chain, log_prob, weights=table[:, :1].astype(int)
        )
        # MontePython marks each change of its proposal, before which its chain is not Markovian.
        update_lines = [index for index, line in enumerate(lines) if "update proposal" in line]
        if not update_lines:
            return batch
        earlier_rows = self._parse_rows(lines[: update_lines[-1]])
        earlier_step_count = 0 if earlier_rows is None else int(earlier_rows[:, 0].sum())
        return replace(batch, adaptation=Adaptation(burn_in=start_step + earlier_step_count))


def _read_through_comments(file: BinaryIO) -> tuple[bytes, list[str], list[str]]:
    """Return the bytes before the first row, the column names among them, and that row's fields."""
    raw_bytes = b""
    raw_line = b""
    header_names: list[str] = []
    first_row: list[str] = []
    for raw_line in file.read(_MAX_HEADER_BYTES).splitlines(keepends=True):
        line = raw_line.decode("utf-8-sig", errors="replace")
        words = line.replace("#", " ").split()
        if words[:2] == _LEADING_FIELDS:
            header_names = words[2:]
        elif first_row := line.partition("#")[0].split():
            break
        raw_bytes += raw_line
    if not raw_line.endswith((b"\n", b"\r")) and not (header_names and first_row):
        raise NotStartedError("this chain ends before its first complete line")
    return raw_bytes, header_names, first_row


def _is_likelihood_term(column: ColumnMetadata) -> bool:
    if column.is_derived and _COSMOMC_LIKELIHOOD_TERM.fullmatch(column.name):
        return True
    return bool(_LIKELIHOOD_TERM.fullmatch(column.name))


def _create_layout(parameters: list[ColumnMetadata], is_cobaya: bool) -> ChainLayout:
    check_shape_limits(1, len(parameters))
    names = tuple(column.name for column in parameters)
    if len(set(names)) < len(names):
        raise InputError("its parameters' names must all differ")
    trailing_derived = takewhile(lambda column: column.is_derived, reversed(parameters))
    periods = {index: column.period for index, column in enumerate(parameters) if column.period}
    return ChainLayout(
        walker_count=1,
        parameter_count=len(names),
        names=names,
        labels=tuple(column.label for column in parameters),
        derived_count=len(list(trailing_derived)),
        is_independent=True,
        is_normalised=is_cobaya,
        stored_options={"periodic": periods},
    )


def _check_weights(weights: Floats, start_step: int) -> None:
    invalid_weights = weights[~((weights >= 0) & (weights == np.floor(weights)))]
    if invalid_weights.size:
        raise InputError(
            f"it has a weight of {invalid_weights[0]:g}, but a weight must be a step count. "
            "Samples that were reweighted, or come from a nested sampler, are not a Markov chain: "
            "check the original run"
        )
    if start_step + weights.sum() > _MAX_STEP_COUNT:
        raise InputError(f"its weights add up to more than {_MAX_STEP_COUNT:.0g} steps")


def _check_not_tempered(table: Floats, field_names: list[str]) -> None:
    """Cobaya divides its log-posterior by the temperature, but not the terms that make it up."""
    minus_log_post = table[:, 1]
    has_terms = {"minuslogprior", "chi2"} <= set(field_names)
    if not has_terms or len(np.unique(minus_log_post)) < _MIN_TEMPERED_ROW_COUNT:
        return
    chi2 = table[:, field_names.index("chi2")]
    untempered = table[:, field_names.index("minuslogprior")] + chi2 / 2
    with np.errstate(all="ignore"):
        low, ratio, high = np.quantile(untempered / minus_log_post, [0.1, 0.5, 0.9])
    # A constant in the likelihood can give a steady ratio too, but not the same one in the range.
    range_error = abs(np.ptp(untempered) - ratio * np.ptp(minus_log_post))
    is_scaled = range_error < _TEMPERATURE_TOLERANCE * np.ptp(chi2)
    if is_scaled and high - low < _TEMPERATURE_TOLERANCE < abs(ratio - 1):
        check_temperature(ratio)
