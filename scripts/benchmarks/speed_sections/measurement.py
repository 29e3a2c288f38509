"""Measure time and peak memory, and print a row of results."""

import subprocess
import sys
import time

import numpy as np

from harness import CHAINWATCH_COMMAND

# A child's peak memory starts at the size of its parent, so a small process starts the command.
_PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def measure_seconds(function, *arguments):
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def measure_min_seconds(*functions, repeat_count=3):
    """Return each function's shortest time. They alternate, so that a slowdown affects them all."""
    rounds = [[measure_seconds(function) for function in functions] for _ in range(repeat_count)]
    return np.min(rounds, axis=0)


def measure_peak_megabytes(*arguments):
    """Run the chainwatch command with these arguments, and return its peak resident memory."""
    command = [sys.executable, "-c", _PEAK_MEMORY_SCRIPT, *CHAINWATCH_COMMAND, *arguments]
    return float(subprocess.check_output(command))


def format_shape(shape):
    return " x ".join(f"{length:,}" for length in shape)


def print_comparison(feature, shape, seconds, peer, peer_seconds, note=""):
    print(
        f"{feature:<18}{format_shape(shape):<24}{seconds:9.4f} s | "
        f"{peer:<24}{peer_seconds:9.4f} s | {peer_seconds / seconds:7.2f}x {note}",
        flush=True,
    )
