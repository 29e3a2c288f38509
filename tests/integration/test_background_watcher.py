"""`start_watcher`, with its real thread."""

import os
import threading
from pathlib import Path

import emcee
import pytest

import chainwatch
from support.processes import wait_until
from support.samplers import create_gaussian_sampler, draw_initial_state
from support.simulation import CONVERGED_STEP_COUNT, draw_steps, read_json
from support.synthetic import append_emcee, write_emcee


def test_reports_follow_file_after_working_directory_changes():
    path = os.path.abspath(write_emcee("a.h5", *draw_steps(20)))
    os.mkdir("other")
    with chainwatch.start_watcher("a.h5", status="status.json") as watcher:
        os.chdir("other")
        wait_until(lambda: watcher.latest_report.steps == 20)
        assert not watcher.wait_until_finished(0.1)
        append_emcee(path, *draw_steps(CONVERGED_STEP_COUNT, seed=1))
        assert watcher.wait_until_finished(60)
    assert watcher.reports == {"a.h5": watcher.latest_report}
    assert watcher.latest_report.stop_reason == "converged"
    assert read_json("../status.json")["steps"] == 20 + CONVERGED_STEP_COUNT


def test_end_of_block_reads_last_steps_of_sampler_in_same_process():
    sampler = create_gaussian_sampler(backend=emcee.backends.HDFBackend("a.h5"))
    with chainwatch.start_watcher("a.h5") as watcher:
        sampler.run_mcmc(draw_initial_state(sampler), 150)
    assert sampler.iteration == 150
    assert watcher.latest_report.steps == 150
    assert watcher.latest_report.stop_reason == "interrupted"
    assert "chainwatch" not in [thread.name for thread in threading.enumerate()]


def test_stop_ends_watch_and_may_be_repeated():
    watcher = chainwatch.start_watcher(write_emcee("a.h5", *draw_steps(20)))
    for _ in range(2):
        watcher.stop()
        assert watcher.wait_until_finished(0)
        assert watcher.latest_report.stop_reason == "interrupted"


def test_each_gives_reports_sorted_by_path():
    os.mkdir("fits")
    with chainwatch.start_watcher("fits", each=True, count=2) as watcher:
        assert watcher.reports == {}
        for seed, path in enumerate(["fits/b.h5", "fits/a.h5"]):
            write_emcee(path, *draw_steps(CONVERGED_STEP_COUNT, seed))
        assert watcher.wait_until_finished(60)
    assert list(watcher.reports) == ["fits/a.h5", "fits/b.h5"]
    assert all(report.converged for report in watcher.reports.values())


def test_wait_until_finished_raises_error_of_unusable_file():
    Path("a.h5").write_text("no chain")
    with pytest.raises(ValueError, match="not an HDF5 file"):
        chainwatch.start_watcher("a.h5").wait_until_finished(60)
