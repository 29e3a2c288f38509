"""Run the command line and users' scripts, in a new process or in this one."""

import io
import subprocess
import sys
import textwrap
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from chainwatch.cli.main import main

ROOT = Path(__file__).parents[2]
PYTHON = sys.executable
CHAINWATCH = (PYTHON, "-m", "chainwatch")

# The start of a user's script. What follows it samples.
SCRIPT_PREAMBLE = """
import sys, time
import emcee, numpy as np

def log_prob(x):
    return -0.5 * np.sum(x**2, axis=-1)

def create_sampler(path=None, function=log_prob, seed=0, **options):
    np.random.seed(seed)
    backend = path and emcee.backends.HDFBackend(path)
    vectorize = "pool" not in options
    return emcee.EnsembleSampler(32, 2, function, vectorize=vectorize, backend=backend, **options)

p0 = np.random.default_rng(0).standard_normal((32, 2))
"""


def write_script(body, name="fit.py"):
    Path(name).write_text(SCRIPT_PREAMBLE + textwrap.dedent(body))
    return name


def run_cli(*arguments, **options):
    """Run the command in a new process. ``options`` go to `subprocess.run`."""
    command = [*CHAINWATCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def call_cli(*arguments):
    """Like `run_cli`, in this process. Not for ``run``, which replaces ``__main__``."""
    arguments = [str(argument) for argument in arguments]
    stdout = io.TextIOWrapper(io.BytesIO(), "utf-8")
    stderr = io.TextIOWrapper(io.BytesIO(), "utf-8")
    # The entry point freezes all objects, so that earlier tests' files would never be closed.
    with redirect_stdout(stdout), redirect_stderr(stderr), patch("gc.freeze"):
        try:
            exit_code = main(arguments)
        except SystemExit as error:
            exit_code = error.code
    outputs = [stream.detach().getvalue().decode() for stream in (stdout, stderr)]
    return subprocess.CompletedProcess(arguments, exit_code, *outputs)


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition did not hold within {timeout} s"
        time.sleep(0.02)
