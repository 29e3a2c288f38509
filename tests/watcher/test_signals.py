"""When a single fit is signalled, and when the signal is withheld or withdrawn."""

import os
import shutil
from pathlib import Path

import emcee
import pytest

import chainwatch
from support.processes import ROOT
from support.simulation import (
    CONVERGED_STEP_COUNT,
    HOUR,
    SIGNAL_OPTIONS,
    draw_bimodal_steps,
    draw_steps,
    read_json,
)

WATCH_OPTIONS = SIGNAL_OPTIONS | {"status": "status.json"}


def abandon_watch(simulation, files, **options):
    """Leave the status file of a watcher that was killed after its first report."""
    updates = simulation.start_watch(files, **options)
    next(updates)
    updates.close()


def test_stop_file_waits_for_confirmation_and_command_for_settling(simulation):
    simulation.write_chain("a.h5", 20)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT, at_time=1.2)
    times = (3.1, 4.5, 6.1)
    observations = [simulation.observe_value(time, simulation.list_signals) for time in times]
    report = simulation.run_watch("a.h5", **WATCH_OPTIONS)
    assert [observation.value for observation in observations] == [[], ["stop"], ["stop"]]
    assert report.stop_reason == "converged"
    assert simulation.list_signals() == ["stop", "command"]
    assert read_json("stop")["files"] == [os.path.abspath("a.h5")]


def test_first_converged_report_comes_after_all_signals(simulation):
    simulation.write_chain("a.h5", 20)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    updates = simulation.start_watch("a.h5", **WATCH_OPTIONS)
    report = next(update.status.report for update in updates if update.status.report.converged)
    assert report.stop_reason == "converged"
    assert simulation.list_signals() == ["stop", "command"]


def test_converged_file_without_signals_ends_with_one_report(simulation):
    simulation.write_chain("a.h5", CONVERGED_STEP_COUNT)
    assert simulation.run_watch("a.h5").stop_reason == "converged"
    assert len(simulation.updates) == 1
    assert simulation.clock.now == 0


def test_signal_is_withheld_without_growth(simulation, caplog):
    simulation.write_chain("a.h5", CONVERGED_STEP_COUNT)
    report = simulation.run_watch("a.h5", on_event=["true"], **WATCH_OPTIONS)
    assert report.converged
    assert report.stop_reason == "stalled"
    assert simulation.list_signals() == []
    assert simulation.clock.now == pytest.approx(6 * HOUR, abs=20)
    assert caplog.text.count("the signal is withheld: no new steps in a.h5") == 1


def test_signal_waits_for_growth_in_every_run(simulation, caplog):
    simulation.write_chain("old.h5", CONVERGED_STEP_COUNT)
    simulation.write_chain("new.h5", 20)
    simulation.append_steps("new.h5", CONVERGED_STEP_COUNT, at_time=1)
    early_signals = simulation.observe_value(50, simulation.list_signals)
    report = simulation.run_watch(["old.h5", "new.h5"], stall=60, **WATCH_OPTIONS)
    assert early_signals.value == []
    assert "withheld: no new steps in old.h5 since" in caplog.text
    # Once no more steps come, the old run counts as one that ended before the watch began.
    assert report.stop_reason == "converged"
    assert simulation.list_signals() == ["stop", "command"]


@pytest.mark.parametrize(
    ("reset_time", "was_written"), [(2.5, False), (4.5, True)], ids=["confirming", "settling"]
)
def test_reset_cancels_signal(simulation, reset_time, was_written):
    simulation.write_chain("a.h5", 20)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    stop_file_exists = simulation.observe_value(reset_time, Path("stop").exists)
    simulation.write_chain("a.h5", 30, at_time=reset_time)
    report = simulation.run_watch("a.h5", timeout=30, **WATCH_OPTIONS)
    assert stop_file_exists.value == was_written
    assert report.steps == 30
    assert report.stop_reason == "timeout"
    assert simulation.list_signals() == []
    assert simulation.list_events() == ["reset"]


def test_converged_replacement_gets_its_own_confirmation(simulation):
    simulation.write_chain("a.h5", 20)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    simulation.write_chain("a.h5", CONVERGED_STEP_COUNT + 50, at_time=2.6)
    early_signals = simulation.observe_value(4.5, simulation.list_signals)
    simulation.run_watch("a.h5", **WATCH_OPTIONS)
    assert early_signals.value == []
    assert read_json("stop")["steps"] == CONVERGED_STEP_COUNT + 50


def test_verdict_is_verified_on_steps_that_arrive_during_confirmation(simulation, monkeypatch):
    # Without a CPU budget, no optional report can find these steps first.
    monkeypatch.setattr("chainwatch.common.token_bucket.TokenBucket.has_tokens", False)
    simulation.write_chain("a.h5", 20)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    simulation.append_steps("a.h5", draw_steps(20, offset=50), at_time=2.999)
    early_signals = simulation.observe_value(4, simulation.list_signals)
    report = simulation.run_watch("a.h5", timeout=30, **WATCH_OPTIONS)
    assert not report.converged
    assert early_signals.value == []
    assert simulation.list_signals() == []


def test_timeout_during_confirmation_withholds_signal(simulation, caplog):
    simulation.write_chain("a.h5", 20)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    report = simulation.run_watch("a.h5", timeout=2.5, **WATCH_OPTIONS)
    assert report.stop_reason == "timeout"
    assert report.converged
    assert simulation.clock.now < 3.6
    assert simulation.list_signals() == []
    assert "withheld" in caplog.text


@pytest.mark.parametrize("is_reset_first", [True, False], ids=["reset and truncated", "truncated"])
def test_timeout_applies_while_corrupt_file_blocks_confirmation(simulation, caplog, is_reset_first):
    simulation.write_chain("a.h5", 20)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    if is_reset_first:
        simulation.schedule_action(2, lambda: emcee.backends.HDFBackend("a.h5").reset(16, 2))
    simulation.schedule_action(2.7, lambda: os.truncate("a.h5", 600))
    report = simulation.run_watch("a.h5", timeout=5, **WATCH_OPTIONS)
    assert report.stop_reason == "timeout"
    assert not report.converged
    assert simulation.clock.now < 6.1
    assert simulation.list_signals() == []
    assert "withheld" in caplog.text


def test_burn_in_that_is_reset_gets_no_signal_but_next_run_does(simulation):
    simulation.write_chain("a.h5", 20)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    simulation.write_chain("a.h5", 30, at_time=2)
    early_signals = simulation.observe_value(19, simulation.list_signals)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT, at_time=20)
    assert simulation.run_watch("a.h5", **WATCH_OPTIONS).converged
    assert early_signals.value == []
    (variables,) = simulation.command_variables
    assert variables["CHAINWATCH_STEPS"] == str(30 + CONVERGED_STEP_COUNT)
    assert read_json("stop")["files"] == [os.path.abspath("a.h5")]


def test_timeout_without_growth_creates_no_file(simulation):
    simulation.write_chain("a.h5", CONVERGED_STEP_COUNT)
    report = simulation.run_watch("a.h5", timeout=3, **SIGNAL_OPTIONS)
    assert report.stop_reason == "timeout"
    assert report.converged
    assert os.listdir() == ["a.h5"]
    assert simulation.list_signals() == []


def test_restarted_watcher_keeps_valid_stop_file(simulation):
    simulation.write_chain("a.h5", 20)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    simulation.run_watch("a.h5", **WATCH_OPTIONS)
    stop_record = read_json("stop")
    simulation.command_variables.clear()
    # The sampler took a few more steps before it stopped. They are no reason to signal again.
    simulation.append_steps("a.h5", 5)
    report = simulation.run_watch("a.h5", stall=10, **WATCH_OPTIONS)
    assert report.converged
    assert simulation.list_signals() == ["stop"]
    assert read_json("stop") == stop_record


@pytest.mark.parametrize(
    "change", ["other chain", "stricter criteria", "later reset", "no chain ids"]
)
def test_restarted_watcher_removes_invalid_stop_file(simulation, change):
    simulation.write_chain("a.h5", 20)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    simulation.run_watch("a.h5", stop_file="stop")
    if change == "other chain":
        simulation.write_chain("a.h5", CONVERGED_STEP_COUNT)
    elif change == "later reset":
        simulation.write_chain("a.h5", 20, at_time=simulation.clock.now + 3)
    elif change == "no chain ids":
        shutil.copy(ROOT / "tests/data/stop-version-1.json", "stop")
    criteria = {"ess": 1e6} if change == "stricter criteria" else None
    simulation.run_watch("a.h5", stop_file="stop", timeout=10, criteria=criteria)
    assert simulation.list_signals() == []


def test_growth_since_unfinished_status_counts(simulation):
    simulation.write_chain("a.h5", 20)
    abandon_watch(simulation, "a.h5", **WATCH_OPTIONS)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT)
    assert simulation.run_watch("a.h5", **WATCH_OPTIONS).stop_reason == "converged"
    assert simulation.list_signals() == ["stop", "command"]


def test_growth_since_status_without_initial_steps_counts(simulation):
    simulation.write_chain("a.h5", CONVERGED_STEP_COUNT)
    record = (ROOT / "tests/data/stop-version-1.json").read_text()
    record = record.replace('"steps": 3000', '"steps": 20')
    Path("status.json").write_text(
        record.replace('"stop_reason": "converged"', '"stop_reason": null')
    )
    assert simulation.run_watch("a.h5", **WATCH_OPTIONS).stop_reason == "converged"


@pytest.mark.parametrize("earlier_file", ["a.h5", "other.h5"])
def test_unfinished_status_without_growth_does_not_count(simulation, earlier_file):
    simulation.write_chain("a.h5", CONVERGED_STEP_COUNT)
    simulation.write_chain("other.h5", 20)
    abandon_watch(simulation, earlier_file, **WATCH_OPTIONS)
    assert simulation.run_watch("a.h5", timeout=20, **WATCH_OPTIONS).converged
    assert simulation.list_signals() == []


def test_signalled_verdict_persists_on_trailing_steps(simulation):
    steps = draw_steps(CONVERGED_STEP_COUNT)
    options = {"criteria": {"ess": chainwatch.check(steps[0]).ess.min() - 50}}
    simulation.write_chain("a.h5", steps, at_time=1)
    # Steps in which no walker moves raise tau, which takes the ESS just under its target.
    simulation.append_steps(
        "a.h5", [values[-1:].repeat(6, axis=0) for values in steps], at_time=4.5
    )
    report = simulation.run_watch("a.h5", timeout=60, **options, **WATCH_OPTIONS)
    assert chainwatch.check("a.h5", **options).waiting_for == ("ess",)
    assert report.stop_reason == "converged"
    assert report.steps == CONVERGED_STEP_COUNT


def test_blocking_problem_on_trailing_steps_withdraws_stop_file(simulation):
    simulation.write_chain("a.h5", 20)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    stop_file_exists = simulation.observe_value(4.4, Path("stop").exists)
    simulation.append_steps("a.h5", draw_steps(10, offset=50), at_time=4.5)
    report = simulation.run_watch("a.h5", timeout=60, **WATCH_OPTIONS)
    assert stop_file_exists.value
    assert report.blocked
    assert simulation.list_signals() == []


def test_giving_up_writes_stop_file_but_runs_no_command(simulation):
    simulation.write_chain("a.h5", draw_bimodal_steps(2500), at_time=1)
    report = simulation.run_watch("a.h5", give_up=True, **WATCH_OPTIONS)
    assert report.stop_reason == "gave_up"
    assert simulation.list_signals() == ["stop"]
    assert simulation.list_events() == ["problem", "gave_up"]
    assert not read_json("stop")["converged"]
    assert read_json("status.json")["state"] == "gave_up"


def test_path_placeholder_gives_each_run_a_stop_file(simulation):
    for path in ("a.h5", "b.h5"):
        simulation.write_chain(path, CONVERGED_STEP_COUNT, at_time=1)
    simulation.run_watch(["a.h5", "b.h5"], stop_file="{path}.stop")
    assert read_json("a.h5.stop")["chains"] == read_json("b.h5.stop")["chains"]
    assert len(read_json("a.h5.stop")["chains"]) == 2
