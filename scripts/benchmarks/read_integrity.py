"""Poll HDF5 files while they are written, and verify every row. A wrong row raises an error.

    python scripts/benchmarks/read_integrity.py                   both sections
    python scripts/benchmarks/read_integrity.py polls -n 20000    one section, with fewer polls

polls       emcee's backend writes as fast as it can; 100,000 polls
shuffled    each write's pages arrive in random order, as on a network file system, from emcee's
            writer and from chainwatch's; 40,000 polls

Half of the polls are of gzip files. The results are in docs/performance.md.
"""

import os
import tempfile

from harness import add_section_argument, create_parser, disable_log_warnings
from support.trials.live_reads import run_polling_trial, run_shuffled_pages_trial

COMPRESSIONS = (None, "gzip")
MIN_ROW_COUNT = 100  # so that a trial with few polls still verifies rows


def print_result(label, compression, result):
    print(
        f"{label}, {compression or 'uncompressed'}: {result.poll_count} polls, "
        f"{result.row_count} correct rows, at most {result.max_lag} steps behind",
        flush=True,
    )


def run_polls(poll_count=100_000):
    for compression in COMPRESSIONS:
        with tempfile.TemporaryDirectory() as directory:
            result = run_polling_trial(directory, poll_count // 2, compression, MIN_ROW_COUNT)
        print_result("polls", compression, result)


def run_shuffled_polls(poll_count=40_000):
    for compression in COMPRESSIONS:
        for writer_name, is_batched in (("emcee", False), ("chainwatch", True)):
            with tempfile.TemporaryDirectory() as directory:
                result = run_shuffled_pages_trial(
                    directory, poll_count // 4, compression, is_batched, MIN_ROW_COUNT
                )
            print_result(f"shuffled, {writer_name}'s writer", compression, result)


SECTIONS = {"polls": run_polls, "shuffled": run_shuffled_polls}


def main():
    parser = create_parser(__doc__)
    add_section_argument(parser, SECTIONS)
    parser.add_argument("-n", "--polls", type=int, help="the number of polls in each section")
    arguments = parser.parse_args()
    os.environ["HDF5_USE_FILE_LOCKING"] = "TRUE"
    disable_log_warnings()
    options = {"poll_count": arguments.polls} if arguments.polls else {}
    for name in arguments.sections or SECTIONS:
        SECTIONS[name](**options)


if __name__ == "__main__":
    main()
