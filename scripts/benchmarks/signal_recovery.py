"""Send signals to samplers that write HDF5 files, and resume each file with plain emcee.

    python scripts/benchmarks/signal_recovery.py                     both sections
    python scripts/benchmarks/signal_recovery.py kills -n 50 -j 6    one section, with fewer trials

stops    the watcher stops the sampler through its process id; any failure raises an error
kills    SIGTERM or SIGKILL arrives at a random time; the files are counted by how they resume

Half of the trials use gzip. The results are in docs/performance.md.
"""

import os
import signal
import tempfile

from harness import add_section_argument, create_parser, create_process_pool, disable_log_warnings
from support.trials.signals import ResumeResult, WriterMode, run_kill_trials, run_stop_trials

COMPRESSIONS = (None, "gzip")
KILL_CASES = [
    (signal.SIGTERM, WriterMode.FREQUENT_WRITES),
    (signal.SIGKILL, WriterMode.RUN),
    (signal.SIGKILL, WriterMode.SAMPLE_LOOP),
    (signal.SIGKILL, WriterMode.PLAIN_EMCEE),
]


def run_stops(trial_count, compression):
    with tempfile.TemporaryDirectory() as directory:
        run_stop_trials(directory, trial_count, compression)
    print(f"stops, {compression or 'uncompressed'}: all {trial_count} files resumed", flush=True)


def run_kills(trial_count, compression, process_count):
    for signal_number, writer_mode in KILL_CASES:
        # `run` without compression is the default use, and the case in which damage is rarest.
        is_default_use = writer_mode is WriterMode.RUN and compression is None
        case_trial_count = 2 * trial_count if is_default_use else trial_count
        with tempfile.TemporaryDirectory() as directory, create_process_pool(process_count) as pool:
            counts = run_kill_trials(
                directory, case_trial_count, compression, signal_number, writer_mode, pool.map
            )
        label = f"kills, {compression or 'uncompressed'}, {signal_number.name}, {writer_mode}"
        results = ", ".join(f"{counts[result]} {result.name.lower()}" for result in ResumeResult)
        print(f"{label}: {results}", flush=True)


def main():
    section_names = ("stops", "kills")
    parser = create_parser(__doc__)
    add_section_argument(parser, section_names)
    parser.add_argument(
        "-n",
        "--trials",
        type=int,
        default=1000,
        help="the number of stops, and of kills for each signal and writer (default: %(default)s)",
    )
    parser.add_argument(
        "-j", "--processes", type=int, default=1, help="concurrent kills (default: %(default)s)"
    )
    arguments = parser.parse_args()
    os.environ["HDF5_USE_FILE_LOCKING"] = "TRUE"
    disable_log_warnings()
    trial_count = arguments.trials // len(COMPRESSIONS)
    for name in arguments.sections or section_names:
        for compression in COMPRESSIONS:
            if name == "stops":
                run_stops(trial_count, compression)
            else:
                run_kills(trial_count, compression, arguments.processes)


if __name__ == "__main__":
    main()
