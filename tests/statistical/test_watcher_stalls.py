"""Stalls and restarts, over hours and days."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import chainwatch
from support.chain_files import format_rows, get_weighted_tables
from support.reports import UNREACHABLE_CRITERIA
from support.simulation import DAY, HOUR, Simulation


@pytest.fixture
def simulation(monkeypatch, caplog):
    caplog.set_level("INFO", logger="chainwatch")
    return Simulation(monkeypatch)


@pytest.mark.parametrize(("gap", "expected_limit"), [(2, 300), (600, 6000)])
def test_stall_limit_follows_step_interval(simulation, gap, expected_limit):
    simulation.write_chain("a.h5", 150)
    step_times = [2 * HOUR]  # the job leaves the queue later than either limit
    step_times += [step_times[0] + 20 + gap * index for index in range(10)]
    for step_time in step_times:
        simulation.append_steps("a.h5", 1, at_time=step_time)
    report = simulation.run_watch("a.h5", criteria=UNREACHABLE_CRITERIA)
    assert report.stop_reason == "stalled"
    assert report.steps == 161
    assert simulation.clock.now - step_times[-1] == pytest.approx(expected_limit, rel=0.02)


def test_suspension_does_not_count_as_stall(simulation):
    def suspend_job():
        simulation.clock.now += DAY

    simulation.write_chain("a.h5", 150)
    simulation.schedule_action(10, suspend_job)
    simulation.run_watch("a.h5", stall=60, criteria=UNREACHABLE_CRITERIA)
    assert simulation.clock.now == pytest.approx(DAY + 60, abs=3)


def test_missing_file_stalls_after_six_hours(simulation, caplog):
    report = simulation.run_watch("a.h5")
    assert report.stop_reason == "stalled"
    assert report.steps == 0
    assert simulation.clock.now == pytest.approx(6 * HOUR, abs=5)
    assert 36 < caplog.text.count("waiting for a.h5") < 70  # every ten minutes, after a fast start


def test_last_steps_of_gzip_file_are_evaluated_before_stall(simulation):
    simulation.write_chain("a.h5", 20, compression="gzip")
    simulation.append_steps("a.h5", 400, at_time=1.5)
    report = simulation.run_watch("a.h5", stall=2)
    assert report.stop_reason == "converged"
    assert report.steps == 420


def test_stalled_run_is_named_and_removes_forecast(simulation, caplog):
    paths = ["a.h5", "b.h5", "c.h5"]
    for path in paths:
        simulation.write_chain(path, 150)
        for index in range(1, 6 if path == "b.h5" else 28):
            simulation.append_steps(path, 2, at_time=20 * index)
    simulation.append_steps("b.h5", 2, at_time=500)
    early_status = simulation.observe_value(90, lambda: simulation.updates[-1].status)
    late_status = simulation.observe_value(480, lambda: simulation.updates[-1].status)
    simulation.run_watch(paths, timeout=550, criteria={"ess": 20_000})
    running_report = early_status.value.report
    assert running_report.steps_left
    assert running_report.seconds_left
    stalled_report = late_status.value.report
    assert stalled_report.idle_runs == ("b.h5",)
    assert stalled_report.steps_left is None
    assert stalled_report.seconds_left is None
    assert "stalled: no new steps in b.h5, while the other runs continue" in caplog.text
    assert simulation.list_events() == ["stalled", "resumed"]


@pytest.mark.parametrize(
    "files",
    ["fit", "fit/day1_9_", [f"fit/day1_9__{number}.txt" for number in (1, 2, 3)]],
    ids=["directory", "root name", "files"],
)
def test_montepython_restart_replaces_chains(simulation, files):
    tables = {number: table[:3000] for number, table in enumerate(get_weighted_tables(), 1)}
    os.mkdir("fit")
    Path("fit/day1_9_.paramnames").write_text("a\nb\n")
    for number, table in tables.items():
        Path(f"fit/day1_9__{number}.txt").write_text(format_rows(table[:200]))

    def restart_chains(row_count):
        shutil.copy("fit/day1_9_.paramnames", "fit/day2_18_.paramnames")
        for number, table in tables.items():
            Path(f"fit/day2_18__{number}.txt").write_text(format_rows(table[:row_count]))

    # The new files are created empty, filled with the old rows, and then continued.
    for index, row_count in enumerate([0, 90, 200, 3000], 1):
        simulation.schedule_action(5 * index, lambda row_count=row_count: restart_chains(row_count))
    report = simulation.run_watch(files, stop_file="stop", timeout=100)
    assert report.stop_reason == "converged"
    assert [run.steps for run in report.runs] == [table[:, 0].sum() for table in tables.values()]
    assert not any(update.status.report.error for update in simulation.updates)
    np.testing.assert_allclose(chainwatch.check(files).rhat, report.rhat)
