"""Advice on why sampling is slow. None of it prevents convergence."""

import numpy as np

from chainwatch.common.formatting import format_list
from chainwatch.convergence.diagnosis.findings import STEER_OPTION, format_stuck_chain_advice
from chainwatch.convergence.fit import Fit
from chainwatch.convergence.records import Problem
from chainwatch.convergence.run import MIN_WINDOW_STEP_COUNT, Run

_MIN_ACCEPTANCE = 0.05  # a tuned move has 0.2 or more
# In fewer steps, or fewer draws, chance can halve the acceptance.
_MIN_ACCEPTANCE_STEP_COUNT = 50
_MIN_ACCEPTANCE_DRAW_COUNT = 1000
# Of the spreads at a funnel's two ends. The calibration's targets without a funnel stay below it.
_MAX_FUNNEL_RATIO = 6.0
_MAX_DIVERGENT_FUNNEL_RATIO = 3.0  # divergences make a milder funnel the likely cause
_MAX_DERIVED_FUNNEL_TAU = 4  # in steps: a funnel that NUTS crosses so fast is derived, not sampled
_MIN_BFMI = 0.3  # the limit of Stan's own diagnostics


def advise_on_run(run: Run) -> list[Problem]:
    """Report a low acceptance in the last quarter of the run."""
    snapshot = run.snapshot
    walker_count = len(run.walker_indices)
    start_block = snapshot.block_count - snapshot.block_count // 4
    step_count = snapshot.step_count - start_block * snapshot.blocks.size
    if step_count < max(_MIN_ACCEPTANCE_STEP_COUNT, _MIN_ACCEPTANCE_DRAW_COUNT / walker_count):
        return []
    moves_per_walker = snapshot.move_counts[:, start_block:].sum() / walker_count
    if not 0 < moves_per_walker < _MIN_ACCEPTANCE * step_count:
        return []
    if run.is_ensemble:
        advice = (
            f"Try {STEER_OPTION}, emcee's DEMove, or parameters in which the posterior is less "
            "curved."
        )
    else:
        advice = format_stuck_chain_advice(run)
    message = (
        f"The acceptance is {moves_per_walker / step_count:.1%} in the last {step_count} steps, "
        f"below {_MIN_ACCEPTANCE:.0%}. {advice}"
    )
    return [Problem("low-acceptance", message)]


def advise_on_fit(fit: Fit) -> list[Problem]:
    """Report a funnel, and the warnings of a Hamiltonian sampler."""
    problems = (_find_funnel(fit), _find_saturated_trees(fit), _find_low_bfmi(fit))
    return [problem for problem in problems if problem]


def _find_funnel(fit: Fit) -> Problem | None:
    taus = (window.tau[: len(fit.names)] for window in fit.windows)
    if fit.first_run.is_warmed_up and not any(
        np.any(tau > _MAX_DERIVED_FUNNEL_TAU) for tau in taus
    ):
        return None
    limit = _MAX_DIVERGENT_FUNNEL_RATIO if fit.divergence_count else _MAX_FUNNEL_RATIO
    for funnel in fit.funnels:
        ratios = {index: ratio for index, ratio in funnel.spread_ratios.items() if ratio > limit}
        if ratios:
            message = (
                f"The spread of {format_list([fit.names[index] for index in ratios])} depends "
                f"strongly on {fit.names[funnel.scale_index]}, by a factor of up to "
                f"{max(ratios.values()):.3g} (limit {limit:g}). Use the non-centred form: sample "
                "z ~ Normal(0, 1), and multiply it by the scale in the model."
            )
            return Problem("funnel", message, parameters=(funnel.scale_index, *ratios))
    return None


def _find_saturated_trees(fit: Fit) -> Problem | None:
    saturated_count = sum(run.nuts_stats.saturated_count for run in fit.runs)
    if not saturated_count:
        return None
    draw_count = sum(run.snapshot.step_count for run in fit.runs)
    return Problem(
        "tree-depth",
        f"{saturated_count} of {draw_count} draws reached the maximum tree depth, which makes "
        "sampling slow. Raise it (max_depth, max_treedepth), or give the parameters similar "
        "scales.",
    )


def _find_low_bfmi(fit: Fit) -> Problem | None:
    low_values = [run.nuts_stats.bfmi for run in fit.runs if run.nuts_stats.bfmi < _MIN_BFMI]
    if not low_values or fit.min_window_step_count < MIN_WINDOW_STEP_COUNT:
        return None
    return Problem(
        "low-bfmi",
        f"E-BFMI is {min(low_values):.2f}, below {_MIN_BFMI}, so the sampler may not reach the "
        "tails. Reparameterise the model: hierarchical scales and heavy tails are the usual "
        "causes.",
    )
