"""Find the causes that the runs of a fit show together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chainwatch.convergence.consistency_checks import MAX_TAIL_SLOWDOWN
from chainwatch.convergence.diagnosis.findings import TARGET_ACCEPTANCE_ADVICE
from chainwatch.convergence.diagnosis.run_disagreement import find_run_disagreement
from chainwatch.convergence.fit import Fit
from chainwatch.convergence.records import Doubt, Problem
from chainwatch.convergence.tails import TAIL_NAMES


class _TailLimit(NamedTuple):
    """The slowdown that is a problem, from a window of this many tau on."""

    min_tau_count: float
    max_slowdown: float


# In a shorter window, tau is too low to show whether a tail holds the walkers.
_TAIL_LIMITS = (_TailLimit(22, 4.0), _TailLimit(45, MAX_TAIL_SLOWDOWN))


def diagnose_fit(
    fit: Fit, doubts: Sequence[Doubt], run_problems: Sequence[Problem]
) -> list[Problem]:
    """Explain the fit's ``doubts``. Beside blocking ``run_problems``, a slow tail is a symptom."""
    doubt_kinds = {doubt.kind for doubt in doubts}
    problems = []
    if "divergences" in doubt_kinds:
        problems.append(_describe_divergences(fit))
    if disagreement := find_run_disagreement(fit):
        problems.append(disagreement)
    is_explained = any(problem.blocking for problem in run_problems)
    if "tails" in doubt_kinds and not is_explained and (tail := _find_unreached_tail(fit)):
        problems.append(tail)
    return problems


def _describe_divergences(fit: Fit) -> Problem:
    draw_count = sum(run.step_count - run.burn_in for run in fit.runs)
    return Problem(
        "divergences",
        f"{fit.divergence_count} of {draw_count} draws diverged, so the sampler cannot reach part "
        f"of the posterior. {TARGET_ACCEPTANCE_ADVICE}. If they are known to be harmless, allow "
        f"them with --divergences {fit.divergence_count} "
        f"(Criteria(divergences={fit.divergence_count})).",
    )


def _find_unreached_tail(fit: Fit) -> Problem | None:
    tau_count = fit.tau_counts.min()
    limits = [limit.max_slowdown for limit in _TAIL_LIMITS if tau_count >= limit.min_tau_count]
    slowdown = fit.tail_slowdown.max()
    if not slowdown > min(limits, default=np.inf):
        return None
    side, column = divmod(int(fit.tail_slowdown.argmax()), fit.tail_slowdown.shape[1])
    message = (
        f"In the {TAIL_NAMES[side]} tail of {fit.names[column]}, the acceptance is {slowdown:.3g} "
        f"times lower than elsewhere (limit {min(limits):g}), so the region beyond it is seldom "
        "reached. Sample in parameters in which the posterior is less curved."
    )
    return Problem("unreached-tail", message, parameters=(column,))
