"""The read-only view of an accumulator, from which every statistic is computed."""

from dataclasses import dataclass, replace

import numpy as np

from chainwatch.stats.arrays import Floats, Ints
from chainwatch.stats.moments import Moments


@dataclass(frozen=True)
class ChainSnapshot:
    """The statistics of one run. Its arrays are views, valid until more steps are added.

    The columns are the parameters, followed by the log-probability if there is one.
    """

    step_count: int
    parameter_count: int
    origin: Floats  # (columns,), to be added to the blocks' means
    blocks: Moments  # (columns, walkers, blocks)
    move_counts: Floats  # (walkers, blocks + 1): accepted steps; the last block is unfinished
    draws: Floats  # (columns, walkers, retained): the steps 0, stride, 2 stride, ...
    stride: int
    last_draw: Floats  # (columns, walkers)
    last_nonfinite_step: Ints  # (columns, walkers), or -1 where all steps were finite

    @property
    def block_count(self) -> int:
        """The number of finished blocks."""
        return int(self.blocks.mean.shape[-1])

    @property
    def has_log_prob(self) -> bool:
        return len(self.origin) > self.parameter_count

    def select_series(
        self, parameter_indices: list[int], walker_indices: list[int] | slice = slice(None)
    ) -> ChainSnapshot:
        """Return the snapshot of the given parameters and walkers, with its log-probability."""
        columns = [*parameter_indices, *range(self.parameter_count, len(self.origin))]
        return replace(
            self,
            parameter_count=len(parameter_indices),
            origin=self.origin[columns],
            blocks=Moments(
                self.blocks.size,
                self.blocks.mean[columns][:, walker_indices],
                self.blocks.squares[columns][:, walker_indices],
            ),
            move_counts=self.move_counts[walker_indices],
            draws=self.draws[columns][:, walker_indices],
            last_draw=self.last_draw[columns][:, walker_indices],
            last_nonfinite_step=self.last_nonfinite_step[columns][:, walker_indices],
        )

    def truncate_blocks(self, block_count: int) -> ChainSnapshot:
        """Return the snapshot as it was after the first ``block_count`` blocks."""
        step_count = block_count * self.blocks.size
        draws = self.draws[..., : count_strides(step_count, self.stride)]
        return replace(
            self,
            step_count=step_count,
            blocks=self.blocks.select_samples(slice(block_count)),
            move_counts=np.pad(self.move_counts[:, :block_count], ((0, 0), (0, 1))),
            draws=draws,
            last_draw=draws[..., -1],
            last_nonfinite_step=np.minimum(self.last_nonfinite_step, step_count - 1),
        )


def count_strides(step_count: int, stride: int) -> int:
    """Return how many of the steps 0, stride, 2 stride, ... lie below ``step_count``."""
    return -(-step_count // stride)
