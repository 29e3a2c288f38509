"""chainwatch plot: save the diagnostic plot or the corner plot."""

from argparse import Namespace

from chainwatch.cli.arguments import get_options
from chainwatch.posterior.plot import plot
from chainwatch.reporting.console import show_log


@show_log()
def run_command(args: Namespace) -> int:
    plot(args.files, args.output, **get_options(args, "corner", "labels", "truths"))
    return 0  # whether or not the fit has converged
