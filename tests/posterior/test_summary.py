"""The values in a summary."""

import numpy as np
import pytest

import chainwatch
from chainwatch.posterior.summary_record import ModeSummary, ParameterSummary, SummaryRecord
from support.posteriors import generate_mixture_chain, get_gaussian_chain
from support.synthetic import generate_ar1_chain, write_emcee

CHAIN, LOG_PROB = get_gaussian_chain()
BYTES_PER_COLUMN = LOG_PROB.nbytes


def summarize_first_parameter(chain, **options):
    return chainwatch.summary(chain, burn_in=0, **options)["parameters"]["p0"]


def test_summary_has_keys_of_its_typed_dicts():
    summary = chainwatch.summary(CHAIN)
    row = summary["parameters"]["p0"]
    assert summary.keys() == SummaryRecord.__required_keys__
    assert row.keys() == ParameterSummary.__required_keys__
    assert row["modes"][0].keys() == ModeSummary.__required_keys__


def test_summary_uses_all_draws_after_burn_in_of_report():
    summary = chainwatch.summary(CHAIN, interval="hpd", limit_level=0.9)
    burn_in = chainwatch.check(CHAIN).burn_in
    draws = CHAIN[burn_in:, :, 2].ravel()
    row = summary["parameters"]["p2"]
    assert summary["converged"]
    assert summary["burn_in"] == burn_in
    assert (row["low"], row["high"]) == chainwatch.hpd_interval(draws)
    assert row["lower_limit"] == pytest.approx(np.quantile(draws, 0.1))
    assert row["upper_limit"] == pytest.approx(np.quantile(draws, 0.9))


def test_summary_is_unchanged_when_file_is_read_in_column_groups(monkeypatch):
    chain, log_prob = generate_ar1_chain((600, 32, 5), tau=5)
    path = write_emcee("run.h5", chain, log_prob)
    expected = chainwatch.summary(path)
    monkeypatch.setattr("chainwatch.monitor.draws._MAX_RESIDENT_BYTES", 2 * BYTES_PER_COLUMN)
    assert chainwatch.summary(path) == expected
    subset = chainwatch.summary(path, params=[0, 3, 4], burn_in=expected["burn_in"])
    assert subset["parameters"]["p3"] == expected["parameters"]["p3"]


def test_summary_pools_all_draws_of_runs_with_different_shapes():
    runs = [CHAIN[:250], CHAIN[250:, :20]]
    summary = chainwatch.summary(runs, burn_in=20)
    draws = np.concatenate([run[20:, :, 0].ravel() for run in runs])
    assert summary["parameters"]["p0"]["median"] == pytest.approx(np.median(draws))


def test_summary_finds_bound_against_which_posterior_piles():
    flat = np.random.default_rng(0).uniform(size=LOG_PROB.shape)
    chain = np.dstack([np.abs(CHAIN[..., 0]), -np.abs(CHAIN[..., 1]), CHAIN[..., 2], flat])
    rows = chainwatch.summary(chain)["parameters"]
    assert [row["bound"] for row in rows.values()] == ["lower", "upper", None, "both"]
    assert rows["p0"]["upper_limit"] == pytest.approx(1.96, abs=0.08)


def test_summary_is_unconverged_if_burn_in_retains_transient():
    chain = CHAIN.copy()
    chain[:50] += 50
    automatic = chainwatch.summary(chain)
    too_short = chainwatch.summary(chain, burn_in=10)
    assert automatic["converged"]
    assert not too_short["converged"]
    assert [problem["kind"] for problem in too_short["problems"]] == ["drifting"]
    assert f"burn_in={automatic['burn_in']}" in too_short["problems"][0]["message"]
    assert chainwatch.summary(chain, burn_in=automatic["burn_in"])["converged"]


def test_summary_is_converged_without_burn_in_if_there_is_no_transient():
    assert chainwatch.summary(CHAIN, burn_in=0)["converged"]


def test_summary_refuses_burn_in_that_discards_all_steps():
    with pytest.raises(ValueError, match=r"no samples: .* 600 steps, and a burn-in of 600"):
        chainwatch.summary(CHAIN, burn_in=600)


def test_summary_shows_rhat_of_verdict_for_ensemble():
    chain = CHAIN[:200]
    summary = chainwatch.summary(chain)
    report = chainwatch.check(chain)
    rows = summary["parameters"].values()
    assert [row["rhat"] for row in rows] == list(report.rhat)
    assert max(row["rhat_rank"] for row in rows) > 1.01 > report.rhat.max()
    assert f"& {report.rhat[0]:.3f} &" in summary.to_latex()
    assert f" {report.rhat[0]:.3f} " in str(summary)


def test_summary_best_is_retained_draw_of_highest_log_prob(monkeypatch):
    log_prob = LOG_PROB.copy()
    log_prob[1, 1] = 3  # in the burn-in
    log_prob[400, 2] = 2  # of a skipped walker
    log_prob[501, 7] = 1
    monkeypatch.setattr("chainwatch.monitor.draws._MAX_RESIDENT_BYTES", BYTES_PER_COLUMN)
    summary = chainwatch.summary(write_emcee("run.h5", CHAIN, log_prob), skip_walkers=[2])
    assert [row["best"] for row in summary["parameters"].values()] == list(CHAIN[501, 7])


def test_summary_best_ignores_nan_log_prob():
    log_prob = LOG_PROB.copy()
    log_prob[400, 2] = np.nan
    log_prob[501, 7] = 1
    row = summarize_first_parameter(write_emcee("run.h5", CHAIN, log_prob))
    assert row["best"] == CHAIN[501, 7, 0]


def test_summary_best_is_none_without_log_prob():
    assert summarize_first_parameter(CHAIN)["best"] is None


@pytest.mark.parametrize(
    ("weights", "means", "sds"),
    [
        pytest.param([0.5, 0.5], [-3, 3], [1, 1], id="equal"),
        pytest.param([0.95, 0.05], [0, 1e4], [1, 1], id="distant"),
        pytest.param([0.89, 0.11], [0, 6], [1, 0.01], id="narrow"),
        pytest.param([0.2, 0.5, 0.3], [-8, 0, 30], [0.5, 1, 4], id="three"),
    ],
)
def test_summary_gives_weight_and_interval_of_each_mode(weights, means, sds):
    row = summarize_first_parameter(generate_mixture_chain(weights, means, sds))
    assert [mode["weight"] for mode in row["modes"]] == pytest.approx(weights, abs=0.02)
    for mode, mean, sd in zip(row["modes"], means, sds, strict=True):
        assert mode["low"] == pytest.approx(mean - sd, abs=0.25 * sd)
        assert mode["median"] == pytest.approx(mean, abs=0.25 * sd)
        assert mode["high"] == pytest.approx(mean + sd, abs=0.25 * sd)
    assert row["bound"] is None


def test_summary_joins_mode_across_branch_cut_of_angle():
    chain = generate_mixture_chain([0.6, 0.4], [0, np.pi], [0.2, 0.2]) % (2 * np.pi)
    modes = summarize_first_parameter(chain, periodic={"p0": 2 * np.pi})["modes"]
    assert sorted(mode["weight"] for mode in modes) == pytest.approx([0.4, 0.6], abs=0.02)
    assert [mode["high"] - mode["low"] for mode in modes] == pytest.approx([0.4, 0.4], abs=0.04)


@pytest.mark.parametrize("labels", [["a"], {"q": "a"}, "a"], ids=["count", "name", "string"])
def test_summary_refuses_labels_that_do_not_match_parameters(labels):
    with pytest.raises(ValueError, match="label"):
        chainwatch.summary(CHAIN[:50], labels=labels)
