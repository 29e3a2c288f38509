"""The rounding and the phrases that the text, HTML and LaTeX tables share."""

from collections.abc import Sequence

from chainwatch.common.formatting import format_list, format_number, format_rounded
from chainwatch.posterior.summary_record import ModeSummary, ParameterSummary, SummaryRecord

_RESOLUTION_DIVISOR = 10  # a value is shown to at least a tenth of its uncertainty
_RHAT_DECIMAL_COUNT = 3


def get_parameter_precision(row: ParameterSummary) -> float:
    """Return the Monte Carlo error, but at most a tenth of the standard deviation."""
    return min(row["sd"] / _RESOLUTION_DIVISOR, row["mcse"])


def get_mode_precision(mode: ModeSummary) -> float:
    """Return a tenth of the half-width of the mode's interval."""
    return (mode["high"] - mode["low"]) / (2 * _RESOLUTION_DIVISOR)


def get_separate_modes(row: ParameterSummary) -> list[ModeSummary]:
    """Return the modes of a multimodal parameter, or else an empty list."""
    return row["modes"] if len(row["modes"]) > 1 else []


def format_mode_weight(mode: ModeSummary) -> str:
    return f"{100 * mode['weight']:.0f}%"


def format_level(level: float) -> str:
    return f"{100 * level:.6g}%"


def format_diagnostics(row: ParameterSummary) -> list[str]:
    """Return the cells for R-hat, bulk ESS and tail ESS."""
    return [
        format_number(row["rhat"], _RHAT_DECIMAL_COUNT),
        format_number(row["ess_bulk"]),
        format_number(row["ess_tail"]),
    ]


def format_limit(row: ParameterSummary) -> str | None:
    """Return a limit such as ``< 1.96`` if the posterior piles against exactly one bound."""
    precision = get_parameter_precision(row)
    if row["bound"] == "lower":
        return f"< {format_rounded(row['upper_limit'], precision)}"
    if row["bound"] == "upper":
        return f"> {format_rounded(row['lower_limit'], precision)}"
    return None


def list_exclusion_notes(summary: SummaryRecord) -> list[str]:
    """Return a line each for skipped walkers, skipped parameters and stored options, if any."""
    exclusions: dict[str, Sequence[object]] = {
        "skipped walkers": summary["skipped_walkers"],
        "skipped parameters": summary["skipped_params"],
        "stored options": summary["stored_choices"],
    }
    return [f"{label}: {format_list(items)}" for label, items in exclusions.items() if items]
