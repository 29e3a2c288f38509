"""`zeus_callback` on the real zeus."""

from pathlib import Path

import numpy as np
import pytest
import zeus

import chainwatch
from support.emcee_runs import ManualClock
from support.reports import UNREACHABLE_CRITERIA, get_problem_kinds, parse_strict_json
from support.samplers import compute_gaussian_log_prob

INITIAL_STATE = np.random.default_rng(0).standard_normal((12, 2))


def create_zeus_sampler(function=compute_gaussian_log_prob):
    np.random.seed(0)
    return zeus.EnsembleSampler(*INITIAL_STATE.shape, function, vectorize=True, verbose=False)


@pytest.mark.parametrize("thin_by", [1, 3])
def test_callback_stops_resumed_run_and_evaluates_whole_chain(thin_by):
    sampler = create_zeus_sampler()
    callback = chainwatch.zeus_callback(names=["a", "b"])
    sampler.run_mcmc(INITIAL_STATE, 30, thin_by=thin_by, progress=False)
    sampler.run_mcmc(None, 20_000, callbacks=[callback], thin_by=thin_by, progress=False)
    report = callback.report()
    chain = sampler.get_chain()
    assert report.converged
    assert report.stop_reason == "converged"
    assert get_problem_kinds(report) == []
    assert report.steps == len(chain) < 2000
    assert report.rhat == pytest.approx(chainwatch.walker_group_rhat(chain[slice(*report.window)]))


def test_callback_stops_at_timeout_and_writes_status(monkeypatch):
    clock = ManualClock(monkeypatch)
    sampler = create_zeus_sampler(clock.create_model(call_seconds=0.001))
    callback = chainwatch.zeus_callback(
        timeout=1, status="status.json", criteria=UNREACHABLE_CRITERIA
    )
    sampler.run_mcmc(INITIAL_STATE, 10_000, callbacks=[callback], progress=False)
    status = parse_strict_json(Path("status.json").read_text())
    assert status["stop_reason"] == "timeout"
    assert status["steps"] == len(sampler.get_chain())
