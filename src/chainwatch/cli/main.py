"""The entry point: parse the arguments, run the command, and turn errors into exit codes."""

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from importlib import import_module

from chainwatch.cli.arguments import build_parser
from chainwatch.cli.exit_codes import ExitCode
from chainwatch.common.errors import InputError, describe_error
from chainwatch.common.escaping import escape_control_characters

_Command = Callable[[Namespace], int]  # the function ``run_command`` of each command's module


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in ``argv``, by default ``sys.argv[1:]``, and return its exit code."""
    args = _parse_arguments(sys.argv[1:] if argv is None else list(argv))
    if "numpy" not in sys.modules and not _runs_user_code(args):
        # Idle BLAS threads spin, on cores that belong to the sampler.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    run_command = _import_command(args.command)
    try:
        return int(run_command(args))
    except (InputError, ModuleNotFoundError, OSError, MemoryError) as error:
        message = escape_control_characters(describe_error(error))
        print(f"chainwatch: error: {message}", file=sys.stderr)
        return ExitCode.USAGE_ERROR
    except Exception:
        sys.excepthook(*sys.exc_info())
        print("chainwatch: internal error: this is a bug in chainwatch", file=sys.stderr)
        return ExitCode.INTERNAL_ERROR
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED


def _parse_arguments(arguments: list[str]) -> Namespace:
    args = build_parser().parse_args(arguments)
    if args.command == "run":
        # argparse drops a "--" that directly follows the script, which may need it.
        preceding_argument = arguments[-len(args.args) - 1]
        if preceding_argument == "--":
            args.args = ["--", *args.args]
    return args


def _runs_user_code(args: Namespace) -> bool:
    """Return whether a user's script or command inherits the environment, which must not change."""
    if args.command == "watch":
        return bool(args.on_converged or args.on_event)
    return bool(args.command == "run")


def _import_command(name: str) -> _Command:
    # Imports create no garbage, and collections during them take a tenth of a small check's time.
    gc.disable()
    run_command: _Command = import_module(f"chainwatch.cli.{name}").run_command
    gc.freeze()
    gc.enable()
    return run_command
