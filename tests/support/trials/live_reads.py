"""Poll an HDF5 file while another process writes it, and verify every row that is read."""

import os
import time
from pathlib import Path
from typing import NamedTuple

import emcee
import numpy as np

import chainwatch
from chainwatch.common.errors import NotStartedError
from chainwatch.sources.run_locator import RunLocator
from support.trials.batched_writer import create_batched_writer
from support.trials.child_process import start_child_process

WALKER_COUNT = 16
PARAMETER_COUNT = 3
MAX_STEPS = 10**6  # more than any trial writes
POLL_INTERVAL_SECONDS = 0.0005
STARTUP_POLL_INTERVAL_SECONDS = 0.01
# 2^64 over the golden ratio, which maps consecutive integers to well-spread bit patterns.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
BATCH_SIZE_MODULUS = 97  # a prime, so that batches end at varied offsets within HDF5's chunks
PAGE_BYTES = 4096
PAGE_DELAY_PROBABILITY = 0.4
MEAN_PAGE_DELAY_SECONDS = 0.002

_RANDOM_STATE = np.random.RandomState(0).get_state()
_ALL_ACCEPTED = np.ones(WALKER_COUNT)


class PollingResult(NamedTuple):
    poll_count: int
    row_count: int  # read and verified
    max_lag: int  # the most rows that were in the file but unread after a poll


def generate_known_rows(start_step, step_count):
    """Return a chain and log_prob that depend on the step alone, and are hard to compress."""
    row_size = WALKER_COUNT * PARAMETER_COUNT
    start_index = start_step * row_size + 1
    indices = np.arange(start_index, start_index + step_count * row_size, dtype=np.uint64)
    mantissas = (indices * HASH_MULTIPLIER) >> np.uint64(64 - 53)
    chain = (mantissas / 2.0**53).reshape(step_count, WALKER_COUNT, PARAMETER_COUNT)
    return chain, -chain.sum(axis=2)


def _generate_known_states(start_step, step_count):
    rows = zip(*generate_known_rows(start_step, step_count), strict=True)
    return [emcee.State(coords, log_prob, None, _RANDOM_STATE) for coords, log_prob in rows]


def _create_backend(path, compression):
    backend = emcee.backends.HDFBackend(path, compression=compression)
    backend.reset(WALKER_COUNT, PARAMETER_COUNT)
    return backend


def _iterate_emcee_writes(path, compression, step_count=MAX_STEPS):
    """Call emcee's backend as a sampler does, but with no model. Yield after each write."""
    backend = _create_backend(path, compression)
    backend.grow(step_count, None)
    for step in range(step_count):
        (state,) = _generate_known_states(step, 1)
        backend.save_step(state, _ALL_ACCEPTED)
        yield


def _iterate_batched_writes(path, compression):
    """Write batches of varying size with chainwatch's writer. Yield after each write."""
    write_states = create_batched_writer(_create_backend(path, compression), MAX_STEPS)
    step = 0
    while True:
        batch_size = 1 + step % BATCH_SIZE_MODULUS
        write_states(_generate_known_states(step, batch_size), _ALL_ACCEPTED)
        step += batch_size
        yield


def write_known_rows(path, compression, step_count=MAX_STEPS):
    for _ in _iterate_emcee_writes(path, compression, step_count):
        pass


def _write_with_shuffled_pages(path, compression, is_batched):
    """Imitate a network file system: each write's pages reach ``path`` in random order."""
    local_path = Path(f"{path}.local")
    iterate_writes = _iterate_batched_writes if is_batched else _iterate_emcee_writes
    rng = np.random.default_rng()
    visible_bytes = b""
    with open(path, "wb", buffering=0) as file:
        for _ in iterate_writes(local_path, compression):
            local_bytes = local_path.read_bytes()
            pages = [
                slice(offset, offset + PAGE_BYTES)
                for offset in range(0, len(local_bytes), PAGE_BYTES)
            ]
            changed_pages = [page for page in pages if local_bytes[page] != visible_bytes[page]]
            if visible_bytes:
                rng.shuffle(changed_pages)
            for page in changed_pages:
                os.pwrite(file.fileno(), local_bytes[page], page.start)
                is_delayed = rng.random() < PAGE_DELAY_PROBABILITY
                time.sleep(rng.exponential(MEAN_PAGE_DELAY_SECONDS) if is_delayed else 0)
            visible_bytes = local_bytes


def _verify_batch(batch, expected_step):
    assert batch.start_step == expected_step, (
        f"a batch starts at step {batch.start_step}, not {expected_step}"
    )
    chain, log_prob = generate_known_rows(expected_step, len(batch.chain))
    assert np.array_equal(batch.chain, chain), f"wrong chain in the batch at step {expected_step}"
    assert np.array_equal(batch.log_prob, log_prob), (
        f"wrong log_prob in the batch at step {expected_step}"
    )


def poll_known_rows(path, should_stop):
    """Poll ``path`` until ``should_stop(poll_count, row_count)``, and verify every row."""
    (run_input,) = RunLocator(path).locate_runs()
    poll_count = 0
    row_count = 0
    max_lag = 0
    while not should_stop(poll_count, row_count):
        try:
            for batch in run_input.poll_batches():
                _verify_batch(batch, row_count)
                row_count += len(batch.chain)
        except FileNotFoundError, NotStartedError:
            time.sleep(STARTUP_POLL_INTERVAL_SECONDS)
            continue
        poll_count += 1
        max_lag = max(max_lag, run_input.source.available_step_count - row_count)
        time.sleep(POLL_INTERVAL_SECONDS)
    return PollingResult(poll_count, row_count, max_lag)


def _poll_live_writer(path, writer, min_poll_count, min_row_count):
    def should_stop(poll_count, row_count):
        assert writer.is_alive(), f"the writer exited with code {writer.exitcode}"
        return poll_count >= min_poll_count and row_count >= min_row_count

    return poll_known_rows(path, should_stop)


def run_polling_trial(directory, min_poll_count, compression, min_row_count=0):
    """Poll a file that emcee's backend writes as fast as it can."""
    path = Path(directory, f"polled-{compression}.h5")
    with start_child_process(write_known_rows, path, compression) as writer:
        return _poll_live_writer(path, writer, min_poll_count, min_row_count)


def run_shuffled_pages_trial(directory, min_poll_count, compression, is_batched, min_row_count=0):
    """Poll a file whose pages arrive out of order, then read it with `chainwatch.samples`."""
    path = Path(directory, f"shuffled-{compression}-{is_batched}.h5")
    with start_child_process(_write_with_shuffled_pages, path, compression, is_batched) as writer:
        result = _poll_live_writer(path, writer, min_poll_count, min_row_count)
        draws = chainwatch.samples(path, burn_in=0, thin=1)
        expected_chain, _ = generate_known_rows(0, draws.report.steps)
        assert np.array_equal(draws, expected_chain.reshape(-1, PARAMETER_COUNT))
        assert writer.is_alive(), f"the writer exited with code {writer.exitcode}"
    return result
