"""Compare the estimates with the criteria, and extrapolate the steps that each still needs."""

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from chainwatch.convergence.consistency_checks import TAIL_LENGTH_FACTOR
from chainwatch.convergence.criteria import Criteria
from chainwatch.convergence.estimates import Estimates
from chainwatch.convergence.fit import Fit
from chainwatch.convergence.records import Requirement
from chainwatch.convergence.run import MIN_WINDOW_STEP_COUNT
from chainwatch.stats.angles import wrap_angles
from chainwatch.stats.arrays import Floats
from chainwatch.stats.rank_statistics import compute_rank_statistics

MERGED_TAU_MARGIN = 1.02  # tau from blocks of several steps can be this much below emcee's
# Over the window's length in tau, this is the relative underestimate of tau that results from
# subtracting each walker's own mean.
_TAU_BIAS = 14.0
_MAX_UNDEFINED_TAU_COUNT = 10.0  # tau is undefined where five tau exceed half of the window


def build_requirements(
    fit: Fit, estimates: Estimates, criteria: Criteria, doubt_kinds: Collection[str]
) -> list[Requirement]:
    """Apply the criteria to the parameters that are not fixed."""
    if not fit.windows:
        return []
    max_step_count = max(window.step_count for window in fit.windows)
    requirements = [
        _build_step_requirement(fit, criteria.min_steps),
        _build_rhat_requirement(
            "rhat", "R-hat", estimates.rhat, fit, estimates, criteria.rhat, max_step_count
        ),
        _build_tau_requirement("taus", "taus", fit, estimates, criteria.taus),
        _build_ess_requirement(fit, estimates, criteria.ess),
    ]
    if "tails" in doubt_kinds:
        target = TAIL_LENGTH_FACTOR * criteria.taus
        requirements.append(_build_tau_requirement("tails", "", fit, estimates, target))
    return requirements


def build_rank_requirements(
    fit: Fit, estimates: Estimates, criteria: Criteria, columns: Iterable[Sequence[Floats]]
) -> list[Requirement]:
    """Apply the criteria to the rank statistics that Stan's and PyMC's own tools will report.

    ``columns`` yields, for each parameter, each run's draws (chains, steps) after burn-in.
    """
    statistics = []
    for index, run_draws in enumerate(columns):
        if period := fit.first_run.periods.get(fit.names[index]):
            run_draws = [wrap_angles(draws, estimates.median[index], period) for draws in run_draws]
        statistics.append(compute_rank_statistics(run_draws))
    rhat, bulk_ess, tail_ess, _ = np.array(statistics).T

    step_count = fit.shortest_run_window.step_count
    requirements = [
        _build_rhat_requirement(
            "rhat_rank", "rank R-hat", rhat, fit, estimates, criteria.rhat, step_count
        )
    ]
    for name, label, values in (
        ("ess_bulk", "bulk ESS", bulk_ess),
        ("ess_tail", "tail ESS", tail_ess),
    ):
        ess = values[~estimates.is_fixed].min()
        steps_needed = float(np.maximum(criteria.ess / ess - 1, 0) * step_count)
        is_met = bool(ess >= criteria.ess)
        requirements.append(
            Requirement(name, label, float(ess), criteria.ess, is_met, steps_needed)
        )
    return requirements


def _build_step_requirement(fit: Fit, min_steps: int) -> Requirement:
    step_count = fit.shortest_run.step_count
    steps_needed = max(min_steps - step_count, MIN_WINDOW_STEP_COUNT - fit.min_window_step_count, 0)
    label = "steps" if min_steps else ""
    return Requirement("steps", label, step_count, min_steps, steps_needed == 0, steps_needed)


def _build_rhat_requirement(
    name: str,
    label: str,
    rhat: Floats,
    fit: Fit,
    estimates: Estimates,
    target: float,
    step_count: int,
) -> Requirement:
    worst_index = int(np.where(estimates.is_fixed, -np.inf, rhat).argmax())
    value = math.nan if estimates.is_fixed.all() else float(rhat[worst_index])
    # The excess of R-hat's square over 1 falls as 1 / steps.
    growth_factor = (value * value - 1) / (target**2 - 1)
    return Requirement(
        name=name,
        label=label,
        value=value,
        target=target,
        met=bool(value < target),
        steps_needed=float(np.maximum(growth_factor - 1, 0) * step_count),
        is_ceiling=True,
        parameter=None if math.isnan(value) else fit.names[worst_index],
    )


def _build_tau_requirement(
    name: str, label: str, fit: Fit, estimates: Estimates, target: float
) -> Requirement:
    has_merged_blocks = any(window.snapshot.blocks.size > 1 for window in fit.windows)
    threshold = target * MERGED_TAU_MARGIN if has_merged_blocks else target
    growth_factors = threshold / _get_tau_counts(fit, estimates)
    steps_needed = _extrapolate_steps(fit, estimates, growth_factors)
    is_met = bool(estimates.tau_count >= threshold)
    return Requirement(name, label, estimates.tau_count, target, is_met, steps_needed)


def _build_ess_requirement(fit: Fit, estimates: Estimates, target: float) -> Requirement:
    free_ess = estimates.ess[~estimates.is_fixed]
    ess = free_ess.min() if len(free_ess) else np.float64(np.nan)
    steps_needed = _extrapolate_steps(fit, estimates, target / ess)
    return Requirement("ess", "ESS", float(ess), target, bool(ess >= target), steps_needed)


def _get_tau_counts(fit: Fit, estimates: Estimates) -> Floats:
    """Return `Fit.tau_counts`, with its upper bound where tau is not yet defined."""
    if estimates.is_fixed.all():
        return fit.tau_counts
    return np.where(np.isnan(fit.tau_counts), _MAX_UNDEFINED_TAU_COUNT, fit.tau_counts)


def _extrapolate_steps(fit: Fit, estimates: Estimates, growth_factors: Floats | float) -> float:
    """Return the steps that multiply each window's length in tau by its growth factor.

    The estimate of tau grows meanwhile, as its bias falls.
    """
    tau_counts = _get_tau_counts(fit, estimates)
    tau_growth = (1 + _TAU_BIAS / tau_counts) / (1 + _TAU_BIAS / (tau_counts * growth_factors))
    added_fractions = np.where(growth_factors <= 1, 0, growth_factors * tau_growth - 1)
    return float((added_fractions * [window.step_count for window in fit.windows]).max())
