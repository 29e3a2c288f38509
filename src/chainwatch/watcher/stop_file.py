"""The stop file, which ``chainwatch run --stop-file`` obeys."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from chainwatch.common.errors import InputError
from chainwatch.common.log import logger
from chainwatch.common.output_files import JsonFile
from chainwatch.common.serialization import JsonRecord
from chainwatch.watcher.fit_tracker import FitTracker
from chainwatch.watcher.stop_sequence import (
    SETTLING_DELAY_SECONDS,
    StopAction,
    get_signalled_reason,
)

PATH_PLACEHOLDER = "{path}"


class StopFile:
    """Lists the chains that are to stop. The fits in the groups of one file share it.

    The file is opened on first use, as the directory of a queued job may not exist yet.
    """

    def __init__(self, path: str, protected_paths: Iterable[str]) -> None:
        self._path = path
        self._protected_paths = tuple(protected_paths)
        self._file: JsonFile | None = None
        self._inherited_record: JsonRecord | None = None  # of a file that was there before
        self._records: dict[str, JsonRecord] = {}  # by fit name
        self._has_warned = False

    def open_file(self) -> JsonFile:
        """Raise an `InputError` if the path cannot be used."""
        if self._file is None:
            self._file = JsonFile(self._path, "stop file", self._protected_paths)
            if self._file.path.is_file():
                self._inherited_record = self._file.read_record()
        return self._file

    def review_inherited_file(self, tracker: FitTracker) -> None:
        """Remove a file from before the watch, unless it states the current verdict on this fit."""
        if (
            not tracker.growth.has_observation
            or tracker.is_verifying
            or tracker.is_content_uncertain
        ):
            return
        file = self._try_open_file(should_warn=tracker.growth.has_steps)
        record = self._inherited_record
        if file is None or record is None:
            return
        listed_ids = record.get("chains")
        is_listed = isinstance(listed_ids, list) and all(
            chain_id in listed_ids for chain_id in tracker.chain_ids
        )
        is_same_verdict = tracker.is_decided and record.get("converged") is tracker.report.converged
        if not (is_listed and is_same_verdict):
            self._inherited_record = None
            if file.remove_file():
                logger.info("removed the stale stop file %s", file.path)

    def add_request(self, fit_name: str, record: JsonRecord) -> None:
        """Write ``record``, which lists its chains under ``chains``."""
        self._records.pop(fit_name, None)
        self._records[fit_name] = record
        self._inherited_record = None
        self._write_requests()

    def remove_request(self, fit_name: str) -> None:
        if self._records.pop(fit_name, None) is None:
            return
        if self._records:
            self._write_requests()
        elif self._file and self._file.remove_file():
            logger.info("withdrew the stop file %s", self._file.path)

    def _write_requests(self) -> None:
        file = self._try_open_file(should_warn=True)
        records = list(self._records.values())
        chain_ids = [chain_id for record in records for chain_id in record["chains"]]
        if file and not file.write_record(records[-1] | {"chains": chain_ids}):
            # A full disk may still take an empty file, which also stops the run.
            with suppress(OSError), open(file.path, "x"):
                pass

    def _try_open_file(self, should_warn: bool) -> JsonFile | None:
        try:
            return self.open_file()
        except (InputError, OSError) as error:
            if should_warn and not self._has_warned:
                logger.warning("cannot use a stop file, so its run will not be stopped: %s", error)
                self._has_warned = True
            return None


class StopFileAction(StopAction):
    """Writes the stop file of one fit."""

    settling_seconds = SETTLING_DELAY_SECONDS

    def __init__(self, stop_file: StopFile, fit_name: str) -> None:
        self._stop_file = stop_file
        self._fit_name = fit_name
        self._written_step_count: int | None = None

    def observe_fit(self, tracker: FitTracker) -> None:
        self._stop_file.review_inherited_file(tracker)
        # A requeued job ignores a stop file that is older than itself, so new steps renew it.
        if self._written_step_count not in (None, tracker.report.steps):
            self.request_stop(tracker)

    def request_stop(self, tracker: FitTracker) -> bool:
        paths = [run_input.path for run_input in tracker.reader.inputs if run_input.path]
        record = replace(tracker.report, stop_reason=get_signalled_reason(tracker)).as_dict()
        self._stop_file.add_request(
            self._fit_name, record | {"files": paths, "chains": tracker.chain_ids}
        )
        self._written_step_count = tracker.report.steps
        return True

    def cancel_stop(self) -> None:
        self._written_step_count = None
        self._stop_file.remove_request(self._fit_name)
