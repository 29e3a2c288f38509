"""chainwatch summary: the estimates of one fit, or a catalogue of many."""

from argparse import Namespace

from chainwatch.cli.arguments import get_options
from chainwatch.cli.exit_codes import ExitCode, get_exit_code, select_worst_code
from chainwatch.common.log import logger
from chainwatch.monitor.config import MonitorConfig
from chainwatch.monitor.each_fit import map_fits
from chainwatch.posterior.evaluated_fit import validate_count
from chainwatch.posterior.formats.catalogue import format_catalogue
from chainwatch.posterior.summary import IntervalConfig, summary
from chainwatch.posterior.summary_result import Summary, get_record
from chainwatch.reporting.console import show_log
from chainwatch.reporting.streams import write_result
from chainwatch.sources.run_locator import Groups

_SUMMARY_OPTIONS = ("burn_in", "level", "interval", "limit_level", "labels")
_FORMATTERS = {
    "table": Summary.__repr__,
    "csv": Summary.to_csv,
    "json": Summary.to_json,
    "latex": Summary.to_latex,
}


@show_log()
def run_command(args: Namespace) -> int:
    if args.each:
        return _write_catalogue(args)
    result = summary(args.files, **get_options(args, *_SUMMARY_OPTIONS))
    write_result(_FORMATTERS[args.format](result))
    return get_exit_code(result["converged"])


def _write_catalogue(args: Namespace) -> ExitCode:
    _validate_options(args)
    options = get_options(args, *_SUMMARY_OPTIONS)

    def summarize_fit(path: str, groups: Groups) -> Summary:
        return summary(path, **options | {"group": groups})

    records = {}
    exit_codes = []
    for location, result, error in map_fits(summarize_fit, args.files, args.group):
        if result is None:
            cause = (error or "").removeprefix(f"{location.path}: ")
            logger.error("no summary for %s: %s", location.name, cause)
            exit_codes.append(ExitCode.USAGE_ERROR)
        else:
            records[location.name] = get_record(result)
            exit_codes.append(get_exit_code(result["converged"]))
    if records:
        write_result(format_catalogue(dict(sorted(records.items())), args.format))
    return select_worst_code(exit_codes)


def _validate_options(args: Namespace) -> None:
    """Raise one error for an invalid option, rather than one for each file."""
    monitor_options = get_options(args)
    del monitor_options["group"]
    MonitorConfig.from_options(monitor_options)
    IntervalConfig(args.level, args.interval, args.limit_level)
    validate_count("burn_in", args.burn_in, minimum=0)
