"""Why a call ended, and what that means for its fit."""

from typing import Literal

StopReason = Literal[
    "converged", "max_steps", "timeout", "stop_file", "gave_up", "script", "interrupted", "error"
]
FitOutcome = Literal["converged", "unconverged", "gave_up"]

# The reasons for which chainwatch, rather than the caller or the model, ends a call.
EARLY_STOP_REASONS: tuple[StopReason, ...] = ("converged", "timeout", "stop_file", "gave_up")


def classify_outcome(is_converged: bool, stop_reason: str | None) -> FitOutcome:
    if is_converged:
        return "converged"
    return "gave_up" if stop_reason == "gave_up" else "unconverged"
