"""Bound the memory of many fits, by releasing the statistics that are cheapest to rebuild."""

from chainwatch.watcher.fit_watcher import FitWatcher

DEFAULT_MAX_BYTES = 160 * 2**20
_MIN_CONCURRENT_READ_COUNT = 4  # of large files, even if they alone exceed the budget
_ACTIVE_FIT_WEIGHT = 10  # a fit without an outcome is far more likely to be evaluated again


class MemoryBudget:
    """The fit that is costliest to rebuild keeps its statistics, whatever their size."""

    def __init__(self, max_bytes: int = DEFAULT_MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._byte_counts: dict[FitWatcher, int] = {}
        self._total_bytes = 0

    def admits_poll(self, fit: FitWatcher) -> bool:
        """Return False if ``fit`` must wait until large files that are being read are done."""
        if self._total_bytes <= self._max_bytes or fit in self._byte_counts or not fit.is_reading:
            return True
        read_count = sum(holder.tracker.reader.has_backlog for holder in self._byte_counts)
        return read_count < _MIN_CONCURRENT_READ_COUNT

    def record_usage(self, fit: FitWatcher) -> None:
        """Measure ``fit`` after a poll, and release others or itself as the budget requires."""
        self.remove_fit(fit)
        reader = fit.tracker.reader
        byte_count = reader.memory_byte_count if reader.has_statistics else 0
        if byte_count:
            self._byte_counts[fit] = byte_count
            self._total_bytes += byte_count
        if self._total_bytes <= self._max_bytes or not byte_count:
            return
        *candidates, _ = sorted(self._byte_counts, key=_estimate_rebuild_cost)
        for candidate in candidates:
            if self._total_bytes > self._max_bytes and not candidate.is_reading:
                candidate.tracker.reader.release_statistics()
                self.remove_fit(candidate)

    def remove_fit(self, fit: FitWatcher) -> None:
        self._total_bytes -= self._byte_counts.pop(fit, 0)


def _estimate_rebuild_cost(fit: FitWatcher) -> int:
    weight = 1 if fit.stop_reason else _ACTIVE_FIT_WEIGHT
    return weight * fit.tracker.reader.rebuild_byte_count
