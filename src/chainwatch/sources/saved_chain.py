"""Files that are loaded completely whenever they change: numpy's, and zeus's progress file."""

from collections.abc import Generator, Sequence

from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.clock import Clock
from chainwatch.common.errors import InputError
from chainwatch.sources.base import ChainSource, translate_read_errors
from chainwatch.sources.emcee.hdf5 import open_without_lock
from chainwatch.sources.file_signature import FileSignature
from chainwatch.sources.numpy_files import load_numpy_chain


class SavedChainSource(ChainSource):
    """A load counts only if the file did not change during it."""

    def __init__(self, path: str, clock: Clock) -> None:
        super().__init__()
        self._path = path
        self._clock = clock
        self._loaded_signature: FileSignature | None = None
        self._loaded_batch: StepBatch | None = None

    @property
    def cached_batches(self) -> Sequence[StepBatch]:
        return [self._loaded_batch] if self._loaded_batch else []

    def release_cache(self) -> None:
        self._loaded_batch = None

    def clone_source(self, parameters: slice) -> SavedChainSource:
        return SavedChainSource(self._path, self._clock)

    def _read_batches(self) -> Generator[StepBatch]:
        signature = FileSignature.from_path(self._path)
        is_being_saved = signature.is_being_saved(self._clock.get_epoch_time())
        if signature == self._loaded_signature or is_being_saved:
            return
        batch = self._load_unchanged_file(signature)
        if batch is None:
            return
        self._loaded_signature = signature
        self._loaded_batch = batch
        self.modified_time = signature.modified_time
        self.available_step_count = batch.stop_step
        self.is_finished = not signature.is_hdf5
        if not (self.last_step and batch.contains_draws(self.last_step)):
            yield batch
        elif batch.stop_step > self.consumed_step_count:
            yield batch.slice_steps(self.consumed_step_count, batch.stop_step)

    def _load_unchanged_file(self, signature: FileSignature) -> StepBatch | None:
        load_chain = _load_zeus_chain if signature.is_hdf5 else load_numpy_chain
        try:
            with translate_read_errors():
                batch = load_chain(self._path)
        except InputError:
            if FileSignature.from_path(self._path) == signature:
                raise
            return None
        return batch if FileSignature.from_path(self._path) == signature else None


def _load_zeus_chain(path: str) -> StepBatch:
    with open_without_lock(path) as file:
        # A kill between zeus's two writes leaves the chain longer, with its last rows unwritten.
        step_count = min(len(file["samples"]), len(file["logprob"]))
        return StepBatch.from_arrays(0, file["samples"][:step_count], file["logprob"][:step_count])
