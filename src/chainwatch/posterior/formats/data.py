"""A summary at full precision, as CSV or JSON."""

import json
from collections.abc import Iterable, Mapping

from chainwatch.common.escaping import escape_csv_formula
from chainwatch.common.serialization import convert_to_json_types
from chainwatch.common.tables import format_csv_row
from chainwatch.posterior.summary_record import SummaryRecord

CsvRecord = dict[str, object]  # the cells of one row, by column name


def format_json(record: Mapping[str, object]) -> str:
    return json.dumps(convert_to_json_types(record), allow_nan=False)


def format_csv(summary: SummaryRecord) -> str:
    return format_csv_records(build_csv_records(summary))


def format_csv_records(records: list[CsvRecord]) -> str:
    """Return a header and one line per record. All records have the same keys."""
    header = format_csv_row(list(records[0]))
    lines = [format_csv_row(list(record.values())) for record in records]
    return "\n".join([header, *lines])


def build_csv_records(summary: SummaryRecord) -> list[CsvRecord]:
    """Return one record per parameter. Each repeats the verdict and the exclusions."""
    fit_cells = {
        "converged": summary["converged"],
        "burn_in": summary["burn_in"],
        "skipped_walkers": _format_list_cell(summary["skipped_walkers"]),
        "skipped_params": _format_list_cell(summary["skipped_params"]),
    }
    records: list[CsvRecord] = []
    for name, row in summary["parameters"].items():
        cells = convert_to_json_types(row)
        cells["modes"] = json.dumps(cells["modes"])
        records.append({"parameter": escape_csv_formula(name), **cells, **fit_cells})
    return records


def _format_list_cell(items: Iterable[object]) -> str:
    return escape_csv_formula(" ".join(map(str, items)))
