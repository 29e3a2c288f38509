"""Measure whether the watcher's memory and open files grow with the length of a run."""

from pathlib import Path
from typing import NamedTuple

import psutil

import chainwatch
from support.synthetic import append_emcee, generate_ar1_chain, write_emcee

WALKER_COUNT = 16
PARAMETER_COUNT = 3
# Each write waits for a report, which the watcher delays on a busy machine to limit its CPU use.
STALL_SECONDS = 300


class ResourceUsage(NamedTuple):
    resident_megabytes: float
    open_file_count: int


class ResourceGrowth(NamedTuple):
    early: ResourceUsage  # after a fifth of the steps
    final: ResourceUsage


def measure_resource_usage():
    process = psutil.Process()
    return ResourceUsage(process.memory_info().rss / 2**20, process.num_fds())


def run_growth_trial(directory, step_count, write_count=50):
    """Watch a file that reaches ``step_count`` steps in ``write_count`` equal writes."""
    steps_per_write = step_count // write_count
    chain, log_prob = generate_ar1_chain((steps_per_write, WALKER_COUNT, PARAMETER_COUNT))
    path = write_emcee(Path(directory, "long.h5"), chain, log_prob)
    usage_by_step = {}
    criteria = chainwatch.Criteria(min_steps=step_count)
    for report in chainwatch.watch(path, criteria=criteria, stall=STALL_SECONDS):
        if report.steps not in usage_by_step:
            usage_by_step[report.steps] = measure_resource_usage()
            if report.steps < step_count:
                append_emcee(path, chain, log_prob)
    early_step = steps_per_write * max(2, write_count // 5)
    return ResourceGrowth(usage_by_step[early_step], usage_by_step[step_count])
