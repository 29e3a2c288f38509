"""The evidence of a converged fit: the integral of its density, over the volume of its priors."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike

from chainwatch.common.errors import InputError
from chainwatch.common.formatting import format_list
from chainwatch.convergence.diagnosis.modes import (
    MAX_NEGLIGIBLE_WEIGHT,
    estimate_skipped_modes,
    has_significant_weight,
)
from chainwatch.convergence.report import Report
from chainwatch.posterior.evaluated_fit import EvaluatedFit, SourceOptions, evaluate_fit
from chainwatch.posterior.priors import Bounds, ValueRange, compute_prior_width, resolve_bounds
from chainwatch.sources.arrays import create_array_batch
from chainwatch.sources.run_locator import Runs
from chainwatch.stats.arrays import Floats
from chainwatch.stats.evidence import estimate_log_integral

_MIN_DRAW_COUNT = 1000  # to fit a mixture
_MAX_DRAW_COUNT = 2**15  # more draws hardly reduce the error
_MAX_PARAMETER_COUNT = 50  # with more, a default run has too few draws for a reliable error
# Of the correlation matrix. It means 1e-6 sigma across a degeneracy: anything thinner is the
# rounding error of an exact linear relation.
_MAX_CONDITION_NUMBER = 1e12


class Evidence(NamedTuple):
    """The result of `evidence`.

    Attributes
    ----------
    log_z : float
        The natural logarithm of the evidence.
    error : float
        The standard error of ``log_z``.

    Examples
    --------
    >>> log_z, error = evidence("run.h5", normalised=True)
    """

    log_z: float
    error: float


def evidence(
    source: Runs,
    bounds: Bounds | None = None,
    normalised: bool = False,
    *,
    log_prob: ArrayLike | None = None,
    **options: Unpack[SourceOptions],
) -> Evidence:
    """Estimate ln Z, the log of the marginal likelihood, from the draws of a converged fit.

    The model is not called. Two models are comparable only if their log_prob include the same
    constants of the likelihood.

    Parameters
    ----------
    source : path, sampler, backend, array or list
        One run, or a list of independent runs of one posterior. An array has the shape (steps,
        walkers, parameters), and needs ``log_prob``.
    bounds : dict, optional
        ``(low, high)`` by name, for each flat prior that log_prob leaves unnormalised. The name
        ``"x"`` covers ``x[0]``, ``x[1]``, ...
    normalised : bool, default False
        Whether log_prob includes the normalisation of every prior that is not in ``bounds``.
    log_prob : array_like, shape (steps, walkers), optional
        The log-posterior of each draw, if ``source`` is an array.
    **options
        ``group``, ``names``, ``criteria``, ``params``, ``skip_walkers``, ``blobs``, ``periodic``
        and ``derived``, as for `check`.

    Returns
    -------
    Evidence
        The named tuple ``(log_z, error)``.

    Raises
    ------
    ValueError
        If the estimate would be wrong: for example, if the fit has not converged, or a sampled
        parameter has no bounds and ``normalised`` is False.

    Examples
    --------
    For a log_prob of ``-0.5 * (m**2 + b**2)``, Z is 2 pi / 400:

    >>> result = evidence("run.h5", {"m": (-10, 10), "b": (-10, 10)}, names=["m", "b"])
    >>> abs(result.log_z - math.log(2 * math.pi / 400)) < 3 * result.error
    True
    """
    if not isinstance(bounds, Mapping | None):
        raise InputError(f"bounds must be a dictionary such as {{'m': (-5, 5)}}, not {bounds!r}")
    if log_prob is not None:
        if isinstance(source, str) or not hasattr(source, "__len__"):
            raise InputError(f"log_prob applies only to an array, not to a {type(source).__name__}")
        source = create_array_batch(cast(ArrayLike, source), log_prob)
    return compute_evidence(evaluate_fit(source, options), bounds or {}, normalised)


@np.errstate(all="ignore")
def compute_evidence(fit: EvaluatedFit, bounds: Bounds, normalised: bool) -> Evidence:
    """Do what `evidence` does, for a fit that has been read."""
    _check_log_prob(fit)
    _check_draws_cover_posterior(fit)
    report = fit.report
    free_indices = [index for index in report.free_indices if index < fit.sampled_count]
    prior_ranges = _resolve_prior_ranges(fit, bounds, normalised, free_indices)

    draw_count = sum(
        len(run.walker_indices) * step_count
        for run, step_count in zip(fit.runs, fit.retained_step_counts, strict=True)
    )
    max_thin = max(1, (report.steps - report.burn_in) // 2)  # leaves a step in each half
    thin = min(math.ceil(draw_count / _MAX_DRAW_COUNT), max_thin)
    # Each run is (sampled parameters and then log_prob, walkers, steps).
    runs = fit.draw_reader.read_runs(fit.burn_ins, slice(fit.sampled_count), thin)

    log_widths = []
    for index in free_indices:
        name = report.names[index]
        period = report.periodic.get(name)
        prior_range = prior_ranges.get(index)
        draw_range = _get_draw_range(runs, index)
        log_widths.append(np.log(compute_prior_width(name, draw_range, prior_range, period)))
        # An angle that is bounded to part of its circle has no branch cut to remove.
        if prior_range is None or prior_range.count_whole_periods(period):
            _unwrap_column(runs, index, report)

    runs = [run[[*free_indices, -1]] for run in runs]
    _check_draws_fill_volume(runs, draw_count)
    log_integral, error = estimate_log_integral(runs)
    return Evidence(float(log_integral - sum(log_widths)), error)


def _check_log_prob(fit: EvaluatedFit) -> None:
    """Refuse a fit whose log_prob is not a density of exactly its selected, sampled columns."""
    layout = fit.selection.layout
    if layout.is_warmed_up:
        raise InputError("the lp of Stan or PyMC is a density of other coordinates than its draws")
    if not fit.has_log_prob:
        raise InputError("the evidence needs log_prob: save it with the chain, or pass log_prob=")
    if layout.is_independent and not (layout.is_normalised or layout.derived_count):
        raise InputError(
            "the chain does not mark its derived columns: keep Cobaya's .updated.yaml beside it"
        )
    if fit.sampled_count < layout.parameter_count - layout.derived_count:
        raise InputError(
            "the evidence is an integral over all sampled parameters, so add "
            f"{format_list(fit.report.skipped_params)} to --params (params=)"
        )
    free_count = fit.sampled_count - len(fit.report.fixed)
    if free_count > _MAX_PARAMETER_COUNT:
        raise InputError(
            f"the evidence supports at most {_MAX_PARAMETER_COUNT} free parameters, "
            f"not {free_count}"
        )


def _check_draws_cover_posterior(fit: EvaluatedFit) -> None:
    report = fit.report
    if not report.converged:
        raise InputError(f"the run has not converged, so its evidence would be wrong: {report}")
    for run in fit.runs:
        if has_significant_weight(estimate_skipped_modes(run).log_weights):
            raise InputError(
                f"the skipped walkers {format_list(run.skipped_walkers)} are in a mode that may "
                f"hold over {MAX_NEGLIGIBLE_WEIGHT:.1%} of the posterior: sample again with "
                "--steer (steer=True), which weights the modes"
            )


def _check_draws_fill_volume(runs: Sequence[Floats], draw_count: int) -> None:
    if draw_count < _MIN_DRAW_COUNT:
        raise InputError(
            f"the evidence needs at least {_MIN_DRAW_COUNT} draws after burn-in, not {draw_count}"
        )
    columns = np.hstack([run[:-1].reshape(len(run) - 1, -1) for run in runs])
    if np.linalg.cond(np.atleast_2d(np.corrcoef(columns))) > _MAX_CONDITION_NUMBER:
        raise InputError(
            "the draws fill no volume, because one parameter is a linear function of the others: "
            "remove it from the array"
        )


def _resolve_prior_ranges(
    fit: EvaluatedFit, bounds: Bounds, normalised: bool, free_indices: Sequence[int]
) -> dict[int, ValueRange]:
    """Return the bounds by column, once every free parameter's prior is accounted for."""
    if bounds and fit.selection.layout.is_normalised:
        raise InputError(
            "Cobaya normalises its priors: pass --normalised (normalised=True), and no bounds"
        )
    names = fit.selection.names[: fit.sampled_count]
    prior_ranges = resolve_bounds(bounds, names)
    unbounded_names = [names[index] for index in free_indices if index not in prior_ranges]
    if unbounded_names and not normalised:
        raise InputError(
            f"pass the bounds of the flat prior of {format_list(unbounded_names, 20)} in --bounds "
            "(bounds=), or --normalised (normalised=True) if log_prob normalises every other prior"
        )
    return prior_ranges


def _get_draw_range(runs: Sequence[Floats], index: int) -> ValueRange:
    low = min(run[index].min() for run in runs)
    high = max(run[index].max() for run in runs)
    return ValueRange(low, high)


def _unwrap_column(runs: Sequence[Floats], index: int, report: Report) -> None:
    for run in runs:
        run[index] = report.unwrap_draws(index, run[index])
