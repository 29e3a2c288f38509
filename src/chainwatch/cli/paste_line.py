"""The line of Python that loads the draws which a command has evaluated."""

from argparse import Namespace

from chainwatch.cli.arguments import get_options
from chainwatch.convergence.report import Report

_SELECTION_OPTIONS = ("group", "names", "blobs", "params", "periodic", "skip_walkers")


def format_paste_line(report: Report, args: Namespace) -> str:
    """Return a call of `samples` with the command's files, selection and criteria."""
    options = get_options(args)
    source = args.files[0] if len(args.files) == 1 else args.files
    arguments = [repr(source)]
    for name, value in options.items():
        if name in _SELECTION_OPTIONS and value not in (None, False):
            arguments.append(f"{name}={value!r}")
    criteria_values = report.criteria.non_default_values
    # A flag that restores a default still has to override the criteria stored with the chain.
    if criteria_values or options["criteria"]:
        criteria = ", ".join(f"{name}={value!r}" for name, value in criteria_values.items())
        arguments.append(f"criteria=chainwatch.Criteria({criteria})")
    return f"samples = chainwatch.samples({', '.join(arguments)})"
