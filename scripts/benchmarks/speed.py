"""Time each feature through its public interface, alternating with a peer that does the same job.

    python scripts/benchmarks/speed.py              all sections, in about 25 minutes
    python scripts/benchmarks/speed.py check run    only these sections

A row gives the feature, the shape (steps x walkers x parameters), its time, the peer, the peer's
time and the speedup. Files are written to a temporary directory one at a time, and take up to 3 GB.
Keep the machine otherwise idle. watcher_speed.py measures the watcher.
"""

import os
import platform
import tempfile
from contextlib import chdir

import numpy as np

from harness import add_section_argument, create_parser, disable_log_warnings
from speed_sections import arrays, files, sampling

SECTIONS = {
    "report": arrays.benchmark_report,
    "small-report": arrays.benchmark_small_report,
    "run": sampling.benchmark_monitoring_overhead,
    "write": sampling.benchmark_file_writing,
    "stop": sampling.benchmark_time_to_stop,
    "check": files.benchmark_emcee_check,
    "wide": files.benchmark_wide_file_memory,
    "batch": arrays.benchmark_batch_functions,
    "summary": arrays.benchmark_summary,
    "stan": files.benchmark_stan_check,
    "weighted": files.benchmark_weighted_check,
    "steer": sampling.benchmark_steering_overhead,
    "start": files.benchmark_command_startup,
}


def main():
    descriptions = [
        f"  {name:<14}{benchmark.__doc__.splitlines()[0]}" for name, benchmark in SECTIONS.items()
    ]
    parser = create_parser("\n".join([__doc__, "sections:", *descriptions]))
    add_section_argument(parser, SECTIONS)
    arguments = parser.parse_args()
    disable_log_warnings()
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, numpy {np.__version__}")
    for name in arguments.sections or SECTIONS:
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            SECTIONS[name]()


if __name__ == "__main__":
    main()
