"""chainwatch samples: write the posterior draws to a file."""

import sys
from argparse import Namespace

from chainwatch.cli.arguments import get_options
from chainwatch.cli.exit_codes import get_exit_code
from chainwatch.common.escaping import escape_to_ascii
from chainwatch.posterior.samples import samples
from chainwatch.posterior.samples_file import validate_samples_path, write_samples
from chainwatch.reporting.console import show_log
from chainwatch.reporting.streams import write_line


@show_log()
def run_command(args: Namespace) -> int:
    validate_samples_path(args.output)
    draws = samples(args.files, **get_options(args, "burn_in", "thin"))
    write_samples(draws, args.output, input_paths=args.files)
    write_line(escape_to_ascii(f"{args.output}: {len(draws)} samples | {draws.report}"), sys.stdout)
    return get_exit_code(draws.report.converged)
