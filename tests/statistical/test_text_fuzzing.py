"""Seeded random corruption of text chains. CHAINWATCH_FUZZ sets the number of trials."""

import os
from pathlib import Path

import numpy as np
import pytest

import chainwatch
from chainwatch.common.errors import InputError
from support.chain_files import write_cobaya_chains, write_cosmomc_chains
from support.synthetic import generate_metropolis_table, write_stan

TRIAL_COUNT = int(os.environ.get("CHAINWATCH_FUZZ", 150))
INSERTED_BYTES = list(b'\0\xff\n\r#,"- e9.\x0c')
DELETED_LENGTHS = [0, 1, 50, 9999]


def write_stan_file(tables):
    return [write_stan("a.csv", tables[0])]


@pytest.mark.parametrize(
    "write_chains", [write_cobaya_chains, write_cosmomc_chains, write_stan_file]
)
def test_check_of_corrupt_text_returns_report_or_raises_input_error(write_chains):
    (path,) = map(Path, write_chains([generate_metropolis_table(40, start=25.0)]))
    content = path.read_bytes()
    rng = np.random.default_rng(0)
    error_count = 0
    for _ in range(TRIAL_COUNT):
        offset = rng.integers(len(content))
        insertion = bytes(rng.choice(INSERTED_BYTES, rng.integers(4)).tolist())
        remainder = content[offset + rng.choice(DELETED_LENGTHS) :]
        path.write_bytes(content[:offset] + insertion + remainder)
        try:
            chainwatch.check(path)
        except InputError:
            error_count += 1
    assert error_count > 20
