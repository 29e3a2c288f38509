"""The time and memory that `check` takes on finished files."""

import compileall
import os
import subprocess
import sys
from pathlib import Path

import emcee
import h5py
import numpy as np

import chainwatch
from harness import CHAINWATCH_COMMAND
from speed_sections.measurement import (
    format_shape,
    measure_min_seconds,
    measure_peak_megabytes,
    measure_seconds,
    print_comparison,
)
from speed_sections.textbook import compute_textbook_rhat, compute_textbook_tau
from support.synthetic import generate_ar1_chain, write_emcee, write_stan

EMCEE_SHAPES = [
    (1000, 8, 2),
    (1_000_000, 8, 2),
    (700_000, 32, 5),
    (100_000, 64, 20),
    (21_000, 200, 30),
    (3000, 1000, 100),
]
WIDE_SHAPE = (10, 1400, 700)
STAN_SHAPES = [(1000, 4, 10), (1000, 4, 1000), (50_000, 4, 20)]
WEIGHTED_SHAPES = [(2000, 4, 6), (25_000, 4, 30), (100_000, 4, 100)]
STARTUP_SHAPE = (1000, 32, 5)
STARTUP_REPEAT_COUNT = 20
READ_BLOCK_BYTES = 2**22
STAN_SAMPLER_COLUMN_COUNT = 7  # lp__ and the six columns of NUTS


def benchmark_emcee_check():
    """`check` on an emcee file, against get_chain, tau and R-hat, and against reading alone."""
    for shape in EMCEE_SHAPES:
        _compare_emcee_check(shape)


def _read_in_blocks(path):
    """Read the file as fast as h5py can: whole chunks, a few megabytes at a time."""
    with h5py.File(path, "r") as file:
        for dataset in (file["mcmc/chain"], file["mcmc/log_prob"]):
            chunk_row_count = dataset.chunks[0]
            chunk_count = max(1, READ_BLOCK_BYTES // (chunk_row_count * dataset[0].nbytes))
            block_row_count = chunk_count * chunk_row_count
            for start_row in range(0, len(dataset), block_row_count):
                dataset[start_row : start_row + block_row_count]


def _check_with_textbook(path):
    chain = emcee.backends.HDFBackend(path, read_only=True).get_chain()
    compute_textbook_tau(chain)
    compute_textbook_rhat(chain)


def _compare_emcee_check(shape):
    path = write_emcee("check.h5", *generate_ar1_chain(shape, tau=60))
    seconds, read_seconds = measure_min_seconds(
        lambda: chainwatch.check(path), lambda: _read_in_blocks(path)
    )
    check_megabytes = measure_peak_megabytes("check", path)
    watch_megabytes = measure_peak_megabytes("watch", "--timeout", "1", path)
    peer_seconds = measure_seconds(_check_with_textbook, path)
    note = (
        f"{seconds / read_seconds:.2f}x reading; "
        f"peak {check_megabytes:.0f} MB, watch {watch_megabytes:.0f} MB"
    )
    print_comparison("check", shape, seconds, "get_chain, tau, R-hat", peer_seconds, note)
    os.remove(path)


def benchmark_wide_file_memory():
    """The peak memory of `check` on few steps of many walkers and parameters."""
    chain, log_prob = generate_ar1_chain(WIDE_SHAPE)
    peak_megabytes = measure_peak_megabytes("check", write_emcee("wide.h5", chain, log_prob))
    size = f"{format_shape(WIDE_SHAPE)} ({chain.nbytes / 1e6:.0f} MB)"
    print(f"check of {size}: peak {peak_megabytes:.0f} MB", flush=True)


def benchmark_stan_check():
    """`check` on CmdStan files, against pandas's reader and ArviZ's R-hat and ESS."""
    for shape in STAN_SHAPES:
        _compare_stan_check(shape)


def _compare_stan_check(shape):
    import arviz
    import pandas

    chain, _ = generate_ar1_chain(shape, tau=2)
    paths = [write_stan(f"{index}.csv", chain[:, index]) for index in range(shape[1])]

    def check_with_arviz():
        tables = [pandas.read_csv(path, comment="#") for path in paths]
        posterior = {"x": np.array([table.iloc[:, STAN_SAMPLER_COLUMN_COUNT:] for table in tables])}
        arviz.rhat(posterior)
        arviz.ess(posterior)
        arviz.ess(posterior, method="tail")

    seconds, peer_seconds = measure_min_seconds(
        lambda: chainwatch.check(paths), check_with_arviz, repeat_count=2
    )
    print_comparison("check, Stan", shape, seconds, "pandas, arviz R-hat, ESS", peer_seconds)


def benchmark_weighted_check():
    """`check` on weighted text chains, against GetDist's uncached load and R-1."""
    for shape in WEIGHTED_SHAPES:
        _compare_weighted_check(shape)


def _write_getdist_chains(root, shape):
    row_count, chain_count, parameter_count = shape
    chain, log_prob = generate_ar1_chain(shape, tau=10)
    weights = np.random.default_rng(0).geometric(0.3, (row_count, chain_count))
    name_lines = [f"x{index} x_{{{index}}}\n" for index in range(parameter_count)]
    Path(f"{root}.paramnames").write_text("".join(name_lines))
    for index in range(chain_count):
        table = np.column_stack([weights[:, index], -log_prob[:, index], chain[:, index]])
        np.savetxt(f"{root}_{index + 1}.txt", table, fmt="%16.7E", delimiter="")


def _compare_weighted_check(shape):
    import getdist

    getdist.chains.print_load_details = False
    root = os.path.abspath("run")
    _write_getdist_chains(root, shape)

    def check_with_getdist():
        samples = getdist.loadMCSamples(root, no_cache=True, settings={"ignore_rows": 0.3})
        samples.getGelmanRubin()

    seconds, peer_seconds = measure_min_seconds(lambda: chainwatch.check(root), check_with_getdist)
    note = f"peak {measure_peak_megabytes('check', root):.0f} MB"
    print_comparison("check, weighted", shape, seconds, "GetDist load and R-1", peer_seconds, note)


def benchmark_command_startup():
    """The whole `chainwatch check` command on a small file, against importing NumPy and h5py."""
    compileall.compile_dir(Path(chainwatch.__file__).parent, quiet=1)  # as an installer does
    path = write_emcee("small.h5", *generate_ar1_chain(STARTUP_SHAPE, tau=10))
    peer = "import numpy, h5py"
    seconds, peer_seconds = measure_min_seconds(
        lambda: subprocess.run([*CHAINWATCH_COMMAND, "check", path], stdout=subprocess.DEVNULL),
        lambda: subprocess.run([sys.executable, "-c", peer]),
        repeat_count=STARTUP_REPEAT_COUNT,
    )
    note = f"({seconds / peer_seconds:.2f})"
    print_comparison("chainwatch check", STARTUP_SHAPE, seconds, peer, peer_seconds, note)
