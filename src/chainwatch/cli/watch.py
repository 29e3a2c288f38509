"""chainwatch watch: follow one fit, or many, until they converge."""

import sys
from argparse import Namespace

from chainwatch.cli.arguments import get_monitor_options
from chainwatch.cli.exit_codes import get_exit_code, select_worst_code
from chainwatch.cli.paste_line import format_paste_line
from chainwatch.reporting.console import show_log
from chainwatch.reporting.sink import ReportSink
from chainwatch.reporting.stdout_sinks import JsonLinesSink, OutcomeRowSink
from chainwatch.reporting.streams import is_terminal, write_line
from chainwatch.watcher.assembly import create_watch_loop
from chainwatch.watcher.config import WatchConfig, WatchOptions


def run_command(args: Namespace) -> int:
    config = WatchConfig.from_options(_get_watch_options(args), args.each, args.count)
    stdout_sinks: list[ReportSink] = []
    if args.each:
        stdout_sinks.append(OutcomeRowSink(args.json))
    elif args.json:
        stdout_sinks.append(JsonLinesSink())
    with show_log(owns_stdout=not stdout_sinks):
        loop = create_watch_loop(args.files, config, stdout_sinks)
        for _ in loop.iterate_updates():
            pass
    reports = [status.report for status in loop.publisher.statuses.values()]
    if not stdout_sinks and reports[0].converged and is_terminal(sys.stdout):
        write_line(format_paste_line(reports[0], args), sys.stdout)
    codes = [get_exit_code(report.converged, report.stop_reason) for report in reports]
    if not loop.fit_set.is_complete:
        codes.append(get_exit_code(False, loop.close_reason))
    return select_worst_code(codes)


def _get_watch_options(args: Namespace) -> WatchOptions:
    return {
        **get_monitor_options(args),
        "group": args.group,
        "timeout": args.timeout,
        "stall": args.stall,
        "give_up": args.give_up,
        "pid": args.pid,
        "stop_file": args.stop_file,
        "status": args.status,
        "on_converged": args.on_converged,
        "on_event": args.on_event,
    }
