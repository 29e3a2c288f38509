"""Read the posterior draws of a fit, with its burn-in, thinning and skipped walkers applied."""

from typing import Unpack

import numpy as np

from chainwatch.accumulator.column_selection import Labels
from chainwatch.common.errors import InputError
from chainwatch.common.log import logger
from chainwatch.posterior.evaluated_fit import SourceOptions, evaluate_fit, validate_count
from chainwatch.posterior.exports import RunShape
from chainwatch.posterior.samples_result import Samples
from chainwatch.sources.run_locator import Runs


def samples(
    source: Runs,
    *,
    burn_in: int | None = None,
    thin: int | None = None,
    labels: Labels = None,
    **options: Unpack[SourceOptions],
) -> Samples:
    """Return the posterior draws of a fit. This is safe beside a running sampler.

    A fit that has not converged gives its draws too, and logs a warning.

    Parameters
    ----------
    source : path, sampler, backend, array or list
        One run, or a list of independent runs of one posterior, which are pooled. An array has
        the shape (steps, walkers, parameters).
    burn_in : int, optional
        The number of steps to discard from each run. The default is its estimated burn-in.
    thin : int, optional
        Retain one step in ``thin``. The default is half the smallest autocorrelation time.
    labels : list or dict of str, optional
        LaTeX for `Samples.to_getdist`: one label per parameter, or labels by name.
    **options
        ``group``, ``names``, ``criteria``, ``params``, ``skip_walkers``, ``blobs``, ``periodic``
        and ``derived``, as for `check`.

    Returns
    -------
    Samples
        The draws, of shape (draws, parameters), with their names, log_prob and report.

    Examples
    --------
    For a run of 3,000 steps and 32 walkers:

    >>> draws = samples("run.h5", names=["m", "b"], burn_in=1000, thin=10)
    >>> draws.shape
    (6400, 2)
    >>> draws["m"].shape
    (6400,)
    """
    validate_count("thin", thin, minimum=1)
    fit = evaluate_fit(source, options, burn_in)
    report = fit.report
    if thin is None:
        thin = max(report.thin, fit.draw_reader.min_thin)
    # Each run is (parameters and then log_prob, walkers, steps).
    runs = fit.draw_reader.read_runs(fit.burn_ins, slice(None), thin)
    rows = np.concatenate([run.T.reshape(-1, len(run)) for run in runs])
    if not len(rows):
        step_count = max(fit.retained_step_counts)
        raise InputError(
            f"there are no samples: thin={thin} exceeds the {step_count} steps after burn-in"
        )
    for index in range(len(report.names)):
        rows[:, index] = report.unwrap_draws(index, rows[:, index])
    if not report.converged:
        logger.warning("these samples are tentative: %s", report)
    return Samples(
        array=rows[:, :-1].copy(),
        names=report.names,
        log_prob=rows[:, -1].copy() if fit.has_log_prob else None,
        report=report,
        labels=fit.selection.resolve_labels(labels),
        run_shapes=tuple(RunShape(run.shape[2], run.shape[1]) for run in runs),
        sampled_count=fit.sampled_count,
    )
