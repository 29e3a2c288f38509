"""chainwatch run: an unmodified script, under `attach`."""

import sys
from argparse import Namespace
from functools import partial
from typing import TextIO

from chainwatch.callback.attachment.attach import create_block, enter_block
from chainwatch.callback.options import CallbackOptions
from chainwatch.callback.registry import FitEntry
from chainwatch.cli.arguments import get_options
from chainwatch.cli.exit_codes import get_exit_code
from chainwatch.cli.python_program import execute_program, load_module, load_script
from chainwatch.common.errors import InputError
from chainwatch.common.log import logger
from chainwatch.common.serialization import format_json_line
from chainwatch.convergence.report import Report
from chainwatch.reporting.console import show_log
from chainwatch.reporting.streams import write_line


def run_command(args: Namespace) -> int:
    program = load_module(args.script) if args.module else load_script(args.script)
    sys.argv = [args.script, *args.args]
    options: CallbackOptions = get_options(args, "give_up", "timeout", "stop_file", "status")
    options["stop"] = not args.no_stop
    if args.json:
        # The script may replace sys.stdout.
        options["on_report"] = partial(_write_json_report, sys.stdout)
    block = create_block(args.discard, args.steer, options)
    exit_code = execute_program(program, enter_block(block))
    registry = block.session.registry
    if exit_code or args.no_stop or registry.is_in_worker:
        return exit_code
    return _summarize_fits(list(registry.get_counted_fits().values()))


def _write_json_report(stream: TextIO, report: Report) -> None:
    write_line(format_json_line(report.as_dict()), stream)


def _summarize_fits(entries: list[FitEntry]) -> int:
    """Return the exit code that stands for all fits of the script."""
    if not entries:
        if _is_mpi_worker():
            return 0
        raise InputError("the script ran no sampler that chainwatch could see: there is no verdict")
    failures = [entry.outcome for entry in entries if entry.outcome != "converged"]
    if failures and len(entries) > 1:
        with show_log():
            logger.warning("%d of %d fits did not converge", len(failures), len(entries))
    return get_exit_code(not failures, None if "unconverged" in failures else "gave_up")


def _is_mpi_worker() -> bool:
    """A worker of an MPI pool evaluates the model, and runs no sampler of its own."""
    mpi = sys.modules.get("mpi4py.MPI")
    return bool(mpi and mpi.Is_initialized() and (mpi.Is_finalized() or mpi.COMM_WORLD.rank))
