"""Write lines to stdout and stderr, which may be closed pipes or shared with a progress bar."""

import os
import sys
from typing import TextIO


def write_line(text: str, stream: TextIO) -> None:
    """Write progress. A failure is ignored, as it must not end a run."""
    try:
        _write_and_flush(text, stream)
    except BrokenPipeError:
        _redirect_to_null(stream)
    except OSError, ValueError:
        pass


def write_result(text: str) -> None:
    """Write a result to stdout. A failure other than a closed pipe raises `OSError`."""
    try:
        _write_and_flush(text, sys.stdout)
    except (OSError, ValueError) as error:
        _redirect_to_null(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise OSError(f"cannot write the result: {error}") from None


def is_terminal(stream: TextIO) -> bool:
    is_open = not getattr(stream, "closed", True)
    return is_open and stream.isatty() and os.environ.get("TERM") != "dumb"


def _write_and_flush(text: str, stream: TextIO) -> None:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    # One write, with its newline, so that the lines of several workers do not interleave.
    line = text.encode(encoding, "backslashreplace").decode(encoding) + "\n"
    if tqdm := sys.modules.get("tqdm"):
        tqdm.tqdm.write(line, stream, end="", nolock=True)
    else:
        stream.write(line)
    stream.flush()


def _redirect_to_null(stream: TextIO) -> None:
    """Otherwise Python fails again when it flushes the stream at exit."""
    with open(os.devnull, "w") as null_file:
        os.dup2(null_file.fileno(), stream.fileno())
