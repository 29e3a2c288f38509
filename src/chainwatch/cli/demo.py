"""chainwatch demo: a real fit in a second process, watched until it converges."""

import os
import subprocess
import sys
import tempfile
from argparse import Namespace

from chainwatch.cli import watch
from chainwatch.cli.arguments import build_parser

_STALL_SECONDS = 30  # ends the demo if its sampler fails to start
_FIT_SCRIPT = """
import sys

import emcee
import numpy as np

np.random.seed(1)
x = np.linspace(0, 10, 60)
y = 2 * x - 1 + np.random.randn(60)

def compute_log_prob(parameters):
    slope, intercept = parameters
    return -0.5 * np.sum((y - slope * x - intercept) ** 2)

backend = emcee.backends.HDFBackend(sys.argv[1])
sampler = emcee.EnsembleSampler(32, 2, compute_log_prob, backend=backend)
sampler.run_mcmc(np.random.randn(32, 2), 20_000)
"""


def run_command(args: Namespace) -> int:
    print("Unmodified emcee is fitting the line y = 2 x - 1 in a second process.", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="chainwatch-") as directory:
        chain_path = os.path.join(directory, "line.h5")
        watch_args = _create_watch_args(chain_path, args.json)
        sampler_command = [sys.executable, "-c", _FIT_SCRIPT, chain_path]
        # In a process group of its own, the sampler prints no traceback on Ctrl-C.
        with subprocess.Popen(sampler_command, process_group=0) as sampler:
            try:
                return watch.run_command(watch_args)
            finally:
                # Its file is about to be deleted, so a signal during a write does no harm.
                sampler.terminate()


def _create_watch_args(chain_path: str, as_json: bool) -> Namespace:
    arguments = ["watch", chain_path, "--names=slope,intercept", f"--stall={_STALL_SECONDS}"]
    if as_json:
        arguments.append("--json")
    return build_parser().parse_args(arguments)
