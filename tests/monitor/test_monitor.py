"""The contract of `Monitor`. The accuracy of its statistics is in the statistical tests."""

import dataclasses
import pickle
import threading
import tracemalloc

import emcee
import numpy as np
import pytest

import chainwatch
from support.chain_files import expand_weights, get_weighted_tables
from support.reports import evaluate_chain, get_problem_kinds
from support.synthetic import generate_ar1_chain

CHAIN, LOG_PROB = generate_ar1_chain((1500, 32, 3), tau=10)


def create_states():
    return [emcee.State(*step) for step in zip(CHAIN, LOG_PROB, strict=True)]


@pytest.mark.parametrize("step_count", range(8))
def test_report_of_first_steps_has_no_verdict(step_count):
    with np.errstate(all="raise"):
        report = evaluate_chain(CHAIN[:step_count], LOG_PROB[:step_count])
    assert report.steps == step_count
    assert not report.converged
    assert get_problem_kinds(report) == []
    assert np.isnan(report.tau).all()
    assert str(report).startswith(f"step {step_count} | not converged")


def test_call_returns_false_again_after_distant_new_start():
    monitor = chainwatch.Monitor()
    verdicts = [monitor(state) for state in create_states()]
    assert not any(verdicts[:400])
    assert verdicts[-1] is True
    assert monitor(emcee.State(CHAIN[0] + 30, LOG_PROB[0] - 1000)) is False


def test_independent_chains_without_warm_up_get_estimated_burn_in():
    chains = [expand_weights(table)[:8000, 2:] for table in get_weighted_tables()]
    report = evaluate_chain(np.stack(chains, axis=1), independent=True, warmed_up=False)
    assert report.converged
    assert report.burn_in > 40


def test_pickle_has_constant_size_and_continues_like_original():
    monitor = chainwatch.Monitor(["a", "b", "c"])
    monitor.extend(CHAIN, LOG_PROB)
    early_pickle = pickle.dumps(monitor)
    restored = pickle.loads(early_pickle)
    for _ in range(80):
        monitor.extend(CHAIN, LOG_PROB)
        restored.extend(CHAIN, LOG_PROB)
    assert len(pickle.dumps(monitor)) < 1.01 * len(early_pickle)
    np.testing.assert_array_equal(restored.report().rhat, monitor.report().rhat)
    assert pickle.loads(pickle.dumps(monitor.report())) == monitor.report()


def test_memory_of_short_wide_chain_is_proportional_to_its_steps():
    chain, _ = generate_ar1_chain((5, 400, 250))
    tracemalloc.start()
    evaluate_chain(chain)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 25 * chain.nbytes


def test_report_is_consistent_while_another_thread_adds_steps():
    monitor = chainwatch.Monitor()
    producer = threading.Thread(target=lambda: list(map(monitor, create_states())))
    producer.start()
    reports_by_step = {}
    while producer.is_alive():
        report = monitor.report()
        reports_by_step[report.steps] = report
    assert monitor.steps == len(CHAIN)
    reports = [report for report in reports_by_step.values() if report.steps]
    for report in [*reports[:: 1 + len(reports) // 10], monitor.report()]:
        expected = evaluate_chain(CHAIN[: report.steps], LOG_PROB[: report.steps])
        assert report.rhat == pytest.approx(expected.rhat, nan_ok=True)


@pytest.mark.parametrize(
    ("chain", "log_prob", "message"),
    [
        pytest.param(CHAIN[:5, :, 0], None, "steps, walkers, parameters", id="two axes"),
        pytest.param(CHAIN[:5, :31], LOG_PROB[:5, :31], r"\(32, 3\)", id="other walker count"),
        pytest.param(CHAIN[:5], LOG_PROB[:4], "log_prob must have shape", id="short log_prob"),
        pytest.param(CHAIN[:5], None, "every step or with none", id="missing log_prob"),
        pytest.param(CHAIN[:5] + 0j, LOG_PROB[:5], "real numbers", id="complex"),
        pytest.param([[[1, 2], [3]]], None, "different shapes", id="ragged"),
    ],
)
def test_refused_extend_leaves_monitor_unchanged(chain, log_prob, message):
    monitor = chainwatch.Monitor()
    monitor.extend(CHAIN[:300], LOG_PROB[:300])
    with pytest.raises(ValueError, match=message):
        monitor.extend(chain, log_prob)
    monitor.extend(CHAIN[300:], LOG_PROB[300:])
    assert monitor.steps == len(CHAIN)
    assert monitor.report().rhat == pytest.approx(evaluate_chain(CHAIN, LOG_PROB).rhat, rel=1e-12)


def test_extend_refuses_oversized_shape_before_allocating():
    with pytest.raises(ValueError, match="limit of 1,000,000"):
        chainwatch.Monitor().extend(np.broadcast_to(0.0, (10, 100_000, 10_000)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        pytest.param({"names": ["a"]}, "1 names for 3 parameters", id="too few names"),
        pytest.param({"names": "abc"}, "must be a list", id="names as string"),
        pytest.param({"names": ["a", "a", "b"]}, "'a' is repeated", id="repeated name"),
        pytest.param({"params": ["mass"]}, "no parameter 'mass'.*p0, p1, p2", id="unknown name"),
        pytest.param({"skip_walkers": [32]}, "from 0 to 31, not 32", id="unknown walker"),
        pytest.param({"skip_walkers": range(32)}, "no walker", id="all walkers"),
        pytest.param({"blobs": True}, "blobs=True.*has none", id="missing blobs"),
    ],
)
def test_option_that_does_not_match_chain_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate_chain(CHAIN[:10], LOG_PROB[:10], **options)


@pytest.mark.parametrize(
    ("name", "value"),
    [("rhat", 1), ("rhat", np.nan), ("taus", -1), ("ess", "9"), ("min_steps", 2.5)],
)
def test_criteria_refuse_invalid_value(name, value):
    with pytest.raises(ValueError, match=name):
        chainwatch.Criteria(**{name: value})


def test_report_is_immutable():
    report = evaluate_chain(CHAIN, LOG_PROB)
    with pytest.raises(dataclasses.FrozenInstanceError):
        report.converged = False
    with pytest.raises(ValueError, match="read-only"):
        report.rhat[0] = 1


def test_report_escapes_names_in_text_and_html():
    names = ["<b>x</b>", "\x1b[31mΩ\n", "c"]
    line = str(evaluate_chain(CHAIN, LOG_PROB, names=names, params=[1]))
    assert r"\x1b[31m\u03a9\n" in line
    assert line.isascii()
    assert line.isprintable()
    html = evaluate_chain(CHAIN, LOG_PROB, names=names)._repr_html_()
    assert "<td>&lt;b&gt;x&lt;/b&gt;</td>" in html
