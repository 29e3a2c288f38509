"""Read the draws of evaluated runs again, a few columns at a time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from chainwatch.accumulator.column_selection import ColumnSelection
from chainwatch.monitor.evaluator import FitEvaluator
from chainwatch.monitor.full_read import reread_batches
from chainwatch.sources.run_input import RunInput
from chainwatch.sources.text.weighted import WeightedSource
from chainwatch.stats.arrays import Floats

# Weighted rows expand to this many steps each, within bounds that are far above any useful ESS.
_EXPANDED_STEPS_PER_ROW = 10
_MIN_EXPANDED_STEP_COUNT = 2**20
_MAX_EXPANDED_STEP_COUNT = 2**23
_MAX_RESIDENT_BYTES = 128 * 2**20  # of draws that are read at a time


class DrawReader:
    """Gives the draws of ``inputs``, whose statistics ``evaluator`` holds."""

    def __init__(self, inputs: Sequence[RunInput], evaluator: FitEvaluator) -> None:
        self._inputs = inputs
        self._evaluator = evaluator

    @property
    def min_thin(self) -> int:
        """A small file of weights may stand for more steps than memory holds."""
        sources = [item.source for item in self._inputs if isinstance(item.source, WeightedSource)]
        step_limit = _EXPANDED_STEPS_PER_ROW * sum(source.line_count for source in sources)
        step_limit = min(max(step_limit, _MIN_EXPANDED_STEP_COUNT), _MAX_EXPANDED_STEP_COUNT)
        step_count = sum(source.consumed_step_count for source in sources)
        return max(1, math.ceil(step_count / step_limit))

    def iterate_columns(
        self, burn_ins: Sequence[int], include_log_prob: bool = False
    ) -> Iterator[list[Floats]]:
        """Yield each run's (walkers, steps): of log_prob if requested, then of each parameter."""
        thin = self.min_thin
        draw_count = sum(
            len(accumulator.selection.walker_indices) * accumulator.step_count
            for accumulator in self._evaluator.accumulators
        )
        column_count = len(self._evaluator.selection.column_indices)
        for columns in split_columns(column_count, draw_count // thin):
            runs = self.read_runs(burn_ins, columns, thin)
            first_index = -1 if include_log_prob and not columns.start else 0
            for index in range(first_index, len(runs[0]) - 1):
                yield [run[index] for run in runs]
            del runs  # before the next part is allocated

    def read_runs(self, burn_ins: Sequence[int], columns: slice, thin: int = 1) -> list[Floats]:
        """Return `read_columns` for a range of the evaluated columns of each run."""
        runs: list[Floats] = []
        for run_input, accumulator in zip(self._inputs, self._evaluator.accumulators, strict=True):
            selection = accumulator.selection.slice_columns(columns)
            values = read_columns(run_input, selection, burn_ins[len(runs)], thin)
            runs += [values[:, walkers] for walkers in selection.run_slices]
        return runs


def split_columns(column_count: int, draw_count: int) -> Iterator[slice]:
    """Yield ranges of columns that fit in memory together, with ``draw_count`` draws each."""
    width = max(1, _MAX_RESIDENT_BYTES // max(1, 8 * draw_count))
    return (slice(start, start + width) for start in range(0, column_count, width))


def read_columns(
    run_input: RunInput, selection: ColumnSelection, burn_in: int, thin: int = 1
) -> Floats:
    """Return the steps that ``get_chain`` would, as (columns and then log_prob, walkers, steps)."""
    start_step = burn_in + thin - 1
    step_count = len(range(start_step, run_input.consumed_step_count, thin))
    values = np.empty(
        (len(selection.column_indices) + 1, len(selection.walker_indices), step_count)
    )
    for batch in reread_batches(run_input, start_step, selection.required_parameters):
        with run_input.name_errors():
            selected = selection.select_draws(batch)
        thinned = selected[selected.get_row_indices(start_step, selected.stop_step, thin)]
        offset = len(range(start_step, batch.start_step, thin))
        target = values[..., offset : offset + len(thinned.chain)]
        target[:-1] = thinned.chain.T
        target[-1] = np.nan if thinned.log_prob is None else thinned.log_prob.T
    return values
