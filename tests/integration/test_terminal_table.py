"""The table of a report in a real terminal."""

import os
import pty
import re
import subprocess
from contextlib import suppress

import numpy as np

from support.posteriors import get_gaussian_chain
from support.processes import CHAINWATCH, write_script
from support.synthetic import generate_ar1_chain, write_emcee

CHAIN, LOG_PROB = get_gaussian_chain()
ERASE_BELOW = "\x1b[J"


def run_in_terminal(*arguments):
    """Return the output of a command in a pseudo-terminal of 80 x 24 characters."""
    parent_fd, child_fd = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    command = [*CHAINWATCH, *arguments]
    with subprocess.Popen(command, stdout=child_fd, stderr=child_fd, env=environment):
        os.close(child_fd)
        output = b""
        with suppress(OSError):  # Linux reports the end of the output as an error
            while chunk := os.read(parent_fd, 65536):
                output += chunk
    os.close(parent_fd)
    return output.decode()


def test_watch_erases_exactly_its_previous_table():
    write_emcee("run.h5", CHAIN[:150], LOG_PROB[:150])
    output = run_in_terminal("watch", "run.h5", "--timeout", "1")
    *_, erased_table, last_table = output.split(ERASE_BELOW)
    line_count = erased_table.count("\n")
    assert erased_table.endswith(f"\x1b[{line_count}F")
    assert "(timeout)" in last_table


def test_watch_shows_names_verbatim_and_paste_line():
    names = [r"$\Omega_m$", "x[bold]", r"$\broken{$ :smile:"]
    write_emcee("run.h5", CHAIN, LOG_PROB)
    output = run_in_terminal("watch", "run.h5", "--names", ",".join(names))
    for name in names:
        assert f"\n{name} " in output
    assert "\nsamples = chainwatch.samples('run.h5', names=" in output


def test_watch_fits_table_to_terminal_with_worst_parameter_first():
    chain, _ = generate_ar1_chain((1000, 16, 50), tau=5)
    chain[:, 3, 41] += 50
    np.save("run.npy", chain)
    _, _, table = run_in_terminal("watch", "run.npy").partition("68% interval")
    rows = re.findall(r"^p\d+ .*", table, re.MULTILINE)
    assert len(rows) == 18
    assert rows[0].startswith("p41 ")
    assert max(map(len, rows)) <= 80
    assert re.search(r"^stuck-walkers: .*\b3\b", table, re.MULTILINE)


def test_run_shows_one_table_without_escape_sequences():
    script = write_script("create_sampler().run_mcmc(p0, 10**6); print('saved')")
    output = run_in_terminal("run", "--discard", "auto", script)
    assert output.count("68% interval") == 1
    assert "\x1b" not in output
    assert output.split()[-1] == "saved"
