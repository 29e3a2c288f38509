"""The summaries of many fits as one table, with a column ``file``."""

from collections.abc import Mapping
from typing import Literal

from chainwatch.common.escaping import (
    escape_control_characters,
    escape_csv_formula,
    escape_to_ascii,
)
from chainwatch.common.tables import format_aligned_table
from chainwatch.posterior.formats.data import build_csv_records, format_csv_records, format_json
from chainwatch.posterior.formats.latex import format_latex
from chainwatch.posterior.formats.table import (
    TABLE_HEADER,
    build_table_rows,
    describe_intervals,
    list_notes,
)
from chainwatch.posterior.summary_record import SummaryRecord

OutputFormat = Literal["table", "csv", "json", "latex"]

_TEXT_COLUMN_COUNT = 3  # file, converged and parameter


def format_catalogue(summaries: Mapping[str, SummaryRecord], output_format: OutputFormat) -> str:
    """Format at least one summary. The keys of ``summaries`` are the names of the files."""
    match output_format:
        case "table":
            return _format_table(summaries)
        case "csv":
            return _format_csv(summaries)
        case "json":
            return "\n".join(
                format_json({"file": name, **summary}) for name, summary in summaries.items()
            )
        case "latex":
            return "\n\n".join(
                f"% {escape_to_ascii(name)}\n{format_latex(summary)}"
                for name, summary in summaries.items()
            )


def _format_csv(summaries: Mapping[str, SummaryRecord]) -> str:
    records = [
        {"file": escape_csv_formula(name), **record}
        for name, summary in summaries.items()
        for record in build_csv_records(summary)
    ]
    return format_csv_records(records)


def _format_table(summaries: Mapping[str, SummaryRecord]) -> str:
    rows = [["file", "converged", *TABLE_HEADER]]
    notes = []
    for name, summary in summaries.items():
        fit_cells = [escape_control_characters(name), "yes" if summary["converged"] else "NO"]
        rows += [fit_cells + cells for cells in build_table_rows(summary)]
        notes += [escape_control_characters(f"{name}: {note}") for note in list_notes(summary)]
    table = format_aligned_table(rows, _TEXT_COLUMN_COUNT)
    return "\n".join([_format_caption(summaries), table, *notes])


def _format_caption(summaries: Mapping[str, SummaryRecord]) -> str:
    converged_names = [name for name, summary in summaries.items() if summary["converged"]]
    verdict = f"{len(converged_names)} of {len(summaries)} fits converged"
    if len(converged_names) < len(summaries):
        verdict += ", so the rest are tentative"
    first_summary = next(iter(summaries.values()))
    return f"{verdict}: {describe_intervals(first_summary)}"
