"""chainwatch check: the verdict on one fit, or a row for each of many."""

from argparse import Namespace

from chainwatch.cli.arguments import UNCONVERGED, get_monitor_options
from chainwatch.cli.exit_codes import ExitCode, get_exit_code, select_worst_code
from chainwatch.cli.paste_line import format_paste_line
from chainwatch.common.durations import parse_duration
from chainwatch.common.errors import InputError
from chainwatch.common.escaping import escape_control_characters
from chainwatch.common.log import logger
from chainwatch.common.serialization import format_json_line
from chainwatch.common.tables import format_aligned_table
from chainwatch.convergence.report import Report
from chainwatch.monitor.check import DEFAULT_STALL_SECONDS, check
from chainwatch.monitor.config import MonitorConfig
from chainwatch.reporting.console import show_log
from chainwatch.reporting.fit_status import FitStatus
from chainwatch.reporting.streams import write_result


@show_log()
def run_command(args: Namespace) -> int:
    if args.each:
        return _check_each_fit(args)
    if args.list or args.stall:
        raise InputError("--list and --stall describe separate fits, so they need --each")
    report = check(args.files, group=args.group, **get_monitor_options(args))
    write_result(format_json_line(report.as_dict()) if args.json else _format_verdict(report, args))
    return get_exit_code(report.converged)


def _format_verdict(report: Report, args: Namespace) -> str:
    lines = [str(report)]
    if report.window[1]:
        lines += ["", format_aligned_table(report.build_table()), ""]
        if len(report.runs) == 1 and not report.warmed_up:
            lines.append(
                "One run's R-hat compares dependent walkers. A second run is a stronger test."
            )
    lines += [escape_control_characters(str(problem)) for problem in report.problems]
    lines += [escape_control_characters(f"doubt: {doubt}") for doubt in report.doubts]
    if report.converged:
        lines.append(format_paste_line(report, args))
    return "\n".join(lines).rstrip()


def _check_each_fit(args: Namespace) -> ExitCode:
    # Importing multiprocessing would add a tenth to the time of a single small check.
    from chainwatch.monitor.check_each import check_fits
    from chainwatch.reporting.fit_table import format_fit_table

    if args.list and args.json:
        raise InputError("--list prints paths only, so it cannot be combined with --json")
    config = MonitorConfig.from_options(get_monitor_options(args))
    stall_seconds = parse_duration(args.stall or DEFAULT_STALL_SECONDS, "stall")
    statuses = []
    for status in check_fits(args.files, args.group, config, stall_seconds):
        statuses.append(status)
        if args.json:
            write_result(format_json_line(status.to_record()))
        elif args.list and status.report.error:
            logger.warning("%s", status)
    statuses.sort(key=lambda status: status.name)
    if args.list:
        paths = [status.path for status in statuses if _is_selected(status, args.list)]
        for path in dict.fromkeys(paths):
            write_result(escape_control_characters(path))
    elif not args.json:
        write_result(format_fit_table(statuses))
    reports = (status.report for status in statuses)
    return select_worst_code(get_exit_code(item.converged, item.stop_reason) for item in reports)


def _is_selected(status: FitStatus, selection: str) -> bool:
    if selection == UNCONVERGED:
        return not status.report.converged
    return status.state == selection
