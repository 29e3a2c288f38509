"""Compare the error and the time of `chainwatch.evidence` with harmonic's and MCEvidence's.

    python scripts/benchmarks/evidence_peers.py PYTHON

PYTHON is an interpreter that has both packages; harmonic needs Python 3.11. All three methods get
the same chain. The results are in docs/evidence.md.
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import chainwatch
from evidence_accuracy import load_integrals, sample_integral
from harness import create_parser, disable_log_warnings

TARGET_NAMES = ("ordered 4-D", "banana 6-D", "two modes 2-D", "garch11", "arK", "eight_schools")
WORKER_PATH = Path(__file__).with_name("evidence_peers_worker.py")


def run_peers(python, sampler, true_log_z):
    """Return the worker's line of results. The density that it gets has a ln Z of zero."""
    draws = chainwatch.samples(sampler)
    (shape,) = draws.run_shapes
    chain = np.asarray(draws).reshape(*shape, -1)
    log_prob = draws.log_prob.reshape(shape) - true_log_z
    with tempfile.TemporaryDirectory() as directory:
        chain_path = Path(directory, "chain.npz")
        np.savez(chain_path, chain=chain, log_prob=log_prob)
        output = subprocess.check_output([python, WORKER_PATH, chain_path], text=True)
    return output.splitlines()[-1]


def compare_on_target(python, name, seed):
    true_log_z = load_integrals()[name].log_z
    sampler = sample_integral(name, seed, steer=False)
    start_time = time.perf_counter()
    evidence = chainwatch.evidence(sampler, normalised=True)
    seconds = time.perf_counter() - start_time
    result = f"chainwatch {evidence.log_z - true_log_z:+.3f} in {seconds:.2f} s"
    print(f"{name:15} {result} | {run_peers(python, sampler, true_log_z)}", flush=True)


def main():
    parser = create_parser(__doc__)
    parser.add_argument("python", metavar="PYTHON", help="the peers' interpreter")
    parser.add_argument("--seed", type=int, default=500, help="of each run (default: %(default)s)")
    arguments = parser.parse_args()
    disable_log_warnings()
    for name in TARGET_NAMES:
        if name in load_integrals():
            compare_on_target(arguments.python, name, arguments.seed)


if __name__ == "__main__":
    main()
