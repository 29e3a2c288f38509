"""The stop conditions other than the run's own verdict."""

import json
import os
from pathlib import Path

import chainwatch
from support.emcee_runs import (
    MAX_FAST_STEP_COUNT,
    STATIONARY_STATE,
    ManualClock,
    create_fast_sampler,
    create_model_with_actions,
    create_stretch_sampler,
)

HOUR = 3600


def test_timeout_omits_step_that_would_end_after_deadline(monkeypatch):
    clock = ManualClock(monkeypatch)
    sampler = create_stretch_sampler(function=clock.create_model(call_seconds=HOUR / 2))
    with chainwatch.attach(timeout="10:15:00", status="status.json") as attachment:
        sampler.run_mcmc(STATIONARY_STATE, 100)
    assert attachment.report().stop_reason == "timeout"
    assert 8 * HOUR <= clock.seconds <= 10.25 * HOUR
    assert json.loads(Path("status.json").read_text())["steps"] == sampler.iteration


def test_stop_file_replaces_verdict_and_is_ignored_while_stale(monkeypatch):
    stop_file = Path("stop")
    stop_file.touch()  # by an earlier job
    os.utime(stop_file, (0, 0))
    clock = ManualClock(monkeypatch)
    sampler = create_fast_sampler(function=clock.create_model(call_seconds=0.02))
    with chainwatch.attach(stop_file=stop_file, discard="auto") as attachment:
        for _ in sampler.sample(STATIONARY_STATE, iterations=1000):
            if sampler.iteration == 250:
                stop_file.write_text('{"steps": 999999}')  # a verdict on another, longer run
            if sampler.iteration == 300:
                stop_file.write_text('{"steps": 250}')
    assert attachment.report().stop_reason == "stop_file"
    assert 300 < sampler.iteration < 320


def test_stop_file_is_found_when_nfs_caches_its_absence(monkeypatch):
    cached_names = set()
    real_stat = os.stat
    real_scandir = os.scandir

    def stat_from_cache(path, **options):
        if str(path).endswith("done") and "done" not in cached_names:
            raise FileNotFoundError(path)
        return real_stat(path, **options)

    def scandir_and_refresh_cache(directory):
        cached_names.update(os.listdir(directory))
        return real_scandir(directory)

    monkeypatch.setattr(os, "stat", stat_from_cache)
    monkeypatch.setattr(os, "scandir", scandir_and_refresh_cache)
    sampler = create_stretch_sampler(function=create_model_with_actions({0: Path("done").touch}))
    report = chainwatch.run(sampler, STATIONARY_STATE, 50, stop_file="done")
    assert report.stop_reason == "stop_file"


def test_stop_file_for_another_chain_is_ignored_and_logged_once(monkeypatch, caplog):
    clock = ManualClock(monkeypatch)
    sampler = create_fast_sampler(function=clock.create_model(call_seconds=0.1))
    with chainwatch.attach(stop_file="stop") as attachment:
        for _ in sampler.sample(STATIONARY_STATE, iterations=MAX_FAST_STEP_COUNT):
            if sampler.iteration == 150:
                Path("stop").write_text('{"converged": true, "chains": ["another"]}')
    assert attachment.report().stop_reason == "max_steps"
    assert caplog.text.count("is for another chain") == 1
