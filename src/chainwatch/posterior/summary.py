"""Compute the estimates and diagnostics of each parameter, from all draws after burn-in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack, cast

import numpy as np

from chainwatch.accumulator.column_selection import Labels
from chainwatch.convergence.report_json import serialize_problem
from chainwatch.posterior.evaluated_fit import SourceOptions, evaluate_fit
from chainwatch.posterior.summary_record import (
    ModeSummary,
    ParameterSummary,
    ProblemRecord,
    SummaryRecord,
)
from chainwatch.posterior.summary_result import Summary
from chainwatch.sources.run_locator import Runs
from chainwatch.stats.arrays import Floats
from chainwatch.stats.intervals import (
    DEFAULT_LEVEL,
    DEFAULT_LIMIT_LEVEL,
    IntervalKind,
    compute_interval_estimate,
    compute_sorted_quantile,
    find_piled_bound,
    validate_interval_kind,
    validate_level,
)
from chainwatch.stats.modes import split_into_modes
from chainwatch.stats.moments import Moments
from chainwatch.stats.rank_statistics import compute_rank_statistics


@dataclass(frozen=True)
class IntervalConfig:
    """The validated arguments of `summary` that define its intervals and limits."""

    level: float
    interval: IntervalKind
    limit_level: float

    def __post_init__(self) -> None:
        validate_level("level", self.level)
        validate_level("limit_level", self.limit_level)
        validate_interval_kind(self.interval)


def summary(
    source: Runs,
    *,
    burn_in: int | None = None,
    level: float = DEFAULT_LEVEL,
    interval: IntervalKind = "equal-tailed",
    limit_level: float = DEFAULT_LIMIT_LEVEL,
    labels: Labels = None,
    **options: Unpack[SourceOptions],
) -> Summary:
    """Return the estimates, credible intervals and diagnostics of each parameter.

    All draws after burn-in are used, without thinning. Files are read a few parameters at a time,
    which is safe beside a running sampler.

    Parameters
    ----------
    source : path, sampler, backend, array or list
        One run, or a list of independent runs of one posterior, which are pooled. An array has
        the shape (steps, walkers, parameters).
    burn_in : int, optional
        The number of steps to discard from each run. The default is its estimated burn-in.
    level : float, default 0.68
        The probability in each interval.
    interval : {"equal-tailed", "hpd"}, default "equal-tailed"
        The interval with equal probability in both tails, or the narrowest one.
    limit_level : float, default 0.95
        The probability below each upper limit, and above each lower limit.
    labels : list or dict of str, optional
        LaTeX for `Summary.to_latex`: one label per parameter, or labels by name.
    **options
        ``group``, ``names``, ``criteria``, ``params``, ``skip_walkers``, ``blobs``, ``periodic``
        and ``derived``, as for `check`.

    Returns
    -------
    Summary
        A dictionary that prints as a table, with a row under ``["parameters"][name]``.

    Examples
    --------
    >>> result = summary("run.h5", names=["m", "b"], level=0.95, interval="hpd")
    >>> slope = result["parameters"]["m"]
    >>> slope["low"] < slope["median"] < slope["high"]
    True
    """
    config = IntervalConfig(level, interval, limit_level)
    fit = evaluate_fit(source, options, burn_in)
    report = fit.report
    resolved_labels = fit.selection.resolve_labels(labels)

    columns = fit.draw_reader.iterate_columns(fit.burn_ins, include_log_prob=True)
    # A view would keep the first group of columns in memory while the others are read.
    log_prob_runs = [run.copy() for run in next(columns)]
    best_index = _find_best_draw(log_prob_runs) if fit.has_log_prob else None
    rows = {}
    for index, (name, runs) in enumerate(zip(report.names, columns, strict=True)):
        unwrapped_runs = [report.unwrap_draws(index, run) for run in runs]
        rows[name] = _summarize_column(
            unwrapped_runs, config, best_index, report.periodic.get(name)
        )
        if not report.warmed_up:
            rows[name]["rhat"] = float(report.rhat[index])

    record = SummaryRecord(
        parameters=rows,
        converged=report.converged,
        steps=report.steps,
        # The burn-in of a longer run may exceed `steps`, which is that of the shortest.
        burn_in=max(step for step in fit.burn_ins if step <= report.steps),
        level=level,
        interval=interval,
        limit_level=limit_level,
        problems=[cast(ProblemRecord, serialize_problem(item)) for item in report.problems],
        skipped_walkers=list(report.skipped_walkers),
        skipped_params=list(report.skipped_params),
        stored_choices=list(report.stored_choices),
        labels=resolved_labels,
        ensemble=any(len(run.walker_indices) > 1 for run in fit.runs),
        runs=len(report.runs),
    )
    if report.warmed_up and fit.has_log_prob:  # Stan users expect a row for lp__
        record["log_prob"] = _summarize_column(log_prob_runs, config, best_index)
    return Summary(record)


def _find_best_draw(log_prob_runs: Sequence[Floats]) -> int:
    """Return the index of the highest log_prob among the pooled draws, ignoring NaN."""
    return int(np.fmax(np.concatenate(log_prob_runs, axis=None), -np.inf).argmax())


@np.errstate(all="ignore")
def _summarize_column(
    runs: Sequence[Floats],
    config: IntervalConfig,
    best_index: int | None,
    period: float | None = None,
) -> ParameterSummary:
    """Summarize one column, whose ``runs`` are each (walkers, steps). Its R-hat is by rank."""
    draws = np.concatenate(runs, axis=None)
    sorted_draws = np.sort(draws)
    if not np.isfinite(sorted_draws[[0, -1]]).all():
        sorted_draws[:] = np.nan
    diagnostics = compute_rank_statistics(runs)
    modes = split_into_modes(sorted_draws, max(diagnostics.ess_bulk, diagnostics.ess_tail), period)
    estimate = compute_interval_estimate(sorted_draws, config.level, config.interval)
    # Moments about the median keep their precision when the spread is far below the values.
    moments = Moments.from_draws(sorted_draws - estimate["median"])
    sd = float(np.sqrt(moments.squares / (len(draws) - 1)))
    # The order of these keys is that of the CSV columns.
    return {
        "mean": float(estimate["median"] + moments.mean),
        "sd": sd,
        **estimate,
        "lower_limit": float(compute_sorted_quantile(sorted_draws, 1 - config.limit_level)),
        "upper_limit": float(compute_sorted_quantile(sorted_draws, config.limit_level)),
        "mcse": float(sd / np.sqrt(diagnostics.ess_mean)) if sd else 0.0,
        "rhat_rank": diagnostics.rhat_rank,
        "ess_bulk": diagnostics.ess_bulk,
        "ess_tail": diagnostics.ess_tail,
        "bound": find_piled_bound(*modes),
        "best": None if best_index is None else float(draws[best_index]),
        "modes": [_summarize_mode(mode, len(draws), config) for mode in modes],
        "rhat": diagnostics.rhat_rank,
    }


def _summarize_mode(sorted_draws: Floats, total_count: int, config: IntervalConfig) -> ModeSummary:
    estimate = compute_interval_estimate(sorted_draws, config.level, config.interval)
    return {"weight": len(sorted_draws) / total_count, **estimate}
