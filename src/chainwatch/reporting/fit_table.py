"""Many fits as one aligned table."""

import math
from collections.abc import Sequence

import numpy as np

from chainwatch.common.escaping import escape_control_characters
from chainwatch.common.formatting import format_number
from chainwatch.common.tables import format_aligned_table
from chainwatch.convergence.report import Report
from chainwatch.reporting.fit_status import FitStatus, format_totals

_HEADER = ["file", "state", "steps", "burn-in", "R-hat", "taus", "ESS", "remarks"]


def format_fit_table(statuses: Sequence[FitStatus]) -> str:
    """Return a row for each fit with the statistics of its worst parameter, and then the totals."""
    rows = [
        [
            escape_control_characters(status.name),
            status.state,
            *_format_statistics(status.report),
            escape_control_characters(status.error_message or _format_remarks(status.report)),
        ]
        for status in statuses
    ]
    return f"{format_aligned_table([_HEADER, *rows], 2)}\n\n{format_totals(statuses)}"


def _format_statistics(report: Report) -> list[str]:
    if report.error:
        return ["-"] * 5
    values = {requirement.name: requirement.value for requirement in report.requirements}
    return [
        str(report.steps),
        str(report.burn_in),
        format_number(values.get("rhat", math.nan), 4),
        # A value is never rounded up to a target that it misses.
        format_number(np.floor(values.get("taus", math.nan))),
        format_number(np.floor(values.get("ess", math.nan))),
    ]


def _format_remarks(report: Report) -> str:
    advice_kinds = dict.fromkeys(item.kind for item in report.problems if not item.blocking)
    advice = f"advice: {', '.join(advice_kinds)}" if advice_kinds else ""
    return "; ".join(filter(None, [report.outlook, advice, *report.remarks]))
