"""The file writer, while another process holds HDF5's lock on the file."""

import signal
import subprocess

import pytest

import chainwatch
from chainwatch.callback.storage import file_lock
from support.emcee_runs import (
    CHAIN_PATH,
    ManualClock,
    assert_matches_plain_emcee,
    create_file_sampler,
    create_model_with_actions,
    read_stored_step_count,
    run_until_step,
    start_sample_loop,
)
from support.processes import PYTHON

WAIT_MESSAGE = "waiting until it is closed"
_HOLDER_SOURCE = "import h5py, sys; file = h5py.File(*sys.argv[1:]); print(flush=True); input()"


class FileHolder:
    """A process that keeps the chain's file open until it is released."""

    def __init__(self, start_process):
        self._start_process = start_process
        self.process = None

    def open_file(self, mode="r"):
        command = (PYTHON, "-c", _HOLDER_SOURCE, CHAIN_PATH, mode)
        self.process = self._start_process(*command, stdin=subprocess.PIPE)
        self.process.stdout.readline()

    def release_file(self):
        self.process.communicate("\n")


@pytest.fixture
def holder(start_process):
    return FileHolder(start_process)


@pytest.mark.parametrize("mode", ["r", "a"])
def test_run_buffers_steps_for_20_seconds_and_then_waits(holder, caplog, monkeypatch, mode):
    def release_file(_):
        assert WAIT_MESSAGE in caplog.text
        wait_times.append(clock.seconds)
        holder.release_file()

    def record_log_length():
        log_lengths.append(len(caplog.records))

    def open_file():
        record_log_length()
        holder.open_file(mode)

    wait_times = []
    log_lengths = []
    clock = ManualClock(monkeypatch)
    monkeypatch.setattr(file_lock, "sleep", release_file)
    model = create_model_with_actions({5: open_file, 8: record_log_length})
    sampler = create_file_sampler(function=clock.create_model(call_seconds=0.25, model=model))
    run_until_step(sampler, 80, quiet=True)

    lock_time = 5 * 0.5
    assert wait_times == [pytest.approx(lock_time + 20, abs=2.5)]
    assert holder.process.returncode == 0
    assert log_lengths == [0, 1]
    assert f"another program has {CHAIN_PATH} open" in caplog.messages[0]
    assert_matches_plain_emcee(create_file_sampler(), 80)


def test_sample_waits_for_file_before_yielding_and_logs_once(holder, caplog, monkeypatch):
    def release_file_on_third_retry(seconds):
        retry_delays.append(seconds)
        if len(retry_delays) == 3:
            holder.release_file()

    retry_delays = []
    monkeypatch.setattr(file_lock, "sleep", release_file_on_third_retry)
    states = start_sample_loop(create_file_sampler())
    next(states)
    holder.open_file()
    next(states)
    assert read_stored_step_count() == 2
    assert len(retry_delays) == 3
    assert caplog.text.count(WAIT_MESSAGE) == 1


def test_keyboard_interrupt_ends_wait_for_file(holder, caplog, monkeypatch):
    sampler = create_file_sampler()
    run_until_step(sampler, 5)
    holder.open_file()
    monkeypatch.setattr(file_lock, "sleep", lambda _: signal.raise_signal(signal.SIGINT))
    monitor = chainwatch.Monitor()
    with pytest.raises(KeyboardInterrupt):
        next(chainwatch.sample(sampler, None, monitor=monitor))
    assert "could not be written" in caplog.text
    assert monitor.report().steps == read_stored_step_count() == 5
