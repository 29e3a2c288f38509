"""What all fits of one `run`, callback or `attach` block share."""

from collections.abc import Sequence
from time import monotonic

from chainwatch.callback.options import SessionOptions, StopOptions
from chainwatch.callback.outcome import FitOutcome
from chainwatch.callback.registry import FitEntry, FitRegistry
from chainwatch.callback.stop_file import StopFileReader
from chainwatch.common.output_files import JsonFile
from chainwatch.convergence.report import Report
from chainwatch.reporting.progress_log import ProgressLog


class SamplingSession:
    """Owns the stop options, the stop file, the outputs and the registry of fits.

    ``enclosing`` is the session of the `attach` block in which this one is created. Its limits,
    its stop file and its outputs apply to this session's fits too.
    """

    def __init__(
        self, options: SessionOptions, enclosing: SamplingSession | None, steer: bool = False
    ) -> None:
        enclosing_stop_options = enclosing.stop_options if enclosing else None
        self.stop_options: StopOptions = StopOptions.from_options(options, enclosing_stop_options)
        self.is_steered: bool = steer or bool(enclosing and enclosing.is_steered)
        self.is_quiet = options.get("quiet", False)
        self.registry = FitRegistry()
        self._enclosing = enclosing
        self._on_report = options.get("on_report")
        self._stop_file: StopFileReader | None = None
        self._status_file: JsonFile | None = None

        stop_path = options.get("stop_file")
        if stop_path is not None and options.get("stop", True):
            self._stop_file = StopFileReader(stop_path)
        status_path = options.get("status")
        if status_path is not None:
            self._status_file = JsonFile(status_path, "status file")

    def __getstate__(self) -> dict[str, object]:
        """For a spawned worker. ``on_report`` may not be picklable, and is the parent's to call."""
        return vars(self) | {"_on_report": None}

    @property
    def has_status_file(self) -> bool:
        return any(session._status_file for session in self._list_nested_sessions())

    def read_stop_request(
        self, step_count: int, chain_ids: Sequence[str | None]
    ) -> FitOutcome | None:
        """Return what a stop file requests of this chain. The outermost session's prevails."""
        request = None
        for session in self._list_nested_sessions():
            if session._stop_file:
                request = session._stop_file.read_request(step_count, chain_ids) or request
        return request

    def register_fit(self, key: str, entry: FitEntry) -> None:
        for session in self._list_nested_sessions():
            session.registry.set_entry(key, entry)

    def publish_report(self, report: Report, running_key: str | None = None) -> None:
        """Pass ``report`` to the outputs. ``running_key`` is that of its fit, unless that ended."""
        for session in self._list_nested_sessions():
            session._write_status(report, running_key)
            if session._on_report:
                session._on_report(report)

    def publish_final_status(self) -> None:
        """Log the reports that workers have left to this process, and write the joint status."""
        if self.registry.is_in_worker:
            return
        last_report = None
        for key, entry in self.registry.get_counted_fits().items():
            last_report = entry.report or last_report
            if entry.report and not entry.is_logged:
                self.register_fit(key, entry._replace(is_logged=True))
                ProgressLog().log_report(entry.report, monotonic())
                self.publish_report(entry.report)
        if last_report:
            self._write_status(last_report, None)

    def _list_nested_sessions(self) -> list[SamplingSession]:
        """Return this session, and then those that enclose it."""
        if self._enclosing is None:
            return [self]
        return [self, *self._enclosing._list_nested_sessions()]

    def _write_status(self, report: Report, running_key: str | None) -> None:
        """The status says converged only if every other fit has converged too."""
        if self._status_file is None:
            return
        record = report.as_dict()
        if report.converged and self._has_unconverged_fit(running_key):
            record |= {"converged": False, "waiting_for": ["other fits"]}
        self._status_file.write_record(record)

    def _has_unconverged_fit(self, ignored_key: str | None) -> bool:
        entries = self.registry.get_counted_fits()
        entries.pop(ignored_key or "", None)
        return any(entry.outcome != "converged" for entry in entries.values())
