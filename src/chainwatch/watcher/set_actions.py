"""The signals that concern all fits together."""

from collections.abc import Iterable, Sequence

from chainwatch.common.serialization import JsonRecord
from chainwatch.reporting.fit_status import FitStatus
from chainwatch.reporting.status_file import create_set_record
from chainwatch.watcher.commands import UserCommand, create_variables
from chainwatch.watcher.fit_watcher import FitWatcher
from chainwatch.watcher.stop_file import StopFile


class SetActions:
    """One stop file for many fits, and the command on convergence."""

    def __init__(
        self, stop_file: StopFile | None, command: UserCommand | None, is_each: bool
    ) -> None:
        self._stop_file = stop_file
        self._command = command
        self._is_each = is_each
        self._is_stop_requested = False

    def observe_fit(self, fit: FitWatcher) -> None:
        if self._stop_file:
            self._stop_file.review_inherited_file(fit.tracker)

    def request_stop(self, fits: Iterable[FitWatcher]) -> bool:
        """Write the stop file, if there is one that is not written yet. Returns whether it was."""
        if self._stop_file is None or self._is_stop_requested:
            return False
        fits = list(fits)
        statuses = [fit.create_status(fit.stop_reason) for fit in fits]
        chain_ids = [chain_id for fit in fits for chain_id in fit.tracker.chain_ids]
        record = self._create_record(statuses) | {
            "files": _list_paths(statuses),
            "chains": chain_ids,
        }
        self._stop_file.add_request("", record)
        self._is_stop_requested = True
        return True

    def cancel_stop(self) -> None:
        if self._stop_file and self._is_stop_requested:
            self._stop_file.remove_request("")
            self._is_stop_requested = False

    def run_command(self, statuses: Sequence[FitStatus]) -> None:
        """Run the command on convergence, and wait for it. This is the watch's last act."""
        if self._command:
            variables = create_variables(self._create_record(statuses), _list_paths(statuses))
            if process := self._command.start_process(variables):
                self._command.log_failure(process.wait())

    def _create_record(self, statuses: Sequence[FitStatus]) -> JsonRecord:
        return create_set_record(True, statuses) if self._is_each else statuses[0].report.as_dict()


def _list_paths(statuses: Sequence[FitStatus]) -> list[str]:
    return list(dict.fromkeys(path for status in statuses for path in status.run_paths))
