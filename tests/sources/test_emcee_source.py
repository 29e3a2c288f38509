"""Which reads of an emcee file are trusted. Real writers are in the integration tests."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest

import chainwatch
from chainwatch.monitor.source_reader import SourceReader
from chainwatch.sources.emcee.source import WRITE_PROPAGATION_SECONDS
from support.chain_files import write_idle_emcee
from support.simulation import CONVERGED_STEP_COUNT, draw_steps
from support.synthetic import write_emcee


def test_check_discards_read_that_overlaps_write(monkeypatch):
    """The write begins after the signature is taken, and ends before the read does."""
    write_idle_emcee("a.h5", *draw_steps(300))
    read_rows = h5py.Dataset.__getitem__

    def read_torn_rows_once(dataset, index):
        monkeypatch.setattr(h5py.Dataset, "__getitem__", read_rows)
        os.utime("a.h5")
        return read_rows(dataset, index) + 1000

    monkeypatch.setattr(h5py.Dataset, "__getitem__", read_torn_rows_once)
    assert np.abs(chainwatch.check("a.h5").median).max() < 1


def test_check_waits_for_rows_that_are_in_flight(simulation):
    """On a network file system, the step count can arrive before the rows, which read as zeros."""
    chain, log_prob = draw_steps(300, offset=5)
    partial_chain = chain.copy()
    partial_chain[200:] = 0
    write_emcee("a.h5", partial_chain, log_prob)

    def complete_write():
        with h5py.File("a.h5", "a") as file:
            file["mcmc/chain"][200:] = chain[200:]
        simulation.touch_file("a.h5")

    simulation.schedule_action(3, complete_write)
    assert chainwatch.check("a.h5") == chainwatch.check(write_idle_emcee("b.h5", chain, log_prob))


def test_check_does_not_trust_new_compressed_chunk_at_once(simulation):
    """Until a chunk arrives, another chunk's bytes may lie at its address, with no zeros."""
    chain, log_prob = draw_steps(300)
    write_emcee("a.h5", chain + 50, log_prob, compression="gzip")
    simulation.write_chain("a.h5", (chain, log_prob), at_time=0.3, compression="gzip")
    assert np.abs(chainwatch.check("a.h5").median).max() < 1


def test_samples_accepts_real_zeros_after_propagation_time(simulation):
    chain, log_prob = draw_steps(300)
    chain = np.round(chain)
    draws = chainwatch.samples(write_emcee("a.h5", chain, log_prob), burn_in=0, thin=1)
    np.testing.assert_array_equal(draws, chain.reshape(-1, 2))
    assert simulation.clock.now >= WRITE_PROPAGATION_SECONDS


def test_samples_refuses_run_that_is_replaced_after_its_report(monkeypatch):
    compute_report = SourceReader.compute_report

    def replace_file_and_compute_report(reader):
        os.replace(write_emcee("b.h5", *draw_steps(CONVERGED_STEP_COUNT, offset=5)), "a.h5")
        return compute_report(reader)

    monkeypatch.setattr(SourceReader, "compute_report", replace_file_and_compute_report)
    with pytest.raises(ValueError, match="replaced while it was being read"):
        chainwatch.samples(write_emcee("a.h5", *draw_steps(CONVERGED_STEP_COUNT)))


def test_check_reads_file_of_writer_that_died_and_warns(caplog):
    write_emcee("a.h5", *draw_steps(300))
    with h5py.File("a.h5", "a"):
        content_while_open = Path("a.h5").read_bytes()
    Path("a.h5").write_bytes(content_while_open)
    assert chainwatch.check("a.h5").steps == 300
    assert "marked as open for writing" in caplog.text


def test_watch_reads_only_last_known_row_and_new_rows(simulation, monkeypatch):
    simulation.write_chain("a.h5", 30)
    reports = chainwatch.watch("a.h5", timeout=60)
    next(reports)
    simulation.append_steps("a.h5", CONVERGED_STEP_COUNT)
    start_rows = []
    read_rows = h5py.Dataset.__getitem__

    def record_read(dataset, index):
        rows = index[0] if isinstance(index, tuple) else index
        start_rows.append(rows.start)
        return read_rows(dataset, index)

    monkeypatch.setattr(h5py.Dataset, "__getitem__", record_read)
    assert list(reports)[-1].steps == 30 + CONVERGED_STEP_COUNT
    assert min(start_rows) == 29
