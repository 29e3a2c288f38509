"""`attach` around a library that owns the sampler."""

import lmfit
import numpy as np
import pytest

import chainwatch

NOISE_SCALE = 0.1
BURN_IN = 300


def test_lmfit_returns_accurate_result_after_early_stop():
    positions = np.linspace(0, 1, 30)
    noise = NOISE_SCALE * np.random.default_rng(0).standard_normal(len(positions))
    measurements = 2 * positions + 1 + noise

    def compute_residuals(parameters):
        predictions = parameters["slope"].value * positions + parameters["intercept"].value
        return (predictions - measurements) / NOISE_SCALE

    with chainwatch.attach(criteria=chainwatch.Criteria(min_burn_in=BURN_IN)) as attachment:
        result = lmfit.minimize(
            compute_residuals,
            lmfit.create_params(slope=2, intercept=1),
            method="emcee",
            steps=10**6,
            burn=BURN_IN,
            nwalkers=24,
            seed=1,
            progress=False,
        )
    assert attachment.report().converged
    assert len(result.chain) == attachment.report().steps - BURN_IN

    weights = np.full(len(positions), 1 / NOISE_SCALE)
    (slope, _), covariance = np.polyfit(positions, measurements, 1, w=weights, cov="unscaled")
    assert result.params["slope"].value == pytest.approx(slope, abs=0.01)
    assert result.params["slope"].stderr == pytest.approx(np.sqrt(covariance[0, 0]), rel=0.1)
