"""Move steps from the sources of one fit into its evaluator."""

from contextlib import closing
from typing import Self, Unpack

from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.errors import InputError, NotStartedError
from chainwatch.convergence.report import Report
from chainwatch.monitor.config import MonitorConfig, MonitorOptions
from chainwatch.monitor.draws import DrawReader
from chainwatch.monitor.evaluator import FitEvaluator
from chainwatch.monitor.full_read import read_all_batches
from chainwatch.sources.base import ChainSource
from chainwatch.sources.run_input import RunInput
from chainwatch.sources.run_locator import Groups, RunLocator, Runs
from chainwatch.sources.text.weighted import WeightedSource

MAX_POLL_BYTES = 16 * 2**20  # per source, so that a large file delays no other fit


class SourceReader:
    """Owns the inputs and the statistics of a fit, and restarts a run when its source does.

    The statistics can be released to save memory. Polls then only count steps and detect resets,
    until `rebuild_statistics` makes them read from step 0 again.
    """

    def __init__(self, locator: RunLocator, config: MonitorConfig) -> None:
        self.inputs = locator.locate_runs()
        self.evaluator = FitEvaluator(config, len(self.inputs))
        self.has_statistics = True
        self.has_backlog = False  # steps that are already in the files remain to be read
        self._locator = locator
        self._config = config
        self._earlier_reset_count = 0  # of inputs that have since been replaced
        self._consumed_byte_counts = [0] * len(self.inputs)

    @classmethod
    def from_options(
        cls, runs: Runs, group: Groups = None, **options: Unpack[MonitorOptions]
    ) -> SourceReader:
        config = MonitorConfig.from_options(options)
        return cls(RunLocator(runs, group, config.include_blobs), config)

    @property
    def sources(self) -> list[ChainSource]:
        """Those of the inputs whose files have begun."""
        return [run_input.source for run_input in self.inputs if run_input.source]

    @property
    def draw_reader(self) -> DrawReader:
        return DrawReader(self.inputs, self.evaluator)

    @property
    def reset_count(self) -> int:
        return self._earlier_reset_count + sum(item.reset_count for item in self.inputs)

    @property
    def is_caught_up(self) -> bool:
        return all(source.is_caught_up for source in self.sources)

    @property
    def retry_delay(self) -> float | None:
        """Seconds after which a poll may give more even if no file changes, or None."""
        if self.has_backlog:
            return 0.0
        delays = (source.retry_delay for source in self.sources)
        return min((delay for delay in delays if delay is not None), default=None)

    @property
    def memory_byte_count(self) -> int:
        """The memory that `release_statistics` would free."""
        cached_batches = [batch for source in self.sources for batch in source.cached_batches]
        cache_byte_count = sum(batch.byte_count for batch in cached_batches)
        return cache_byte_count + sum(item.byte_count for item in self.evaluator.accumulators)

    @property
    def rebuild_byte_count(self) -> int:
        """The bytes that `rebuild_statistics` would read."""
        return sum(self._consumed_byte_counts)

    def read_to_end(self) -> Self:
        """Read all that the sources now hold, waiting for a consistent read where necessary."""
        for index, run_input in enumerate(self.inputs):
            for batch in read_all_batches(run_input):
                self._add_batch(index, batch)
        return self

    def poll_sources(self) -> None:
        """Read what is new, without waiting. A missing or empty file is a run not yet begun."""
        self.has_backlog = False
        if any(
            item.source is None or isinstance(item.source, WeightedSource) for item in self.inputs
        ):
            self._relocate_inputs()
        for index, run_input in enumerate(self.inputs):
            try:
                self._poll_input(index, run_input)
            except FileNotFoundError, NotStartedError:
                self._reset_statistics(index)

    def request_full_read(self) -> None:
        for source in self.sources:
            source.request_full_read()

    def compute_report(self) -> Report:
        return self.evaluator.compute_report(self.draw_reader.iterate_columns)

    def release_statistics(self) -> None:
        self.has_statistics = False
        for index in range(len(self.inputs)):
            self.evaluator.reset_source(index)
        for source in self.sources:
            source.release_cache()

    def rebuild_statistics(self) -> None:
        self.has_statistics = True
        self.has_backlog = True
        for run_input in self.inputs:
            run_input.rewind_source()

    def _relocate_inputs(self) -> None:
        """The chains of one root appear one by one, and a restart may replace them."""
        inputs = self._locator.locate_runs()
        names = [run_input.name for run_input in inputs]
        if names == [run_input.name for run_input in self.inputs]:
            return
        self._earlier_reset_count = self.reset_count
        if any(item.consumed_step_count and item.name not in names for item in self.inputs):
            self._earlier_reset_count += 1
        self.inputs = inputs
        self.evaluator = FitEvaluator(self._config, len(inputs))
        self._consumed_byte_counts = [0] * len(inputs)

    def _poll_input(self, index: int, run_input: RunInput) -> None:
        byte_count = 0
        with closing(run_input.poll_batches()) as batches:
            for batch in batches:
                self._add_batch(index, batch)
                byte_count += batch.byte_count
                if byte_count >= MAX_POLL_BYTES:
                    self.has_backlog = True
                    return

    def _add_batch(self, index: int, batch: StepBatch) -> None:
        run_input = self.inputs[index]
        assert run_input.source
        if not batch.start_step:
            self._reset_statistics(index)
        self._consumed_byte_counts[index] += batch.byte_count
        if not self.has_statistics:
            run_input.source.release_cache()
            return
        try:
            with run_input.name_errors():
                self.evaluator.add_batch(batch, index, run_input.source.available_step_count)
                self._check_not_duplicate(index)
        except Exception:
            # The source is now ahead of the statistics.
            run_input.close_source()
            self._reset_statistics(index)
            raise

    def _reset_statistics(self, index: int) -> None:
        self.evaluator.reset_source(index)
        self._consumed_byte_counts[index] = 0

    def _check_not_duplicate(self, index: int) -> None:
        chain_ids = self.evaluator.chain_ids
        for other_index, chain_id in enumerate(chain_ids):
            if chain_id and chain_id == chain_ids[index] and other_index != index:
                other_name = self.inputs[other_index].name or "another run"
                raise InputError(
                    f"its first steps equal those of {other_name}, so it is not an independent run "
                    "(it is a copy, or has the same seed): pass only one of them"
                )
