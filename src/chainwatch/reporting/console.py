"""Show the log on the console, and in a terminal a table of parameters under each report."""

import logging
import os
import shutil
import sys
import textwrap
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from chainwatch.common.log import logger
from chainwatch.common.tables import format_aligned_table
from chainwatch.convergence.report import Report
from chainwatch.reporting.streams import is_terminal, write_line

_RESERVED_LINE_COUNT = 6  # of a terminal, for the log line, the table's header and the prompt
_MIN_ROW_COUNT = 3


@contextmanager
def show_log(quiet: bool = False, owns_stdout: bool = False) -> Iterator[None]:
    """Show the log on stderr within this block, or nothing if ``quiet``.

    A program that prints nothing else passes ``owns_stdout``. The log then goes to stdout, and a
    terminal's table is redrawn in place. Blocks may nest, and may overlap in several threads.
    """
    shared_handler = _QUIET_HANDLER if quiet else _CONSOLE_HANDLER
    shared_handler.acquire_handler(owns_stdout)
    try:
        yield
    finally:
        shared_handler.release_handler()


class _SharedHandler:
    """Keeps a handler on the logger from the start of the first block to the end of the last."""

    def __init__(self, is_quiet: bool) -> None:
        self._is_quiet = is_quiet
        self._block_count = 0
        self._cleanup = ExitStack()

    def acquire_handler(self, owns_stdout: bool) -> None:
        with _handler_lock:
            self._block_count += 1
            if self._block_count > 1:
                return
            # Without any handler, logging would print warnings to stderr.
            handler = logging.NullHandler() if self._is_quiet else _ConsoleHandler(owns_stdout)
            logger.addHandler(handler)
            self._cleanup.callback(logger.removeHandler, handler)
            if not self._is_quiet and logger.level == logging.NOTSET:
                logger.setLevel(logging.INFO)
                self._cleanup.callback(logger.setLevel, logging.NOTSET)

    def release_handler(self) -> None:
        with _handler_lock:
            self._block_count -= 1
            if self._block_count == 0:
                self._cleanup.close()


def _replace_handler_lock() -> None:
    """The thread that holds the lock at a fork does not exist in the child."""
    global _handler_lock
    _handler_lock = threading.RLock()


_handler_lock = threading.RLock()
_CONSOLE_HANDLER = _SharedHandler(is_quiet=False)
_QUIET_HANDLER = _SharedHandler(is_quiet=True)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_replace_handler_lock)


class _ConsoleHandler(logging.Handler):
    def __init__(self, owns_stdout: bool) -> None:
        super().__init__()
        self._owns_stdout = owns_stdout
        self._erase_sequence = ""  # removes the table that was drawn last

    def emit(self, record: logging.LogRecord) -> None:
        if _is_shown_by_user_handler(record):
            return
        stream = sys.stdout if self._owns_stdout else sys.stderr
        text = self._erase_sequence
        self._erase_sequence = ""
        report: Report | None = getattr(record, "report", None)
        is_final = bool(report and (report.stop_reason or report.converged))
        if report and report.names and (self._owns_stdout or is_final) and is_terminal(stream):
            lines = _format_report_lines(record.getMessage(), report)
            text += "\n".join(lines)
            if not is_final:
                self._erase_sequence = f"\x1b[{len(lines)}F\x1b[J"
        else:
            text += record.getMessage()
        write_line(text, stream)


def _is_shown_by_user_handler(record: logging.LogRecord) -> bool:
    root_handlers = logging.getLogger().handlers if logger.propagate else []
    return any(
        getattr(handler, "stream", None) in (sys.stdout, sys.stderr)
        and record.levelno >= handler.level
        for handler in (*logger.handlers, *root_handlers)
    )


def _format_report_lines(message: str, report: Report) -> list[str]:
    """Return ``message`` and the worst parameters, cut to the terminal's size."""
    width, height = shutil.get_terminal_size()
    header, *rows = report.build_table()
    row_count = max(_MIN_ROW_COUNT, height - _RESERVED_LINE_COUNT)
    worst_rows = [rows[index] for index in report.rank_parameters()[:row_count]]
    table_lines = format_aligned_table([header, *worst_rows]).splitlines()
    return [*textwrap.wrap(message, width - 1), *(line[: width - 1] for line in table_lines)]
