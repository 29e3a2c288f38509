"""The process that writes a chain file: identify it, freeze it and end it."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from chainwatch.common.errors import InputError
from chainwatch.sources.file_signature import FileSignature

_LAUNCHER_NAMES = ("srun", "mpirun", "mpiexec", "orterun", "prterun", "hydra_pmi_proxy")
_MAX_MISS_COUNT = 30  # changes to the file during which the process was not seen to have it open
_CERTAIN_MISS_WEIGHT = 10  # of one during which the file was open for writing throughout
_PROBE_INTERVAL_SECONDS = 0.0003  # emcee has its file open for under a millisecond
_RESUME_SECONDS = 0.001  # for which a process that was frozen during a write may continue
_FREEZE_TIMEOUT_SECONDS = 2.0
_FROZEN_STATUSES = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP, psutil.STATUS_ZOMBIE)
# Resumes the sampler when its input closes, which happens however the watcher dies.
_RESUME_SCRIPT = 'trap "" INT TERM HUP QUIT; echo; read _; kill -CONT "$1"'


class UnsafeStopError(InputError):
    """No signal was sent, because it might have harmed the chain."""

    def __init__(self, pid: int, reason: str) -> None:
        super().__init__(
            f"process {pid} will get no signal: {reason}. "
            "Start the script with `chainwatch run`, and --discard or --stop-file."
        )


class WriterProcess:
    """The process ``pid``, which the user states to be the writer of ``path``."""

    def __init__(self, pid: int, path: str) -> None:
        self.pid = pid
        self.is_identified = False  # it has been seen with the file open for writing
        self._path = os.path.abspath(path)
        self._miss_count = 0
        if not psutil.LINUX:
            raise UnsafeStopError(pid, "a safe stop needs Linux")
        if pid == os.getpid():
            raise UnsafeStopError(pid, "it is the watcher itself")
        try:
            self._process = psutil.Process(pid)  # never a later process that reuses the PID
        except psutil.NoSuchProcess, ValueError:
            raise UnsafeStopError(pid, "there is no such process on this machine") from None
        if not self.is_alive:
            return
        properties = self._process.as_dict(["name", "open_files"])
        if properties["open_files"] is None:
            raise UnsafeStopError(pid, "it belongs to another user")
        if properties["name"].startswith(_LAUNCHER_NAMES):
            reason = f"{properties['name']} is a launcher, not the writer of {path}"
            raise UnsafeStopError(pid, reason)

    @property
    def is_alive(self) -> bool:
        with suppress(psutil.Error):
            return self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE
        return False

    def probe_open_files(self, seconds: float) -> None:
        """Try to see the process with the file open. Raises once another is certainly writing."""
        deadline = time.monotonic() + seconds
        with suppress(OSError, psutil.Error):
            counted_signature = FileSignature.from_path(self._path)
            while not self.is_identified and time.monotonic() < deadline and self.is_alive:
                signature = FileSignature.from_path(self._path)
                self.is_identified = self._has_file_open()
                if signature != counted_signature and not self.is_identified:
                    counted_signature = signature
                    self._count_miss(signature)
                time.sleep(_PROBE_INTERVAL_SECONDS)

    @contextmanager
    def freeze_between_writes(self) -> Iterator[bool]:
        """Freeze the process while its file is closed. Yields False if no such instant came."""
        with subprocess.Popen(
            ["/bin/sh", "-c", _RESUME_SCRIPT, "sh", str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as resumer:
            assert resumer.stdout
            resumer.stdout.readline()
            deadline = time.monotonic() + _FREEZE_TIMEOUT_SECONDS
            is_safe = self._freeze_process(deadline)
            while not is_safe and time.monotonic() < deadline:
                self._send_signal(signal.SIGCONT)
                time.sleep(_RESUME_SECONDS)
                is_safe = self._freeze_process(deadline)
            yield is_safe

    def terminate_process(self) -> None:
        """Call this while it is frozen, so that the signal acts before it can write again."""
        self._send_signal(signal.SIGTERM)

    def _count_miss(self, signature: FileSignature) -> None:
        is_certain = (
            signature.is_open_for_writing and FileSignature.from_path(self._path) == signature
        )
        self._miss_count += _CERTAIN_MISS_WEIGHT if is_certain else 1
        if self._miss_count > _MAX_MISS_COUNT:
            reason = (
                "it is not the writer of the file. Pass the PID of the sampler's Python process"
            )
            raise UnsafeStopError(self.pid, reason)

    def _freeze_process(self, deadline: float) -> bool:
        """Return whether all threads have stopped with the file closed."""
        self._send_signal(signal.SIGSTOP)
        with suppress(OSError, psutil.Error):
            while self.is_alive and time.monotonic() < deadline:
                threads = (psutil.Process(thread.id) for thread in self._process.threads())
                if all(thread.status() in _FROZEN_STATUSES for thread in threads):
                    is_marked_open = FileSignature.from_path(self._path).is_open_for_writing
                    return not (is_marked_open or self._has_file_open())
                time.sleep(_PROBE_INTERVAL_SECONDS)
        return False

    def _has_file_open(self) -> bool:
        resolved_path = os.path.realpath(self._path)
        open_files = self._process.open_files()
        return any(file.path == resolved_path and file.mode != "r" for file in open_files)

    def _send_signal(self, signal_number: int) -> None:
        with suppress(psutil.NoSuchProcess):
            self._process.send_signal(signal_number)
