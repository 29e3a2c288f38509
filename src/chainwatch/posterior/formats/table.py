"""A summary as a table of rounded values with notes, for a terminal or a notebook."""

from typing import Final

from chainwatch.common.escaping import escape_control_characters
from chainwatch.common.formatting import format_rounded
from chainwatch.common.tables import format_aligned_table, format_html_table
from chainwatch.posterior.formats.cells import (
    format_diagnostics,
    format_level,
    format_limit,
    format_mode_weight,
    get_mode_precision,
    get_parameter_precision,
    get_separate_modes,
    list_exclusion_notes,
)
from chainwatch.posterior.summary_record import ModeSummary, ParameterSummary, SummaryRecord

_VALUE_KEYS: Final = ("mean", "sd", "median", "low", "high", "best", "mcse")
TABLE_HEADER = ("parameter", *_VALUE_KEYS, "R-hat", "bulk ESS", "tail ESS", "")


def format_text(summary: SummaryRecord) -> str:
    table = format_aligned_table([TABLE_HEADER, *build_table_rows(summary)])
    notes = map(escape_control_characters, list_notes(summary))
    return "\n".join([_format_caption(summary), table, *notes])


def format_html(summary: SummaryRecord) -> str:
    rows = [TABLE_HEADER, *build_table_rows(summary)]
    return format_html_table(_format_caption(summary), rows, list_notes(summary))


def describe_intervals(summary: SummaryRecord) -> str:
    return f"{format_level(summary['level'])} {summary['interval']} intervals"


def build_table_rows(summary: SummaryRecord) -> list[list[str]]:
    """Return the cells of each parameter, followed by those of its modes if it has several."""
    rows_by_name = dict(summary["parameters"])
    if "log_prob" in summary:
        rows_by_name["lp__"] = summary["log_prob"]
    table_rows = []
    for name, row in rows_by_name.items():
        table_rows.append(_build_parameter_cells(name, row))
        table_rows += map(_build_mode_cells, get_separate_modes(row))
    return table_rows


def list_notes(summary: SummaryRecord) -> list[str]:
    """Return advice on how to quote each parameter, then the exclusions and the problems."""
    notes = []
    for name, row in summary["parameters"].items():
        if modes := get_separate_modes(row):
            notes.append(f"{name} has {len(modes)} modes: quote each, with its weight.")
        elif limit := format_limit(row):
            advice = f"quote the limit {name} {limit} ({format_level(summary['limit_level'])})"
            notes.append(f"{name} piles against its {row['bound']} bound: {advice}.")
        elif row["bound"] == "both":
            notes.append(f"{name} reaches both of its bounds: its interval rests on the prior.")
    notes += list_exclusion_notes(summary)
    notes += [f"{problem['kind']}: {problem['message']}" for problem in summary["problems"]]
    return notes


def _format_caption(summary: SummaryRecord) -> str:
    verdict = "Converged" if summary["converged"] else "NOT CONVERGED, so these are tentative"
    steps = f"{summary['steps']} steps, burn-in {summary['burn_in']}"
    return f"{verdict}: {steps}, {describe_intervals(summary)}"


def _build_parameter_cells(name: str, row: ParameterSummary) -> list[str]:
    precision = get_parameter_precision(row)
    values = [row[key] for key in _VALUE_KEYS]
    value_cells = ["-" if value is None else format_rounded(value, precision) for value in values]
    remark = "fixed" if row["sd"] == 0 else ""
    return [escape_control_characters(name), *value_cells, *format_diagnostics(row), remark]


def _build_mode_cells(mode: ModeSummary) -> list[str]:
    precision = get_mode_precision(mode)
    cells = dict.fromkeys(TABLE_HEADER, "")
    cells["parameter"] = f"  mode of {format_mode_weight(mode)}"
    for key in ("median", "low", "high"):
        cells[key] = format_rounded(mode[key], precision)
    return list(cells.values())
