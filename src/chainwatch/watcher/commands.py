"""The user's commands. They run without a shell, and get their data as environment variables."""

import math
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from chainwatch.common.errors import InputError
from chainwatch.common.escaping import escape_control_characters
from chainwatch.common.log import logger
from chainwatch.common.serialization import JsonRecord, format_json_line
from chainwatch.reporting.sink import FitUpdate, ReportSink, WatchProgress

CommandLine = str | Sequence[str]

_MAX_VARIABLE_LENGTH = 100_000  # Linux refuses to start a program with a variable of 128 KiB
_STDERR_DESCRIPTOR = 2
_MAX_RUNNING_COUNT = 8
_ORDERING_SECONDS = 1.0  # for which a command holds back the next one of the same fit
_REAP_INTERVAL_SECONDS = 0.05


class UserCommand:
    """A command that is validated at once, and not days later. ``option`` names it in messages."""

    def __init__(self, command_line: CommandLine, option: str) -> None:
        self.option = option
        self._directory = os.getcwd()
        try:
            is_text = isinstance(command_line, str)
            self._words = shlex.split(str(command_line)) if is_text else list(command_line)
        except ValueError as error:
            raise InputError(
                f"cannot read the {option} command {command_line!r}: {error}"
            ) from None
        if not (self._words and shutil.which(self._words[0])):
            raise InputError(f"the {option} command was not found: {command_line!r}")

    def start_process(self, variables: Mapping[str, str]) -> subprocess.Popen[bytes] | None:
        """Return the process, or None after logging why it could not start."""
        try:
            # Its output goes to stderr, as stdout may be a stream of JSON.
            return subprocess.Popen(
                self._words,
                cwd=self._directory,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=_STDERR_DESCRIPTOR,
            )
        except OSError as error:
            logger.warning("the %s command failed: %s", self.option, error)
            return None

    def log_failure(self, exit_status: int, subject: str = "") -> None:
        if exit_status:
            message = "the %s command failed%s: exit status %d"
            logger.warning(message, self.option, f" for {subject}" if subject else "", exit_status)


def create_variables(record: JsonRecord, paths: Iterable[str], **values: str) -> dict[str, str]:
    """Return the variables ``CHAINWATCH_*`` for a report's ``record``, and for ``values``."""
    values |= {"files": os.pathsep.join(paths), "report": format_json_line(record)}
    values |= {key: str(record[key]) for key in ("steps", "burn_in", "thin") if key in record}
    return {
        f"CHAINWATCH_{key.upper()}": value
        for key, value in values.items()
        if len(os.fsencode(value)) < _MAX_VARIABLE_LENGTH
    }


class _QueuedCommand(NamedTuple):
    fit_name: str
    variables: dict[str, str]


class _RunningCommand(NamedTuple):
    fit_name: str
    start_time: float
    process: subprocess.Popen[bytes]


class EventCommandSink(ReportSink):
    """Runs ``command`` for each event, a few at a time, and never waits for one."""

    def __init__(self, command: UserCommand) -> None:
        self._command = command
        self._queue: list[_QueuedCommand] = []
        self._running: list[_RunningCommand] = []

    @property
    def unfinished_count(self) -> int:
        return len(self._queue) + len(self._running)

    def publish_update(self, update: FitUpdate, now: float) -> None:
        status = update.status
        for event in update.events:
            variables = create_variables(
                status.to_record() if status.name else status.report.as_dict(),
                status.run_paths,
                event=event.kind,
                message=escape_control_characters(event.message),
                file=status.path,
                group=status.group or "",
            )
            self._queue.append(_QueuedCommand(status.name, variables))

    def flush_output(self, progress: WatchProgress) -> None:
        self.advance_commands(progress.now)

    def advance_commands(self, now: float) -> None:
        """Collect the commands that have ended, and start those that may begin."""
        for command in list(self._running):
            exit_status = command.process.poll()
            if exit_status is not None:
                self._running.remove(command)
                self._command.log_failure(exit_status, command.fit_name)
        held_names = {
            command.fit_name
            for command in self._running
            if now < command.start_time + _ORDERING_SECONDS
        }
        waiting = []
        for queued in self._queue:
            if queued.fit_name in held_names or len(self._running) >= _MAX_RUNNING_COUNT:
                waiting.append(queued)
            elif process := self._command.start_process(queued.variables):
                self._running.append(_RunningCommand(queued.fit_name, now, process))
                held_names.add(queued.fit_name)
        self._queue = waiting
        interval = _REAP_INTERVAL_SECONDS if waiting else _ORDERING_SECONDS
        self.next_flush_time = now + interval if self.unfinished_count else math.inf
