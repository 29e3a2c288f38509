"""Sets of chain files in the working directory, for the tests of the readers."""

import os
import time
from functools import cache
from pathlib import Path

import numpy as np

from support.simulation import DAY, draw_bimodal_steps, draw_steps
from support.synthetic import generate_metropolis_table, write_cobaya, write_emcee, write_stan

CHECK_STATES = ["blocked", "converged", "error", "running", "stalled", "waiting"]  # sorted


def write_idle_emcee(path, chain, log_prob, **backend_options):
    """Write a file that was last modified long ago, so that no write can be in flight."""
    os.utime(write_emcee(path, chain, log_prob, **backend_options), (0, 0))
    return path


def write_stan_chains(chain, **options):
    """Write a CmdStan file for each chain of an array (steps, chains, parameters)."""
    indices = range(chain.shape[1])
    return [write_stan(Path(f"{index}.csv"), chain[:, index], **options) for index in indices]


@cache
def get_weighted_tables():
    """Three read-only Metropolis chains that start far from the mode and together converge."""
    row_counts = (3000, 3500, 4000)
    tables = [generate_metropolis_table(count, seed=count, start=25.0) for count in row_counts]
    for table in tables:
        table.flags.writeable = False
    return tables


def expand_weights(table):
    """Repeat each row as often as its weight, which gives a row for each step."""
    return np.repeat(table, table[:, 0].astype(int), axis=0)


def format_rows(table):
    return "".join(" ".join(map(str, row)) + "\n" for row in table.tolist())


def write_cobaya_chains(tables):
    """Write the chains of the root name ``run``, and return their paths."""
    return [write_cobaya(f"run.{number}.txt", table) for number, table in enumerate(tables, 1)]


def write_cosmomc_chains(tables):
    """Like `write_cobaya_chains`. The label of ``x1`` is unsafe LaTeX."""
    Path("run.paramnames").write_text("x0\t\\Omega_{\\rm m}\nx1* \\input{x}\nchi2_cmb* \\chi^2\n")
    paths = [f"run_{number}.txt" for number in range(1, len(tables) + 1)]
    for path, table in zip(paths, tables, strict=True):
        np.savetxt(path, np.column_stack([table, table[:, 1]]), "%16.7E")
    return paths


def write_fit_in_each_state():
    """Write ``fits/STATE.h5`` for each of `CHECK_STATES`."""
    os.mkdir("fits")
    write_emcee("fits/blocked.h5", *draw_bimodal_steps(1000))
    write_emcee("fits/converged.h5", *draw_steps(400))
    Path("fits/error.h5").write_text("no chain")
    write_emcee("fits/running.h5", *draw_steps(50))
    stall_time = time.time() - 3.01 * DAY
    os.utime(write_emcee("fits/stalled.h5", *draw_steps(60)), (stall_time, stall_time))
    write_emcee("fits/waiting.h5", *draw_steps(0))
