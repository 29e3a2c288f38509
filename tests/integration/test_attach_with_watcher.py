"""`attach` obeys the stop file that the real watcher writes."""

from pathlib import Path

import chainwatch
from support.emcee_runs import (
    CHAIN_PATH,
    MAX_FAST_STEP_COUNT,
    MIN_FAST_STEP_COUNT,
    STATIONARY_STATE,
    ManualClock,
    create_fast_sampler,
)

DISCARD = 500


def test_watchers_stop_file_takes_effect_once_retained_steps_converge(monkeypatch):
    clock = ManualClock(monkeypatch)
    sampler = create_fast_sampler(CHAIN_PATH, function=clock.create_model(call_seconds=0.02))
    with chainwatch.attach(stop_file="done", discard=DISCARD) as attachment:
        sampler.run_mcmc(STATIONARY_STATE, 50)
        # The watcher knows nothing of the discard, and signals only a chain that it saw grow.
        watcher_reports = chainwatch.watch(
            CHAIN_PATH, stop_file="done", criteria={"min_burn_in": 0}, timeout=60
        )
        next(watcher_reports)
        sampler.run_mcmc(None, MAX_FAST_STEP_COUNT)
        assert list(watcher_reports)[-1].stop_reason == "converged"
        assert Path("done").exists()
        sampler.run_mcmc(None, 2000)
    assert attachment.report().stop_reason == "stop_file"
    assert attachment.report().converged
    assert MIN_FAST_STEP_COUNT <= sampler.iteration - DISCARD < MAX_FAST_STEP_COUNT
