"""Many separate fits in one watch."""

import os
import shutil
from pathlib import Path

import h5py
import pytest

from chainwatch.sources.file_signature import FileSignature
from chainwatch.watcher.memory_budget import MemoryBudget
from support.reports import UNREACHABLE_CRITERIA
from support.simulation import CONVERGED_STEP_COUNT, SIGNAL_OPTIONS, draw_bimodal_steps, read_json
from support.synthetic import generate_ar1_chain

SET_OPTIONS = SIGNAL_OPTIONS | {"each": True}


@pytest.fixture(autouse=True)
def _create_fit_directory():
    os.mkdir("fits")


def test_reset_of_converged_fit_prevents_set_signals(simulation):
    simulation.write_chain("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    simulation.write_chain("b.h5", 20)
    early_states = simulation.observe_value(20, simulation.get_states)
    simulation.write_chain("a.h5", 30, at_time=21)
    simulation.append_steps("b.h5", CONVERGED_STEP_COUNT, at_time=30)
    statuses = simulation.run_watch(["a.h5", "b.h5"], timeout=100, **SET_OPTIONS)
    assert early_states.value == {"a.h5": "converged", "b.h5": "running"}
    assert statuses["a.h5"].state == "running"
    assert statuses["b.h5"].state == "converged"
    assert simulation.list_signals() == []
    assert simulation.list_events("a.h5") == ["converged", "reset"]


def test_all_fits_are_verified_before_end(simulation):
    """By then the timer of a fit that converged long ago has backed off to ten seconds."""
    simulation.write_chain("a.h5", CONVERGED_STEP_COUNT)
    simulation.write_chain("b.h5", 20)
    simulation.write_chain("a.h5", 30, at_time=1000)
    simulation.schedule_action(1000.1, lambda: setattr(simulation, "has_events", True))
    simulation.append_steps("b.h5", CONVERGED_STEP_COUNT, at_time=1000.2)
    statuses = simulation.run_watch(["a.h5", "b.h5"], each=True, timeout=1100)
    assert statuses["a.h5"].report.steps == 30
    assert statuses["a.h5"].report.stop_reason == "timeout"


def test_growth_in_one_fit_does_not_count_for_another(simulation, caplog):
    simulation.write_chain("old.h5", CONVERGED_STEP_COUNT)
    simulation.write_chain("new.h5", CONVERGED_STEP_COUNT, at_time=1)
    statuses = simulation.run_watch(["old.h5", "new.h5"], stall=60, **SET_OPTIONS)
    assert [status.state for status in statuses.values()] == ["converged"] * 2
    assert simulation.list_signals() == []
    assert "old.h5: the signal is withheld" in caplog.text


def test_set_signals_follow_last_fit(simulation):
    simulation.write_chain("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    simulation.write_chain("b.h5", CONVERGED_STEP_COUNT, at_time=50)
    early_signals = simulation.observe_value(50, simulation.list_signals)
    simulation.run_watch(["a.h5", "b.h5"], **SET_OPTIONS)
    assert early_signals.value == []
    assert simulation.list_signals() == ["stop", "command"]
    assert len(read_json("stop")["chains"]) == 2


def test_reset_just_after_set_stop_file_withdraws_it(simulation):
    simulation.has_events = True
    simulation.write_chain("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    early_signals = simulation.observe_value(4, simulation.list_signals)
    simulation.write_chain("a.h5", 30, at_time=4.5)
    simulation.run_watch(["a.h5"], timeout=20, **SET_OPTIONS)
    assert early_signals.value == ["stop"]
    assert simulation.list_signals() == []


def test_stalled_fit_resumes_when_it_gains_steps(simulation):
    simulation.write_chain("late.h5", 20)
    simulation.write_chain("steady.h5", 20)
    for event_time in range(5, 100, 5):
        simulation.append_steps("steady.h5", 1, at_time=event_time)
    early_states = simulation.observe_value(50, simulation.get_states)
    simulation.append_steps("late.h5", 10, at_time=60)
    simulation.append_steps("late.h5", CONVERGED_STEP_COUNT, at_time=70)
    statuses = simulation.run_watch(["late.h5", "steady.h5"], each=True, stall=20)
    assert early_states.value == {"late.h5": "stalled", "steady.h5": "running"}
    assert simulation.list_events("late.h5") == ["stalled", "resumed", "converged"]
    assert statuses["steady.h5"].report.stop_reason == "stalled"


def test_queued_job_waits_while_others_progress(simulation):
    """The queued job starts after the stall limit, but soon after the other job's last step."""
    simulation.write_chain("first.h5", 20)
    simulation.append_steps("first.h5", 1, at_time=40)
    simulation.append_steps("first.h5", CONVERGED_STEP_COUNT, at_time=80)
    simulation.write_chain("queued.h5", CONVERGED_STEP_COUNT, at_time=130)
    statuses = simulation.run_watch(["first.h5", "queued.h5"], each=True, stall=60)
    assert [status.state for status in statuses.values()] == ["converged"] * 2
    assert simulation.list_events("queued.h5") == ["converged"]


def test_per_fit_stop_file_is_written_and_withdrawn(simulation):
    def list_stop_files():
        return sorted(path.name for path in Path("fits").glob("*.stop"))

    simulation.write_chain("fits/a.h5", CONVERGED_STEP_COUNT, at_time=1)
    simulation.write_chain("fits/b.h5", 20)
    files_before_reset = simulation.observe_value(10, list_stop_files)
    files_after_reset = simulation.observe_value(30, list_stop_files)
    simulation.write_chain("fits/a.h5", 20, at_time=20)
    for path in ("fits/a.h5", "fits/b.h5"):
        simulation.append_steps(path, CONVERGED_STEP_COUNT, at_time=40)
    simulation.run_watch("fits", each=True, count=2, stop_file="{path}.stop")
    assert files_before_reset.value == ["a.h5.stop"]
    assert files_after_reset.value == []
    assert read_json("fits/b.h5.stop")["files"] == [os.path.abspath("fits/b.h5")]


def test_foreign_file_at_stop_path_is_kept_and_stops_no_other_fit(simulation, caplog):
    Path("fits/a.h5.stop").write_text("notes")
    for path in ("fits/a.h5", "fits/b.h5"):
        simulation.write_chain(path, CONVERGED_STEP_COUNT, at_time=1)
    simulation.run_watch("fits", each=True, count=2, stop_file="{path}.stop")
    assert Path("fits/a.h5.stop").read_text() == "notes"
    assert Path("fits/b.h5.stop").exists()
    assert caplog.text.count("did not write") == 1


@pytest.mark.parametrize("files", ["later/", "later", "later/*.h5", "l*/"])
def test_open_set_ends_at_count(simulation, files):
    simulation.schedule_action(5, lambda: os.mkdir("later"))
    for index in range(3):
        simulation.write_chain(f"later/{index}.h5", CONVERGED_STEP_COUNT, at_time=10 + 100 * index)
    statuses = simulation.run_watch(files, count=3, status="all.json", **SET_OPTIONS)
    assert list(statuses) == ["later/0.h5", "later/1.h5", "later/2.h5"]
    assert read_json("all.json")["converged"]
    assert simulation.list_signals() == ["stop", "command"]


@pytest.mark.parametrize(("count", "close_reason"), [(None, "timeout"), (2, "stalled")])
def test_incomplete_set_is_never_converged(simulation, count, close_reason):
    simulation.write_chain("fits/a.h5", CONVERGED_STEP_COUNT, at_time=1)
    simulation.run_watch(
        "fits", count=count, stall=30, timeout=100, status="all.json", **SET_OPTIONS
    )
    record = read_json("all.json")
    assert not record["converged"]
    assert record["fits"][0]["converged"]
    assert simulation.list_signals() == []
    assert simulation.loop.close_reason == close_reason


def test_renamed_file_leaves_open_set(simulation):
    simulation.write_chain("fits/draft.h5", CONVERGED_STEP_COUNT, at_time=1)
    simulation.schedule_action(10, lambda: os.rename("fits/draft.h5", "fits/a.h5"))
    simulation.write_chain("fits/b.h5", CONVERGED_STEP_COUNT, at_time=20)
    simulation.run_watch("fits", each=True, count=2, stop_file="{path}.stop")
    assert sorted(os.listdir("fits")) == ["a.h5", "a.h5.stop", "b.h5", "b.h5.stop"]


def test_groups_that_appear_join_as_separate_fits(simulation):
    for index, name in enumerate(["x", "y", "z"]):
        simulation.write_chain("all.h5", 20, at_time=1 + 30 * index, name=name)
        simulation.append_steps("all.h5", CONVERGED_STEP_COUNT, at_time=10 + 30 * index, name=name)
    statuses = simulation.run_watch("all.h5", each=True, count=3, stop_file="{path}.stop")
    assert {name: status.state for name, status in statuses.items()} == {
        f"all.h5 (group {name})": "converged" for name in "xyz"
    }
    assert len(read_json("all.h5.stop")["chains"]) == 3


def test_unusable_file_stops_no_other_fit_and_recovers_when_replaced(simulation, caplog):
    Path("fits/text.h5").write_text("no chain")
    simulation.write_chain("fits/options.h5", CONVERGED_STEP_COUNT)
    with h5py.File("fits/options.h5", "a") as file:
        file["mcmc"].attrs["chainwatch_choices"] = '{"params": 7}'
    simulation.write_chain("good.h5", CONVERGED_STEP_COUNT)
    simulation.schedule_action(20, lambda: shutil.copy("good.h5", "fits/text.h5"))
    simulation.write_chain("fits/late.h5", CONVERGED_STEP_COUNT, at_time=60)
    simulation.run_watch("fits", each=True, count=3)
    assert simulation.list_events("fits/text.h5") == ["error", "converged"]
    assert simulation.get_states()["fits/options.h5"] == "error"
    assert "fits/text.h5: error: not an HDF5 file" in caplog.text


def test_restarted_watcher_inherits_growth_and_repeats_no_event(simulation):
    options = {"count": 2, "status": "all.json", **SET_OPTIONS}
    simulation.write_chain("fits/a.h5", CONVERGED_STEP_COUNT, at_time=1)
    simulation.write_chain("fits/b.h5", 20)
    simulation.run_watch("fits", timeout=20, **options)
    simulation.append_steps("fits/b.h5", CONVERGED_STEP_COUNT)
    simulation.run_watch("fits", **options)
    assert simulation.list_signals() == ["stop", "command"]
    assert simulation.list_events("fits/a.h5") == []
    assert simulation.list_events("fits/b.h5") == ["converged"]


def test_log_names_problems_and_counts_states(simulation, caplog):
    simulation.write_chain("bimodal.h5", draw_bimodal_steps(1000))
    simulation.run_watch(["bimodal.h5", "queued.h5"], each=True, timeout=3)
    assert "bimodal.h5: problem: separate-modes: " in caplog.text
    assert caplog.text.count("2 fits: 1 waiting, 1 blocked") == 1


def test_stop_file_is_renewed_for_requeued_job(simulation):
    simulation.write_chain("a.h5", CONVERGED_STEP_COUNT, at_time=1)
    simulation.append_steps("a.h5", 30, at_time=100)
    first_record = simulation.observe_value(99, lambda: read_json("a.h5.stop"))
    renewed_record = simulation.observe_value(120, lambda: read_json("a.h5.stop"))
    simulation.run_watch(["a.h5", "queued.h5"], each=True, stop_file="{path}.stop", timeout=130)
    assert first_record.value["steps"] == CONVERGED_STEP_COUNT
    assert renewed_record.value["steps"] == CONVERGED_STEP_COUNT + 30
    assert simulation.list_events("a.h5") == ["converged"]


def test_deleted_file_is_reset_in_open_set(simulation):
    simulation.has_events = True
    simulation.write_chain("fits/a.h5", CONVERGED_STEP_COUNT)
    simulation.schedule_action(50, lambda: os.remove("fits/a.h5"))
    assert simulation.run_watch("fits", each=True, timeout=100) == {}
    assert simulation.list_events("fits/a.h5") == ["converged", "reset"]


def test_last_steps_are_evaluated_at_timeout_without_statistics(simulation):
    paths = ["a.h5", "b.h5", "c.h5"]
    for path in paths:
        simulation.write_chain(path, 300)
        simulation.append_steps(path, 3, at_time=19.99)
    options = {"each": True, "timeout": 20, "criteria": UNREACHABLE_CRITERIA}
    statuses = simulation.run_watch(paths, memory_budget=MemoryBudget(1), **options)
    assert [status.report.steps for status in statuses.values()] == [303] * 3


def test_every_converged_fit_is_verified_at_timeout(simulation, monkeypatch):
    """Polls take time here, so one iteration of the loop does not reach all fits."""
    read_signature = FileSignature.from_path

    def read_signature_slowly(path):
        if simulation.clock.now >= 1000:
            simulation.clock.now += 0.1
        return read_signature(path)

    paths = [f"{index}.h5" for index in range(4)]
    for path in paths:
        simulation.write_chain(f"fits/{path}", CONVERGED_STEP_COUNT)
    simulation.write_chain("fits/3.h5", 30, at_time=999.99)
    monkeypatch.setattr(FileSignature, "from_path", read_signature_slowly)
    statuses = simulation.run_watch("fits", each=True, timeout=1000)
    assert [status.report.converged for status in statuses.values()] == [True, True, True, False]


@pytest.fixture
def mixing_fit_options(simulation):
    """Schedule a bimodal fit that gives up, and converges at time 50. Returns the options."""
    simulation.write_chain("a.h5", draw_bimodal_steps(2500), at_time=1)
    simulation.append_steps("a.h5", generate_ar1_chain((6000, 32, 2), tau=1, seed=1), at_time=50)
    return {"each": True, "give_up": True, "stop_file": "{path}.stop", "status": "all.json"}


def test_fit_that_converges_after_giving_up_gets_converged_event(simulation, mixing_fit_options):
    early_record = simulation.observe_value(49, lambda: read_json("a.h5.stop"))
    simulation.run_watch(["a.h5", "queued.h5"], timeout=80, **mixing_fit_options)
    assert early_record.value["stop_reason"] == "gave_up"
    assert read_json("a.h5.stop")["stop_reason"] == "converged"
    assert simulation.list_events("a.h5") == ["problem", "gave_up", "converged"]


def test_convergence_after_giving_up_is_confirmed_before_its_event(simulation, mixing_fit_options):
    simulation.has_events = True
    simulation.write_chain("a.h5", 20, at_time=51)
    simulation.run_watch(["a.h5", "queued.h5"], timeout=80, **mixing_fit_options)
    assert simulation.list_events("a.h5") == ["problem", "gave_up", "reset"]


def test_restarted_watcher_reports_convergence_of_fit_that_had_given_up(
    simulation, mixing_fit_options
):
    simulation.run_watch(["a.h5", "queued.h5"], timeout=30, **mixing_fit_options)
    assert simulation.list_events("a.h5") == ["problem", "gave_up"]
    simulation.clock.sleep(30)
    simulation.run_watch(["a.h5", "queued.h5"], timeout=30, **mixing_fit_options)
    assert simulation.list_events("a.h5") == ["converged"]
