"""The modes in a summary, for autocorrelated draws."""

import pytest
from scipy import stats

import chainwatch
from support.synthetic import generate_ar1_chain
from support.targets.integrals import EXACT_INTEGRALS

UNIMODAL_DISTRIBUTIONS = {
    "flat": stats.uniform,
    "skewed": stats.lognorm(1.5),
    "bounded": stats.expon,
    "heavy-tailed": stats.cauchy,
    "log-uniform": stats.loguniform(1e-5, 1),
    "discrete": stats.poisson(3),
}


@pytest.mark.parametrize("name", UNIMODAL_DISTRIBUTIONS)
def test_summary_finds_one_mode_in_unimodal_distribution(name):
    for seed, step_count in enumerate([60, 200, 1000] * 3):
        gaussian_chain, _ = generate_ar1_chain((step_count, 32, 1), tau=20, seed=seed)
        chain = UNIMODAL_DISTRIBUTIONS[name].ppf(stats.norm.cdf(gaussian_chain))
        row = chainwatch.summary(chain, burn_in=0)["parameters"]["p0"]
        estimate = {key: row[key] for key in ("median", "plus", "minus", "low", "high")}
        assert row["modes"] == [{"weight": 1, **estimate}]


def test_summary_finds_both_modes_of_steered_run():
    sampler = EXACT_INTEGRALS["two modes 2-D"].run_sampler(seed=0)
    wide_mode, narrow_mode = chainwatch.summary(sampler, params=["p0"])["parameters"]["p0"]["modes"]
    assert wide_mode["weight"] == pytest.approx(0.7, abs=0.04)
    assert narrow_mode["median"] == pytest.approx(3, abs=0.04)
