"""Run a script or a module in this process, as the command ``python`` would."""

import os
import runpy
import shutil
import sys
import types
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path

from chainwatch.cli.exit_codes import ExitCode
from chainwatch.common.errors import InputError

Program = Callable[[], object]

_SHEBANG_SEARCH_BYTES = 4096
_SCRIPT_ERROR_EXIT_CODE = 1  # Python's, for an uncaught exception


def load_module(name: str) -> Program:
    """Return the program of ``python -m name``."""
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd()
    name_parts = name.split(".")
    if not (all(part.isidentifier() for part in name_parts) and find_spec(name_parts[0])):
        raise InputError(f"no module named {name}")
    # What `python -m` itself calls. runpy's public function drops __main__ before atexit runs.
    return partial(vars(runpy)["_run_module_as_main"], name)


def load_script(name: str) -> Program:
    """Return the program of a file, or else of a command on the PATH, such as a console script."""
    is_command = not os.path.exists(name)
    command_path = shutil.which(name) if is_command else None
    path = os.path.abspath(command_path or name)
    source = Path(path).read_bytes()
    # pip moves the interpreter to the second line if its path is too long for a shebang.
    first_lines = b"".join(source.splitlines()[:2])
    if is_command and b"python" not in first_lines[:_SHEBANG_SEARCH_BYTES]:
        raise InputError(f"{path} is not a Python script")
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    return partial(_execute_source, source, path)


def execute_program(program: Program, context: AbstractContextManager[None]) -> int:
    """Run ``program`` within ``context``, and return the exit code that Python would.

    The program's module remains ``__main__`` afterwards, for its atexit handlers.
    """
    main_module = types.ModuleType("__main__")
    sys.modules["__main__"] = main_module
    # A spawned worker knows the module by this name, as do the pickles that it sends back.
    sys.modules["__mp_main__"] = main_module
    try:
        with context:
            program()
    except SystemExit as error:
        if error.code is None or isinstance(error.code, int):
            return error.code or 0
        print(error.code, file=sys.stderr)
        return _SCRIPT_ERROR_EXIT_CODE
    except InputError:
        raise
    except (Exception, KeyboardInterrupt) as error:
        _print_traceback(error)
        return (
            ExitCode.INTERRUPTED
            if isinstance(error, KeyboardInterrupt)
            else _SCRIPT_ERROR_EXIT_CODE
        )
    return 0


def _execute_source(source: bytes, path: str) -> None:
    namespace = vars(sys.modules["__main__"])
    namespace.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    exec(compile(source, path, "exec", dont_inherit=True), namespace)


def _print_traceback(error: BaseException) -> None:
    """Omit the frames of this module, so that the traceback begins in the user's script."""
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_globals.get("__name__") == __name__:
        traceback = traceback.tb_next
    sys.excepthook(type(error), error.with_traceback(traceback), traceback)
