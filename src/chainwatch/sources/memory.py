"""A chain that is already in memory."""

from collections.abc import Generator, Sequence

from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.sources.base import ChainSource


class MemorySource(ChainSource):
    """Yields one batch, once."""

    def __init__(self, batch: StepBatch) -> None:
        super().__init__()
        self._batch = batch
        self.available_step_count = batch.stop_step
        self.is_finished = True

    @property
    def cached_batches(self) -> Sequence[StepBatch]:
        return [self._batch]

    def clone_source(self, parameters: slice) -> MemorySource:
        return MemorySource(self._batch)

    def _read_batches(self) -> Generator[StepBatch]:
        if self.layout is None:
            yield self._batch
