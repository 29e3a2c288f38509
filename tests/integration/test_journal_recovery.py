"""A file with a journal, whose writer was killed in a write that took it from 200 to 300 steps."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import chainwatch
from chainwatch.callback.storage.backends import recover_from_journal
from chainwatch.sources.emcee.journal import read_pending_pages
from support.emcee_runs import (
    CHAIN_PATH,
    create_file_sampler,
    run_reference_sampler,
    run_until_step,
)
from support.processes import ROOT
from support.samplers import draw_initial_state


@pytest.fixture(autouse=True, params=["plain", "gzip"])
def _copy_interrupted_file(request, _use_temporary_directory):
    for suffix in ("", "-journal"):
        shutil.copy(ROOT / f"tests/data/journal/{request.param}.h5{suffix}", CHAIN_PATH + suffix)
    Path(f"{CHAIN_PATH}-lock").touch()
    os.utime(CHAIN_PATH, (0, 0))  # so that a reader does not wait for a writer


def read_directory():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def continue_with_run(sampler):
    chainwatch.run(sampler, None, 310)


def continue_with_run_mcmc(sampler):
    sampler.run_mcmc(None, 10)


def continue_with_sample(sampler):
    initial_state = sampler.get_last_sample() if sampler.iteration else draw_initial_state(sampler)
    list(sampler.sample(initial_state, iterations=10))


def replace_chain_at_equal_size():
    byte_count = os.path.getsize(CHAIN_PATH)
    run_until_step(create_file_sampler("other.h5", seed=1), 20)
    os.replace("other.h5", CHAIN_PATH)
    os.truncate(CHAIN_PATH, byte_count)


def overwrite_byte(offset):
    with open(CHAIN_PATH, "r+b") as file:
        file.seek(offset)
        file.write(b"?")


def overwrite_last_byte():
    overwrite_byte(os.path.getsize(CHAIN_PATH) - 1)


def overwrite_byte_in_pending_page():
    overwrite_byte(min(read_pending_pages(CHAIN_PATH)) + 20)


def test_reader_sees_journaled_steps_without_changing_files():
    expected_contents = read_directory()
    draws = chainwatch.samples(CHAIN_PATH, burn_in=0, thin=1)
    np.testing.assert_allclose(draws, run_reference_sampler(300).get_chain(flat=True))
    assert read_directory() == expected_contents


@pytest.mark.parametrize(
    "continue_chain", [continue_with_run, continue_with_run_mcmc, continue_with_sample]
)
def test_next_call_applies_and_removes_journal(continue_chain):
    expected_chain = run_reference_sampler(310).get_chain()
    sampler = create_file_sampler()
    assert sampler.iteration < 300
    with chainwatch.attach():
        continue_chain(sampler)
    np.testing.assert_allclose(sampler.get_chain(), expected_chain)
    assert os.listdir() == [CHAIN_PATH]


@pytest.mark.parametrize(
    "change_file",
    [replace_chain_at_equal_size, overwrite_last_byte, overwrite_byte_in_pending_page],
)
def test_journal_is_discarded_when_file_has_changed(change_file):
    sampler = create_file_sampler()
    change_file()
    changed_content = Path(CHAIN_PATH).read_bytes()
    assert recover_from_journal(sampler) is None
    assert read_directory() == {CHAIN_PATH: changed_content}
