"""A summary as a LaTeX ``tabular`` environment, which needs no package."""

from chainwatch.common.escaping import escape_control_characters
from chainwatch.common.formatting import format_rounded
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
from chainwatch.stats.intervals import IntervalEstimate

_ROW_SPACING = r"\noalign{\smallskip}"  # keeps superscripts and hats clear of the line above
_ESCAPES = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    # At the start of a row, these would be read as an argument of the preceding line break.
    | {char: "{" + char + "}" for char in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def format_latex(summary: SummaryRecord) -> str:
    heading = f"Median and {format_level(summary['level'])} {summary['interval']} interval"
    header = ["Parameter", _escape_text(heading), r"$\hat{R}$", "Bulk ESS", "Tail ESS"]
    lines = [r"\begin{tabular}{lcrrr}", r"\hline", _ROW_SPACING]
    lines += [_format_row(header), r"\hline", _ROW_SPACING]
    for name, row in summary["parameters"].items():
        label = summary["labels"].get(name) or _escape_text(name)
        value = _format_value(row, summary["limit_level"])
        lines += [_format_row([label, value, *format_diagnostics(row)]), _ROW_SPACING]
    for note in _list_notes(summary):
        lines.append(_format_row([rf"\multicolumn{{{len(header)}}}{{l}}{{{_escape_text(note)}}}"]))
    lines += [r"\hline", r"\end{tabular}"]
    return "\n".join(lines)


def _list_notes(summary: SummaryRecord) -> list[str]:
    notes = []
    if not summary["converged"]:
        notes.append("Not converged: these numbers are tentative.")
    if summary["ensemble"]:
        groups = f"{summary['runs']} runs" if summary["runs"] > 1 else "four groups of walkers"
        notes.append(f"Split R-hat is between {groups}.")
    return notes + list_exclusion_notes(summary)


def _format_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _format_value(row: ParameterSummary, limit_level: float) -> str:
    """Return the cell to quote: each mode, a fixed value, a limit, or the median with errors."""
    if modes := get_separate_modes(row):
        mode_lines = r" \\[2pt] ".join(map(_format_mode, modes))
        return r"\begin{tabular}[t]{c}" + mode_lines + r"\end{tabular}"
    precision = get_parameter_precision(row)
    if row["sd"] == 0:
        return f"${_convert_exponent(format_rounded(row['median'], precision))}$ (fixed)"
    if limit := format_limit(row):
        return f"${_convert_exponent(limit)}$ ({_escape_text(format_level(limit_level))})"
    return _format_estimate(row, precision)


def _format_mode(mode: ModeSummary) -> str:
    estimate = _format_estimate(mode, get_mode_precision(mode))
    return f"{estimate} ({_escape_text(format_mode_weight(mode))})"


def _format_estimate(estimate: IntervalEstimate, precision: float) -> str:
    median, plus, minus = (
        _convert_exponent(format_rounded(estimate[key], precision))
        for key in ("median", "plus", "minus")
    )
    return rf"${{{median}}}^{{+{plus}}}_{{-{minus}}}$"


def _convert_exponent(number: str) -> str:
    """Write an exponent such as ``e-07`` as a power of ten."""
    mantissa, _, exponent = number.partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else number


def _escape_text(text: str) -> str:
    return escape_control_characters(text).translate(_ESCAPES)
