"""Summaries, samples and the evidence, together with ArviZ, GetDist, pandas, zeus and LaTeX."""

import pickle
import shutil
import subprocess

import arviz
import numpy as np
import pandas
import pytest

import chainwatch
from support.posteriors import (
    BIMODAL_ROW,
    GAUSSIAN_BOUNDS,
    GAUSSIAN_LOG_Z,
    LATEX_LABELS,
    create_summary,
    create_summary_row,
    get_gaussian_chain,
)
from support.samplers import compute_gaussian_log_prob, create_gaussian_sampler, draw_initial_state
from support.synthetic import generate_ar1_chain, write_emcee

CHAIN, LOG_PROB = get_gaussian_chain()
FOUR_CHAINS, _ = generate_ar1_chain((500, 4, 2))
SYNTHETIC_CHAINS = {
    "antithetic": generate_ar1_chain((500, 4, 2), tau=0.1)[0],
    "separated": FOUR_CHAINS + np.arange(4)[:, None],
    "discrete": np.round(2 * FOUR_CHAINS),
}


def assert_summary_matches_arviz(chain):
    summary = chainwatch.summary(chain, burn_in=0, level=0.9)
    for row, draws in zip(summary["parameters"].values(), chain.T, strict=True):
        expected_values = {
            "mean": draws.mean(),
            "sd": draws.std(ddof=1),
            "median": np.median(draws),
            "low": np.quantile(draws, 0.05),
            "upper_limit": np.quantile(draws, 0.95),
            "mcse": arviz.mcse(draws),
            "rhat_rank": arviz.rhat(draws),
            "ess_bulk": arviz.ess(draws),
            "ess_tail": arviz.ess(draws, method="tail", prob=(0.05, 0.95)),
        }
        for key, expected in expected_values.items():
            assert row[key] == pytest.approx(np.asarray(expected).item(), rel=1e-6, abs=1e-12), key


@pytest.mark.parametrize("step_count", [2000, 777, 9], ids=["even", "odd", "short"])
def test_summary_matches_arviz_for_emcee_chain(converged_chain, step_count):
    chain, _ = converged_chain
    assert_summary_matches_arviz(chain[:step_count])


@pytest.mark.parametrize("name", SYNTHETIC_CHAINS)
def test_summary_matches_arviz_for_synthetic_chain(name):
    assert_summary_matches_arviz(SYNTHETIC_CHAINS[name])


def test_summary_of_emcee_sampler_matches_its_report_and_file():
    sampler = create_gaussian_sampler(parameter_count=1)
    report = chainwatch.run(sampler, draw_initial_state(sampler), quiet=True)
    summary = chainwatch.summary(sampler)
    path = write_emcee("run.h5", sampler.get_chain(), sampler.get_log_prob())
    assert summary["converged"]
    assert summary["burn_in"] == report.burn_in
    assert summary == chainwatch.summary(path)


@pytest.mark.filterwarnings("ignore:Found chain dimension")
def test_to_arviz_gives_last_common_steps_of_each_walker():
    draws = chainwatch.samples([CHAIN[:250], CHAIN[250:, :20]], burn_in=50, thin=10)
    chains = draws.to_arviz().posterior["p1"]
    np.testing.assert_array_equal(chains[:32].T, CHAIN[59:250:10, :, 1])
    np.testing.assert_array_equal(chains[32:].T, CHAIN[-191::10, :20, 1])


def test_to_arviz_gives_log_prob_as_sample_statistic():
    draws = chainwatch.samples(write_emcee("run.h5", CHAIN, LOG_PROB), burn_in=50, thin=10)
    np.testing.assert_array_equal(draws.to_arviz().sample_stats["lp"].T, LOG_PROB[59::10])


@pytest.mark.filterwarnings("ignore")
def test_to_getdist_gives_draws_labels_and_log_prob():
    draws = chainwatch.samples(write_emcee("run.h5", CHAIN, LOG_PROB), labels=LATEX_LABELS)
    converted = draws.to_getdist()
    assert converted.mean("p2") == pytest.approx(draws["p2"].mean())
    assert converted.paramNames.parWithName("p0").label == r"R_p/R_\star"
    np.testing.assert_array_equal(converted.loglikes, -draws.log_prob)


@pytest.mark.filterwarnings("ignore")
def test_to_getdist_declares_derived_parameter_and_its_bound():
    draws = chainwatch.samples(CHAIN, derived={"r": lambda values: np.abs(values["p0"])})
    converted = draws.to_getdist()
    assert converted.paramNames.getDerivedNames() == ["r"]
    assert converted.ranges.getLower("r") == draws["r"].min()
    assert converted.ranges.getUpper("r") is None


@pytest.mark.parametrize("names", [["m", "b", "keys"], ["x[0]"]], ids=["three", "one"])
def test_data_frame_of_samples_has_names_as_columns(names):
    draws = chainwatch.samples(CHAIN[..., : len(names)], names=names, thin=10)
    frame = pandas.DataFrame(pickle.loads(pickle.dumps(draws)))
    pandas.testing.assert_frame_equal(frame, pandas.DataFrame(draws.array, columns=names))


def test_evidence_of_zeus_sampler():
    import zeus

    np.random.seed(0)
    sampler = zeus.EnsembleSampler(16, 3, compute_gaussian_log_prob, vectorize=True, verbose=False)
    callback = chainwatch.zeus_callback(quiet=True)
    sampler.run_mcmc(np.random.randn(16, 3), 5000, callbacks=[callback], progress=False)
    result = chainwatch.evidence(sampler, GAUSSIAN_BOUNDS)
    assert result.error < 0.08
    assert result.log_z == pytest.approx(GAUSSIAN_LOG_Z, abs=min(0.1, 3 * result.error))


def test_to_latex_compiles():
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    rows = {
        "[0] $a_1$ &%#{}~^<|>\\": create_summary_row(),
        "limit": create_summary_row(bound="lower"),
        "fixed": create_summary_row(median=1e-20, sd=0.0),
        "bimodal": BIMODAL_ROW,
    }
    labels = dict(zip(["limit", "fixed", "bimodal"], LATEX_LABELS, strict=True))
    summary = create_summary(rows, labels=labels, converged=False, skipped_params=["log_f"])
    document = r"\documentclass{article}\begin{document}" + summary.to_latex() + r"\end{document}"
    subprocess.run(["pdflatex", "-halt-on-error"], input=document, text=True, check=True)
