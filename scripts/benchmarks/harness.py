"""The command line and the process pool that the benchmarks share.

Importing this module puts tests/ on `sys.path`, so import it before the package `support`.
"""

import argparse
import logging
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

CHAINWATCH_COMMAND = (sys.executable, "-m", "chainwatch")


def create_parser(docstring):
    return argparse.ArgumentParser(
        description=docstring, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def add_section_argument(parser, section_names):
    """Add ``sections``, which is empty unless the user selects some."""
    parser.add_argument(
        "sections",
        nargs="*",
        choices=list(section_names),
        metavar="SECTION",
        help=f"any of {', '.join(section_names)} (default: all)",
    )


def add_seed_arguments(parser, seed_count, first_seed):
    parser.add_argument(
        "--seeds", type=int, default=seed_count, help="runs per target (default: %(default)s)"
    )
    parser.add_argument(
        "--first-seed",
        type=int,
        default=first_seed,
        help="the seed of the first run; the others follow it (default: %(default)s)",
    )


def add_target_arguments(parser):
    parser.add_argument(
        "patterns",
        nargs="*",
        metavar="PATTERN",
        help="run only the targets whose names contain one of these (default: all)",
    )
    parser.add_argument("--processes", type=int, help="worker processes (default: one per core)")


def get_seeds(arguments):
    return range(arguments.first_seed, arguments.first_seed + arguments.seeds)


def select_names(names, patterns):
    """Return the names that contain any of the patterns, or all of them if there is no pattern."""
    if not patterns:
        return list(names)
    selected_names = [name for name in names if any(pattern in name for pattern in patterns)]
    if not selected_names:
        sys.exit(f"no target matches {patterns}; the targets are {list(names)}")
    return selected_names


def disable_log_warnings():
    logging.disable(logging.WARNING)


def create_process_pool(process_count=None):
    """Return a pool of new processes, each with one BLAS thread and no log warnings."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(process_count, context, initializer=disable_log_warnings)


def run_jobs(function, jobs, process_count=None):
    """Call ``function(*job)`` for each job in parallel, and return the results by job."""
    with create_process_pool(process_count) as pool:
        futures = {job: pool.submit(function, *job) for job in jobs}
        try:
            for finished_count, future in enumerate(as_completed(futures.values()), 1):
                future.result()  # a failure ends the benchmark at once
                print(f"{finished_count} of {len(futures)} runs", end="\r", file=sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)
    print(file=sys.stderr)
    return {job: future.result() for job, future in futures.items()}


def print_table_row(*cells):
    """Print one row of a Markdown table."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_table_header(*titles):
    print_table_row(*titles)
    print("|" + "---|" * len(titles))
