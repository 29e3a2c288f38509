"""Synthetic posteriors and hand-written summaries, for the tests of a fit's results."""

from functools import cache

import numpy as np

from chainwatch.posterior.summary_result import Summary
from support.synthetic import generate_ar1_chain

LATEX_LABELS = [r"$R_p/R_\star$", r"$a_{1,2}$ [m\,s$^{-1}$]", r"$\beta$"]
# Flat priors that contain `get_gaussian_chain`, and its evidence within them.
GAUSSIAN_BOUNDS = {"p0": (-10, 10), "p1": (-8, 12), "p2": (-50, 50)}
GAUSSIAN_LOG_Z = 1.5 * np.log(2 * np.pi) - np.log(20 * 20 * 100)


@cache
def get_gaussian_chain():
    """Return a converged, read-only chain of 600 x 32 x 3 on a unit Gaussian, and its log_prob."""
    arrays = generate_ar1_chain((600, 32, 3), tau=5)
    for array in arrays:
        array.flags.writeable = False
    return arrays


def generate_mixture_chain(weights, means, sds):
    """Return independent draws of a Gaussian mixture, of shape (100, 32, 1)."""
    rng = np.random.default_rng(0)
    components = rng.choice(len(weights), (100, 32, 1), p=weights)
    return rng.normal(np.take(means, components), np.take(sds, components))


def create_estimate(median, minus, plus):
    low = median - minus
    high = median + plus
    return {"median": median, "plus": plus, "minus": minus, "low": low, "high": high}


def create_summary_row(**overrides):
    estimate = create_estimate(1.23456, minus=0.25, plus=0.5)
    row = {
        "mean": 1.3,
        "sd": 0.4,
        **estimate,
        "lower_limit": 0.6,
        "upper_limit": 2.1,
        "mcse": 0.02,
        "rhat_rank": 1.02,
        "ess_bulk": 1500.0,
        "ess_tail": 2500.0,
        "bound": None,
        "best": None,
        "modes": [{"weight": 1.0, **estimate}],
        "rhat": 1.004,
    }
    return row | overrides


def create_summary(parameters, **overrides):
    summary = Summary(
        parameters=parameters,
        converged=True,
        steps=3000,
        burn_in=100,
        level=0.68,
        interval="equal-tailed",
        limit_level=0.95,
        problems=[],
        skipped_walkers=[],
        skipped_params=[],
        stored_choices=[],
        labels={},
        ensemble=False,
        runs=1,
    )
    summary.update(overrides)
    return summary


BIMODAL_ROW = create_summary_row(
    modes=[
        {"weight": 0.7, **create_estimate(-3.0, minus=1.0, plus=1.5)},
        {"weight": 0.3, **create_estimate(3.0, minus=0.25, plus=0.25)},
    ]
)
