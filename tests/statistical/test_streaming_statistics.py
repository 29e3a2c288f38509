"""The monitor's streaming statistics against batch formulas, emcee and exact values."""

import json
import tracemalloc

import emcee
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import chainwatch
from support.reports import evaluate_chain, parse_strict_json
from support.synthetic import generate_ar1_chain, generate_metropolis_table, write_cobaya

MAX_SINGLE_STEP_COUNT = 300  # a longer part of a chain is added at once, which is faster


@given(st.integers(8, 9000), st.integers(2, 15), st.sampled_from([0, 1e6, 2.45e10]))
@example(1023, 7, 0)
@example(1024, 7, 1e6)
@example(4097, 13, 2.45e10)
def test_rhat_equals_batch_value_on_window(step_count, walker_count, offset):
    unit_chain, _ = generate_ar1_chain((step_count, walker_count, 2), seed=step_count)
    chain = 1e-4 * (unit_chain + offset)
    report = evaluate_chain(chain)
    start, stop = report.window
    expected_rhat = chainwatch.walker_group_rhat(chain[start:stop])
    assert report.rhat == pytest.approx(expected_rhat, abs=1e-9, rel=0)
    assert report.burn_in <= start < stop <= step_count
    assert stop - start >= 0.98 * (step_count - report.burn_in)
    assert report.burn_in <= step_count // 2


def test_rhat_of_wide_float32_chain_equals_batch_value():
    chain = generate_ar1_chain((1300, 130, 40), tau=3)[0].astype(np.float32)
    report = evaluate_chain(chain)
    expected_rhat = chainwatch.walker_group_rhat(chain[slice(*report.window)])
    assert report.rhat == pytest.approx(expected_rhat, rel=1e-9)
    assert report.converged


@given(st.integers(10, 6000), st.lists(st.floats(0, 1), max_size=8), st.booleans())
def test_report_is_independent_of_batch_boundaries(
    converged_chain, step_count, split_fractions, adds_single_steps
):
    chain = converged_chain[0][:step_count] + 1e6
    log_prob = converged_chain[1][:step_count]
    split_steps = sorted(int(fraction * step_count) for fraction in split_fractions)
    monitor = chainwatch.Monitor()
    for steps in np.split(np.arange(step_count), split_steps):
        if adds_single_steps and len(steps) < MAX_SINGLE_STEP_COUNT:
            for step in steps:
                monitor(emcee.State(chain[step], log_prob[step]))
        else:
            monitor.extend(chain[steps], log_prob[steps])
            monitor.report()
    actual = monitor.report()
    expected = evaluate_chain(chain, log_prob)
    for field in ("converged", "burn_in", "thin", "window", "problems", "steps_left"):
        assert getattr(actual, field) == getattr(expected, field)
    for field in ("rhat", "tau", "ess", "median"):
        np.testing.assert_allclose(getattr(actual, field), getattr(expected, field), rtol=1e-9)


@pytest.mark.parametrize(("step_count", "tolerance"), [(1000, 1e-9), (2100, 0.02), (6000, 0.02)])
def test_tau_matches_emcee_and_determines_ess_thin_and_burn_in(
    converged_chain, step_count, tolerance
):
    chain, log_prob = (values[:step_count] for values in converged_chain)
    report = evaluate_chain(chain, log_prob)
    expected_tau = emcee.autocorr.integrated_time(chain[slice(*report.window)], tol=0)
    assert report.tau == pytest.approx(expected_tau, rel=tolerance)
    assert report.ess == pytest.approx(32 * np.ptp(report.window) / report.tau)
    assert report.thin == int(report.tau.min() / 2)
    assert report.burn_in == pytest.approx(chainwatch.auto_burnin(chain), abs=8)


@pytest.mark.parametrize(
    ("tau", "step_count"), [(1, 50_000), (4, 50_000), (30, 50_000), (300, 200_000)]
)
def test_tau_of_long_ar1_chain_matches_exact_value(tau, step_count):
    chain, _ = generate_ar1_chain((step_count, 16, 1), tau)
    assert evaluate_chain(chain).tau == pytest.approx([tau], rel=0.1)


@pytest.mark.parametrize("step_count", [900, 20_000])
def test_ess_of_antithetic_chains_exceeds_draw_count_only_if_independent(step_count):
    chain, _ = generate_ar1_chain((step_count, 4, 2), tau=0.4)
    assert evaluate_chain(chain).tau == pytest.approx([1, 1])
    report = evaluate_chain(chain, independent=True)
    assert report.converged
    assert report.ess == pytest.approx([4 * step_count / 0.4] * 2, rel=0.3)


def test_summary_of_large_weights_is_accurate_in_bounded_memory():
    table = generate_metropolis_table(5000, seed=1)
    table[:, 0] = 2000
    path = write_cobaya("run.1.txt", table)
    tracemalloc.start()
    row = chainwatch.summary(path, burn_in=0)["parameters"]["x0"]
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert row["mean"] == pytest.approx(table[:, 2].mean(), abs=1e-3)
    assert peak_bytes < 2**28


DISTORTIONS = [
    lambda values: values * 0,
    lambda values: values + 50,
    lambda values: values * 1e200,
    lambda values: values * 1e-200,
    lambda values: values * np.nan,
    lambda values: values - np.inf,
    lambda values: values[:1],
    lambda values: values.cumsum(axis=0),
    lambda values: values + np.linspace(0, 9, len(values))[:, None, None],
    np.round,
]
SHAPES = st.tuples(st.integers(1, 2500), st.sampled_from([1, 2, 4, 9, 33]), st.integers(2, 4))
REGIONS = st.tuples(st.slices(2500), st.slices(9), st.slices(4))


@settings(max_examples=300)
@given(
    SHAPES,
    st.lists(st.tuples(st.sampled_from(DISTORTIONS), REGIONS), max_size=3),
    st.booleans(),
    st.booleans(),
)
def test_distorted_chain_gets_valid_report(shape, distortions, has_log_prob, is_independent):
    values, _ = generate_ar1_chain(shape, tau=5)
    with np.errstate(all="ignore"):
        for distort, region in distortions:
            if values[region].size:
                values[region] = distort(values[region])
    chain = values[..., 1:]
    log_prob = values[..., 0] if has_log_prob else None
    report = evaluate_chain(chain, log_prob, independent=is_independent and shape[1] < 9)
    assert str(report).startswith(f"step {len(chain)} ")
    assert len(report.build_table()) == len(report.rank_parameters()) + 1
    assert parse_strict_json(json.dumps(report.as_dict()))["steps"] == len(chain)
    assert np.isfinite(chain).all() or not report.converged
