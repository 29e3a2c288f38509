"""Reading an emcee file beside its real writer."""

import fcntl
import threading
from pathlib import Path

import h5py
import pytest

import chainwatch
from support.processes import run_cli
from support.simulation import CONVERGED_STEP_COUNT, draw_steps
from support.synthetic import write_emcee
from support.trials import live_reads


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_reader_keeps_up_with_full_speed_writer(tmp_path, monkeypatch, compression):
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", "TRUE")
    result = live_reads.run_polling_trial(tmp_path, 300, compression, min_row_count=800)
    assert result.max_lag < 600


@pytest.mark.parametrize(
    ("is_batched", "min_row_count"), [(False, 280), (True, 600)], ids=["emcee", "batched"]
)
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_reader_gets_correct_rows_when_pages_arrive_out_of_order(
    tmp_path, compression, is_batched, min_row_count
):
    """The trial verifies each row. They must span a chunk boundary of each dataset."""
    result = live_reads.run_shuffled_pages_trial(
        tmp_path, 300, compression, is_batched, min_row_count
    )
    with h5py.File(write_emcee("layout.h5", *live_reads.generate_known_rows(0, 1))) as file:
        assert result.row_count > file["mcmc/chain"].chunks[0]
        assert result.row_count > file["mcmc/log_prob"].chunks[0]


def test_reader_gets_correct_rows_beside_writer_in_thread():
    writer = threading.Thread(target=live_reads.write_known_rows, args=("a.h5", "gzip", 300))

    def wait_for_writer(*_):
        writer.join(0.02)  # continuous polls would keep the interpreter lock from the writer
        return not writer.is_alive()

    writer.start()
    live_reads.poll_known_rows("a.h5", wait_for_writer)
    assert chainwatch.check("a.h5").steps == 300


def test_check_neither_locks_nor_modifies_file(monkeypatch):
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", "TRUE")
    path = write_emcee(Path("a.h5"), *draw_steps(CONVERGED_STEP_COUNT))
    content = path.read_bytes()
    modified_time = path.stat().st_mtime_ns
    with path.open() as locked_file:
        fcntl.flock(locked_file, fcntl.LOCK_EX)
        assert run_cli("check", path).returncode == 0
    assert path.read_bytes() == content
    assert path.stat().st_mtime_ns == modified_time
