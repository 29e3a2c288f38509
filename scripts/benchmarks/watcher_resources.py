"""Measure whether the watcher's memory and open files grow over a long run.

    python scripts/benchmarks/watcher_resources.py             a million steps
    python scripts/benchmarks/watcher_resources.py -n 100000   fewer steps

Each of the 50 writes waits for its report, so any length takes several minutes.
The results are in docs/performance.md.
"""

import os
import tempfile

from harness import create_parser, disable_log_warnings
from support.trials.resource_growth import run_growth_trial

WRITE_COUNT = 50


def main():
    parser = create_parser(__doc__)
    parser.add_argument(
        "-n",
        "--steps",
        type=int,
        default=10**6,
        help=f"the length of the run, a multiple of {WRITE_COUNT} (default: %(default)s)",
    )
    step_count = parser.parse_args().steps
    if step_count <= 0 or step_count % WRITE_COUNT != 0:
        parser.error(f"--steps must be a positive multiple of {WRITE_COUNT}, not {step_count}")
    os.environ["HDF5_USE_FILE_LOCKING"] = "TRUE"
    disable_log_warnings()
    with tempfile.TemporaryDirectory() as directory:
        growth = run_growth_trial(directory, step_count, WRITE_COUNT)
    for label, usage in (("after a fifth of the run", growth.early), ("at its end", growth.final)):
        print(f"{label}: {usage.resident_megabytes:.1f} MB, {usage.open_file_count} open files")


if __name__ == "__main__":
    main()
