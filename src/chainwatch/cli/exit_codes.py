"""The exit code for one fit, and for several."""

from collections.abc import Iterable
from enum import IntEnum


class ExitCode(IntEnum):
    """What a job script can branch on."""

    CONVERGED = 0
    USAGE_ERROR = 2  # an invalid argument or an unusable file
    NOT_CONVERGED = 3
    STALLED = 4
    GAVE_UP = 5
    INTERNAL_ERROR = 70  # EX_SOFTWARE of sysexits.h
    INTERRUPTED = 130  # 128 + SIGINT


_CODE_BY_STOP_REASON = {
    "error": ExitCode.USAGE_ERROR,
    "stalled": ExitCode.STALLED,
    "gave_up": ExitCode.GAVE_UP,
}
# Giving up is the least severe failure, so that a job script still resubmits the other fits.
_CODES_BY_SEVERITY = (
    ExitCode.USAGE_ERROR,
    ExitCode.STALLED,
    ExitCode.NOT_CONVERGED,
    ExitCode.GAVE_UP,
    ExitCode.CONVERGED,
)


def get_exit_code(converged: bool, stop_reason: str | None = None) -> ExitCode:
    if converged:
        return ExitCode.CONVERGED
    return _CODE_BY_STOP_REASON.get(stop_reason or "", ExitCode.NOT_CONVERGED)


def select_worst_code(codes: Iterable[ExitCode]) -> ExitCode:
    return min(codes, key=_CODES_BY_SEVERITY.index, default=ExitCode.CONVERGED)
