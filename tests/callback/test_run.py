"""`run` and `sample`: starting, resuming, leaving, and the lines that they show."""

import logging
import signal

import numpy as np
import pytest

import chainwatch
from support.emcee_runs import CHAIN_PATH, STATIONARY_STATE, create_fast_sampler
from support.samplers import compute_gaussian_log_prob

each_backend = pytest.mark.parametrize("path", [None, CHAIN_PATH], ids=["memory", "file"])


def compute_log_prob_and_blobs(coords):
    return compute_gaussian_log_prob(coords), coords.sum(), "label"


def create_blob_sampler(path=None, seed=0):
    return create_fast_sampler(
        path,
        seed=seed,
        function=compute_log_prob_and_blobs,
        vectorize=False,
        blobs_dtype=[("total", float), ("tag", "S5")],
    )


def test_run_converges_without_storing_steps():
    sampler = create_fast_sampler()
    report = chainwatch.run(sampler, STATIONARY_STATE, store=False)
    assert report.converged
    assert sampler.iteration == 0


def test_run_reports_max_steps_when_not_converged():
    report = chainwatch.run(create_fast_sampler(), STATIONARY_STATE, 50)
    assert not report.converged
    assert report.steps == 50
    assert report.stop_reason == "max_steps"
    assert "max_steps" in str(report)


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        pytest.param({"names": ["a"]}, "1 name", id="names"),
        pytest.param({"max_steps": -1}, "max_steps", id="max_steps"),
        pytest.param({"timeout": "soon"}, "timeout", id="timeout"),
    ],
)
def test_run_refuses_invalid_option_before_first_step(options, expected_text):
    sampler = create_fast_sampler()
    with pytest.raises(ValueError, match=expected_text):
        chainwatch.run(sampler, STATIONARY_STATE, **options)
    assert sampler.iteration == 0


def test_sample_requires_initial_state_for_empty_backend():
    with pytest.raises(ValueError, match="initial_state is required"):
        chainwatch.sample(create_fast_sampler(), None)


@each_backend
def test_run_refuses_new_initial_state_for_stored_chain(path):
    sampler = create_fast_sampler(path)
    chainwatch.run(sampler, STATIONARY_STATE, 20)
    with pytest.raises(ValueError, match=r"20 steps.*resume=True"):
        chainwatch.run(sampler, STATIONARY_STATE, 30)
    assert sampler.iteration == 20


@each_backend
def test_resumed_run_equals_uninterrupted_emcee_run(path):
    sampler = create_blob_sampler(path)
    assert chainwatch.run(sampler, STATIONARY_STATE, 40, resume=True, blobs=True).steps == 40
    if path:
        sampler = create_blob_sampler(path, seed=99)  # as in a later job
    assert chainwatch.run(sampler, STATIONARY_STATE, 60, resume=True).steps == 60
    report = chainwatch.run(sampler, sampler.get_last_sample(), blobs=True)
    assert report.converged
    assert report.names == ("p0", "p1", "total")

    reference = create_blob_sampler()
    reference.run_mcmc(STATIONARY_STATE, report.steps)
    np.testing.assert_array_equal(sampler.get_chain(), reference.get_chain())


@each_backend
def test_resume_takes_no_step_on_converged_chain(path):
    sampler = create_fast_sampler(path)
    first_report = chainwatch.run(sampler, STATIONARY_STATE)
    second_report = chainwatch.run(sampler, STATIONARY_STATE, resume=True)
    assert second_report.converged
    assert second_report.steps == first_report.steps == sampler.iteration


@each_backend
def test_sampler_and_monitor_continue_after_break_from_sample_loop(path):
    sampler = create_fast_sampler(path)
    monitor = chainwatch.Monitor()
    for _ in chainwatch.sample(sampler, STATIONARY_STATE, 10**9, monitor=monitor):
        if monitor.steps == 20:
            break
    sampler.run_mcmc(None, 10)
    states = list(chainwatch.sample(sampler, None, 35, monitor=monitor))
    assert len(states) == 5
    assert monitor.report().steps == sampler.iteration == 35
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_run_shows_each_log_line_once_and_ends_with_report(capsys, caplog):
    report = chainwatch.run(create_fast_sampler(), STATIONARY_STATE, names=["a", "b"])
    lines = capsys.readouterr().err.splitlines()
    assert lines == caplog.messages
    assert lines[-1] == str(report)
    for label in ("step", "R-hat", "tau", "ESS", "burn-in", "steps/s"):
        assert label in lines[-1]
    assert logging.getLogger("chainwatch").handlers == []


def test_quiet_run_shows_nothing(capsys):
    chainwatch.run(create_fast_sampler(), STATIONARY_STATE, quiet=True)
    assert capsys.readouterr().err == ""
    assert logging.getLogger("chainwatch").handlers == []
