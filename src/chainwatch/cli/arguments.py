"""The flags of each command. This imports nothing heavy, so that --help is instant."""

from argparse import REMAINDER, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from chainwatch import __version__
from chainwatch.cli import flag_values

if TYPE_CHECKING:
    from chainwatch.monitor.config import MonitorOptions

KeywordArguments = Any  # a dictionary of values from argparse, which have no types

UNCONVERGED = "unconverged"
# With the values of `FitState`, whose import would load numpy.
_LIST_CHOICES = (
    UNCONVERGED,
    "waiting",
    "running",
    "blocked",
    "stalled",
    "converged",
    "gave_up",
    "error",
)
_EXIT_CODE_HELP = (
    "exit codes: 0 converged, 2 invalid argument or file, 3 not converged, 4 stalled, 5 gave up"
)


class _CriterionFlag(NamedTuple):
    name: str  # of the field of `Criteria`
    value_type: type
    help_text: str


_CRITERION_FLAGS = (
    _CriterionFlag("rhat", float, "upper limit of split R-hat (default: 1.01)"),
    _CriterionFlag("taus", float, "minimum autocorrelation times after burn-in (default: 50)"),
    _CriterionFlag("ess", float, "minimum effective sample size (default: 1000)"),
    _CriterionFlag("min_steps", int, "minimum stored steps, including burn-in (default: 0)"),
    _CriterionFlag("min_burn_in", int, "minimum burn-in, in steps (default: 0)"),
    _CriterionFlag("divergences", int, "maximum divergent transitions (default: 0)"),
)


class _Command(NamedTuple):
    name: str  # also of its module in this package
    description: str
    example: str
    add_flags: Callable[[ArgumentParser], None]


def build_parser() -> ArgumentParser:
    """Return the parser of all commands. It stores the command's name as ``command``."""
    parser = ArgumentParser(
        "chainwatch",
        description="Know when an MCMC run has converged, and stop it safely.",
        epilog=f"examples:\n  chainwatch demo\n  chainwatch run fit.py\n\n{_EXIT_CODE_HELP}",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"chainwatch {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command in _COMMANDS:
        subparser = subparsers.add_parser(
            command.name,
            help=command.description,
            description=command.description,
            epilog=f"example:\n  chainwatch {command.name} {command.example}\n\n{_EXIT_CODE_HELP}",
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        command.add_flags(subparser)
    return parser


def get_monitor_options(args: Namespace) -> MonitorOptions:
    """Return the criteria and the selection. An omitted flag lets a stored option apply."""
    criteria = {flag.name: getattr(args, flag.name) for flag in _CRITERION_FLAGS}
    return {
        "criteria": {name: value for name, value in criteria.items() if value is not None},
        "periodic": None if args.periodic is None else dict(args.periodic),
        "names": args.names,
        "params": args.params,
        "skip_walkers": args.skip_walkers,
        "blobs": args.blobs,
    }


def get_options(args: Namespace, *flag_names: str) -> KeywordArguments:
    """Return `get_monitor_options`, with ``flag_names``, and ``group`` if the command has it."""
    if "group" in args:
        flag_names += ("group",)
    return {**get_monitor_options(args), **{name: getattr(args, name) for name in flag_names}}


def _add_run_flags(parser: ArgumentParser) -> None:
    parser.add_argument("script", help="a Python script or command; chainwatch's flags precede it")
    parser.add_argument("args", nargs=REMAINDER, help="the script's arguments")
    parser.add_argument(
        "-m", action="store_true", dest="module", help="run a module, as python -m does"
    )
    parser.add_argument(
        "--discard",
        type=flag_values.parse_discard,
        metavar="N",
        help="stop on convergence; asserts that the script discards N steps (auto: the estimated "
        "burn-in) and does not depend on the step count",
    )
    parser.add_argument("--steer", action="store_true", help="adapt emcee's moves during the run")
    parser.add_argument("--no-stop", action="store_true", help="report, but never stop a sampler")
    _add_json_flag(parser)
    _add_stop_flags(parser, stop_file_help="stop when a watcher writes this file")
    _add_monitor_flags(parser)


def _add_watch_flags(parser: ArgumentParser) -> None:
    _add_input_flags(parser)
    _add_each_flag(parser)
    parser.add_argument(
        "--count", type=int, metavar="N", help="with --each: the expected number of fits"
    )
    _add_json_flag(parser)
    _add_stop_flags(
        parser, stop_file_help="write this file on convergence; {path} expands to each fit's path"
    )
    parser.add_argument(
        "--stall",
        metavar="TIME",
        help="exit after this time without a new step (default: adapts to the step interval)",
    )
    parser.add_argument(
        "--pid", type=int, metavar="N", help="on convergence, terminate this writer between writes"
    )
    parser.add_argument(
        "--on-converged", metavar="COMMAND", help="run this once on convergence, without a shell"
    )
    parser.add_argument(
        "--on-event", metavar="COMMAND", help="run this for each event, named in $CHAINWATCH_EVENT"
    )
    _add_monitor_flags(parser)


def _add_check_flags(parser: ArgumentParser) -> None:
    _add_input_flags(parser)
    _add_each_flag(parser)
    parser.add_argument(
        "--list",
        choices=_LIST_CHOICES,
        metavar="STATE",
        help=f"with --each: print only the paths of fits in this state: {', '.join(_LIST_CHOICES)}",
    )
    parser.add_argument(
        "--stall",
        metavar="TIME",
        help="with --each: the idle time after which a fit counts as stalled (default: 6h)",
    )
    _add_json_flag(parser)
    _add_monitor_flags(parser)


def _add_summary_flags(parser: ArgumentParser) -> None:
    _add_input_flags(parser)
    _add_each_flag(parser)
    _add_burn_in_flag(parser)
    _add_labels_flag(parser)
    parser.add_argument(
        "--level",
        type=float,
        default=0.68,
        metavar="P",
        help="probability of each credible interval (default: %(default)s)",
    )
    parser.add_argument(
        "--interval",
        choices=["equal-tailed", "hpd"],
        default="equal-tailed",
        help="type of credible interval (default: %(default)s)",
    )
    parser.add_argument(
        "--limit-level",
        type=float,
        default=0.95,
        metavar="P",
        help="probability of each one-sided limit (default: %(default)s)",
    )
    parser.add_argument(
        "--format",
        choices=["table", "csv", "latex", "json"],
        default="table",
        help="output format (default: %(default)s)",
    )
    parser.add_argument(
        "--json", action="store_const", const="json", dest="format", help="same as --format json"
    )
    _add_monitor_flags(parser)


def _add_samples_flags(parser: ArgumentParser) -> None:
    _add_input_flags(parser)
    _add_output_flag(parser, suffixes=".npz or .csv")
    _add_burn_in_flag(parser)
    parser.add_argument(
        "--thin",
        type=int,
        metavar="N",
        help="keep every Nth step (default: half of the minimum autocorrelation time)",
    )
    _add_monitor_flags(parser)


def _add_plot_flags(parser: ArgumentParser) -> None:
    _add_input_flags(parser)
    _add_output_flag(parser, suffixes=".png, .pdf or .svg")
    _add_labels_flag(parser)
    parser.add_argument("--corner", action="store_true", help="draw a corner plot of the samples")
    parser.add_argument(
        "--truths",
        type=float,
        nargs="+",
        metavar="X",
        help="with --corner: a reference value for each parameter, or nan for none",
    )
    _add_monitor_flags(parser)


def _add_evidence_flags(parser: ArgumentParser) -> None:
    _add_input_flags(parser)
    _add_each_flag(parser)
    parser.add_argument(
        "--bounds",
        type=flag_values.parse_bounds,
        action="extend",
        default=[],
        metavar="A=0:1",
        help="the bounds of each uniform prior that log_prob does not normalise",
    )
    parser.add_argument(
        "--normalised", action="store_true", help="assert that log_prob normalises all other priors"
    )
    _add_json_flag(parser)
    _add_monitor_flags(parser)


def _add_input_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="chain files or a root name: independent runs of one posterior",
    )
    parser.add_argument(
        "--group", action="append", metavar="NAME", help="the HDF5 group; repeat for several runs"
    )


def _add_each_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--each",
        action="store_true",
        help="treat the files as separate fits; accepts directories and quoted glob patterns",
    )


def _add_json_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object per line")


def _add_output_flag(parser: ArgumentParser, suffixes: str) -> None:
    parser.add_argument(
        "-o", "--output", required=True, metavar="OUT", help=f"the output file: {suffixes}"
    )


def _add_burn_in_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--burn-in", type=int, metavar="N", help="steps to discard (default: estimated)"
    )


def _add_labels_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--labels",
        type=flag_values.parse_name_list,
        metavar="A,B",
        help="a LaTeX label for each parameter",
    )


def _add_stop_flags(parser: ArgumentParser, stop_file_help: str) -> None:
    parser.add_argument(
        "--timeout", metavar="TIME", help="stop after this time: 300 (seconds), 90m or 23:30:00"
    )
    parser.add_argument(
        "--give-up",
        action="store_true",
        help="stop once more steps are unlikely to remove a blocking problem",
    )
    parser.add_argument("--stop-file", metavar="PATH", help=stop_file_help)
    parser.add_argument(
        "--status", metavar="PATH", help="write the latest report to this JSON file"
    )


def _add_monitor_flags(parser: ArgumentParser) -> None:
    """Add the flags that `get_monitor_options` reads."""
    criteria = parser.add_argument_group("criteria")
    for flag in _CRITERION_FLAGS:
        spelling = "--" + flag.name.replace("_", "-")
        criteria.add_argument(spelling, type=flag.value_type, metavar="N", help=flag.help_text)

    selection = parser.add_argument_group("parameters and walkers")
    selection.add_argument(
        "--names", type=flag_values.parse_name_list, metavar="A,B", help="a name for each parameter"
    )
    selection.add_argument(
        "--params",
        type=flag_values.parse_name_list,
        metavar="A,B",
        help="evaluate only these parameters, by name or index",
    )
    selection.add_argument(
        "--skip-walkers",
        type=flag_values.parse_walker_indices,
        metavar="3,7-9",
        help="exclude these walkers",
    )
    selection.add_argument(
        "--periodic",
        type=flag_values.parse_periods,
        action="extend",
        metavar="A,B=360",
        help="parameters that are angles, with their periods (default: 2 pi)",
    )
    selection.add_argument(
        "--blobs", action="store_true", help="evaluate numeric blobs as additional parameters"
    )


_COMMANDS = (
    _Command("demo", "watch a built-in fit until it converges", "--json", _add_json_flag),
    _Command(
        "run",
        "run and monitor an unmodified emcee script; with --discard, stop it on convergence",
        "--discard 2000 --timeout 23:30:00 fit.py data.csv",
        _add_run_flags,
    ),
    _Command(
        "watch",
        "monitor growing chain files until they converge",
        "--stop-file done a.h5 b.h5",
        _add_watch_flags,
    ),
    _Command(
        "check",
        "evaluate convergence once, and print the statistics",
        "--names m,b run.h5",
        _add_check_flags,
    ),
    _Command(
        "summary",
        "print posterior estimates and credible intervals",
        "--level 0.95 --format latex run.h5",
        _add_summary_flags,
    ),
    _Command(
        "samples",
        "export the thinned draws after burn-in",
        "run.h5 -o samples.npz",
        _add_samples_flags,
    ),
    _Command(
        "plot",
        "plot the traces and the convergence statistics",
        "run.h5 -o run.png",
        _add_plot_flags,
    ),
    _Command(
        "evidence",
        "estimate the log evidence ln Z, to compare models",
        "--each a.h5 b.h5 --bounds m=-5:5,b=0:10",
        _add_evidence_flags,
    ),
)
