"""Read the stop file that a watcher or the user writes."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress

from chainwatch.callback.outcome import FitOutcome, classify_outcome
from chainwatch.common.log import logger
from chainwatch.common.output_files import StrPath
from chainwatch.common.serialization import JsonRecord


class StopFileReader:
    """A file that exists at construction is stale, and is ignored until it is written again."""

    def __init__(self, path: StrPath) -> None:
        self._path = os.path.abspath(path)
        self._stale_signature = self._read_signature()
        self._logged_signature = self._stale_signature

    def read_request(self, step_count: int, chain_ids: Sequence[str | None]) -> FitOutcome | None:
        """Return the outcome that the file assigns to this run, or None if it requests no stop."""
        signature = self._read_signature()
        if signature in (None, self._stale_signature):
            return None
        record = self._read_record()
        if "chains" not in record:
            # A verdict on more steps than this run has is a verdict on an earlier run.
            if isinstance(record.get("steps"), int) and record["steps"] > step_count:
                return None
            self._stale_signature = signature  # so it stops only one fit
            return "unconverged"
        if all(chain_id and chain_id in record["chains"] for chain_id in chain_ids):
            return classify_outcome(record.get("converged") is True, record.get("stop_reason"))
        if signature != self._logged_signature:
            self._logged_signature = signature
            logger.info("the stop file %s is for another chain: sampling continues", self._path)
        return None

    def _read_record(self) -> JsonRecord:
        """Return an empty record for a file that is not JSON, such as one made by ``touch``."""
        with suppress(OSError, ValueError, TypeError), open(self._path, "rb") as file:
            return dict(json.load(file))
        return {}

    def _read_signature(self) -> tuple[int, int] | None:
        # NFS caches for half a minute that a file is missing, unless its directory is opened.
        with suppress(OSError):
            os.scandir(os.path.dirname(self._path)).close()
        with suppress(OSError):
            status = os.stat(self._path)
            return status.st_ino, status.st_mtime_ns
        return None
