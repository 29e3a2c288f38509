"""What the loop reads, holds and polls, counted rather than timed."""

from collections import Counter

import h5py
import pytest

import chainwatch
from chainwatch.sources.file_signature import FileSignature
from chainwatch.watcher.memory_budget import MemoryBudget
from support.reports import UNREACHABLE_CRITERIA
from support.simulation import CONVERGED_STEP_COUNT, Simulation, draw_steps
from support.synthetic import generate_ar1_chain


@pytest.fixture
def simulation(monkeypatch):
    return Simulation(monkeypatch)


@pytest.fixture
def chain_reads(monkeypatch):
    """The slices of rows that are read from any dataset ``chain``."""
    reads = []
    read_rows = h5py.Dataset.__getitem__

    def record_read(dataset, index):
        if dataset.name.endswith("/chain"):
            reads.append(index[0])
        return read_rows(dataset, index)

    monkeypatch.setattr(h5py.Dataset, "__getitem__", record_read)
    return reads


@pytest.mark.parametrize(
    ("has_events", "max_delay"), [(True, 0.01), (False, 11)], ids=["event", "timer"]
)
def test_write_is_detected_within_delay(simulation, has_events, max_delay):
    simulation.write_chain("a.h5", 20)
    simulation.has_events = has_events
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT, at_time=1000.3)
    assert simulation.run_watch("a.h5").converged
    assert 0 < simulation.clock.now - 1000.3 < max_delay


def test_continuous_events_do_not_cause_continuous_polls(simulation, chain_reads):
    simulation.write_chain("a.h5", 2000)
    simulation.has_events = True
    for index in range(500):
        simulation.append_steps("a.h5", 1, at_time=1 + index / 50)
    report = simulation.run_watch("a.h5", criteria=UNREACHABLE_CRITERIA, timeout=12)
    assert report.steps == 2500
    assert len(chain_reads) < 60


def test_large_file_keeps_statistics_while_small_ones_are_rebuilt(simulation, chain_reads):
    simulation.write_chain("large.h5", 5000)
    small_paths = [f"{index}.h5" for index in range(6)]
    for path in small_paths:
        simulation.write_chain(path, 150)
        simulation.append_steps(path, 150, at_time=20)
    simulation.schedule_action(9, chain_reads.clear)
    simulation.append_steps("large.h5", 100, at_time=10)
    large_reads = simulation.observe_value(19, chain_reads.copy)
    options = {"each": True, "timeout": 30, "criteria": UNREACHABLE_CRITERIA}
    statuses = simulation.run_watch(
        ["large.h5", *small_paths], memory_budget=MemoryBudget(1), **options
    )
    assert min(rows.start for rows in large_reads.value) == 4999
    readers = [fit.tracker.reader for fit in simulation.loop.fit_set.fits.values()]
    assert [reader.memory_byte_count > 0 for reader in readers] == [True] + [False] * 6
    for path, status in statuses.items():
        assert status.report.rhat == pytest.approx(chainwatch.check(path).rhat, rel=1e-9)
        assert simulation.list_events(path) == []


def test_reset_is_detected_without_statistics(simulation):
    simulation.write_chain("large.h5", 5000)
    simulation.write_chain("a.h5", CONVERGED_STEP_COUNT)
    simulation.write_chain("a.h5", draw_steps(CONVERGED_STEP_COUNT, seed=99, offset=7), at_time=10)
    options = {
        "each": True,
        "timeout": 30,
        "criteria": UNREACHABLE_CRITERIA,
        "memory_budget": MemoryBudget(1),
    }
    statuses = simulation.run_watch(["large.h5", "a.h5"], **options)
    assert simulation.list_events("a.h5") == ["reset"]
    assert statuses["a.h5"].report.median == pytest.approx([7, 7], abs=0.1)


def test_large_files_are_read_few_at_a_time_and_delay_no_small_one(simulation, monkeypatch):
    monkeypatch.setattr("chainwatch.monitor.source_reader.MAX_POLL_BYTES", 100_000)
    monkeypatch.setattr("chainwatch.sources.emcee.reader.BATCH_BYTES", 100_000)
    paths = ["large0.h5", "small.h5", *(f"large{index}.h5" for index in range(1, 9))]
    for path in paths:
        simulation.write_chain(path, 150 if path == "small.h5" else 3000)
    resident_counts = []
    names = []
    for update in simulation.start_watch(paths, each=True, memory_budget=MemoryBudget(1)):
        names.append(update.status.name)
        fits = simulation.loop.fit_set.fits.values()
        resident_counts.append(sum(fit.tracker.reader.memory_byte_count > 0 for fit in fits))
    assert names[0] == "small.h5"
    assert set(names) == set(paths)
    assert max(resident_counts) <= 5


def test_idle_fits_are_polled_sparsely_without_being_opened(simulation, monkeypatch, chain_reads):
    paths = [f"{index}.h5" for index in range(20)]
    for path in paths:
        simulation.write_chain(path, 20)
    poll_counts = Counter()
    read_signature = FileSignature.from_path

    def count_poll(path):
        poll_counts[path] += 1
        return read_signature(path)

    monkeypatch.setattr(FileSignature, "from_path", count_poll)
    simulation.schedule_action(200, poll_counts.clear)
    simulation.schedule_action(200, chain_reads.clear)
    max_poll_count = simulation.observe_value(300, lambda: max(poll_counts.values()))
    late_reads = simulation.observe_value(300, chain_reads.copy)
    simulation.run_watch(paths, each=True, timeout=301, stop_file="{path}.stop")
    assert max_poll_count.value == pytest.approx(10, abs=1)
    assert late_reads.value == []


def test_growing_fit_is_signalled_near_callback_step_despite_sparse_timer(simulation, monkeypatch):
    # The timer of 1,200 growing fits fires once a minute, in which this run takes 600 steps.
    monkeypatch.setattr("chainwatch.watcher.poll_schedule._GROWING_SECONDS_PER_FIT", 60)
    chain, log_prob = generate_ar1_chain((3000, 16, 2), tau=20, seed=3)
    monitor = chainwatch.Monitor()
    callback_step = next(step for step, coords in enumerate(chain, 1) if monitor(coords))
    simulation.write_chain("a.h5", (chain[:10], log_prob[:10]))
    for step in range(10, 3000, 10):
        rows = slice(step, step + 10)
        simulation.append_steps("a.h5", (chain[rows], log_prob[rows]), at_time=step / 10)
    assert simulation.run_watch("a.h5").steps == pytest.approx(callback_step, rel=0.1)
