"""A chain of any length as a bounded list of equally long blocks of steps."""

import numpy as np

from chainwatch.accumulator.layout import check_shape_limits
from chainwatch.accumulator.snapshot import ChainSnapshot, count_strides
from chainwatch.stats.arrays import Floats, Ints
from chainwatch.stats.moments import Moments

_CACHED_VALUE_COUNT = 2**17  # reduced at once, so that the passes over them stay in the CPU cache
_MAX_REDUCED_VALUE_COUNT = 2**21  # reduced at once in a wide fit, which bounds its peak memory
_MIN_REDUCED_STEP_COUNT = 16  # fewer steps are buffered, as a reduction has a fixed cost
_MAX_BUFFERED_STEP_COUNT = 512
_RETAINED_DRAW_COUNT = 8192  # per column, over all walkers
_MIN_RETAINED_STEP_COUNT = 128
_ROW_PADDING = 8  # rows that lie a power of two apart compete for the same cache lines


class BlockAccumulator:
    """Running moments for each block, walker and column, and evenly spaced raw draws.

    When the list of blocks is full, neighbours merge and the block length doubles. Memory grows
    with the steps up to about 18 kB per walker and column (9 kB for wide fits), and no further.
    """

    def __init__(self, walker_count: int, parameter_count: int, has_log_prob: bool) -> None:
        check_shape_limits(walker_count, parameter_count)
        column_count = parameter_count + 1 if has_log_prob else parameter_count
        series_count = walker_count * parameter_count
        self._parameter_count = parameter_count
        self._block_capacity = _choose_block_capacity(series_count)
        self._draw_capacity = min(
            max(_RETAINED_DRAW_COUNT // walker_count, _MIN_RETAINED_STEP_COUNT),
            self._block_capacity,
        )
        self._steps_per_reduction = max(
            _CACHED_VALUE_COUNT // series_count,
            min(_MIN_REDUCED_STEP_COUNT, _MAX_REDUCED_VALUE_COUNT // series_count),
        )

        self._reduced_step_count = 0
        self._block_length = 1
        self._draw_stride = 1
        self._means, self._squares, self._draws = np.zeros((3, column_count, walker_count, 0))
        self._open_block = Moments(0, *np.zeros((2, column_count, walker_count)))
        self._move_counts = np.zeros((walker_count, self._block_capacity + 2))
        self._origin = np.zeros(column_count)
        self._last_draw = np.zeros((column_count, walker_count))
        self._last_nonfinite_step = np.full((column_count, walker_count), -1, np.intp)

        buffer_length = min(_MAX_BUFFERED_STEP_COUNT, self._steps_per_reduction)
        self._chain_buffer = np.empty((buffer_length, walker_count, parameter_count))
        self._log_prob_buffer = np.empty((buffer_length, walker_count))
        self._buffered_step_count = 0

    @property
    def step_count(self) -> int:
        return self._reduced_step_count + self._buffered_step_count

    @property
    def byte_count(self) -> int:
        """The memory that the arrays take."""
        return sum(array.nbytes for array in vars(self).values() if isinstance(array, np.ndarray))

    def add_step(self, coords: Floats, log_prob: Floats | None) -> int:
        """Copy one step, (walkers, parameters) and (walkers,). Returns the new step count."""
        row = self._buffered_step_count
        self._chain_buffer[row] = coords
        if log_prob is not None:
            self._log_prob_buffer[row] = log_prob
        self._buffered_step_count = row + 1
        if row + 1 == len(self._chain_buffer):
            self._flush_buffer()
        return self._reduced_step_count + self._buffered_step_count

    def add_steps(self, chain: Floats, log_prob: Floats | None) -> None:
        """Add steps, of shapes (steps, walkers, parameters) and (steps, walkers)."""
        if len(chain) < min(_MIN_REDUCED_STEP_COUNT, len(self._chain_buffer)):
            for step, coords in enumerate(chain):
                self.add_step(coords, None if log_prob is None else log_prob[step])
        else:
            self._flush_buffer()
            self._reduce_steps(chain, log_prob)

    def add_weighted_rows(self, rows: Floats, weights: Ints) -> None:
        """Add (rows, columns) of a single walker, each row counting as ``weights`` steps.

        The cost depends on the number of rows, not on their weights.
        """
        self._flush_buffer()
        row_stops = self._reduced_step_count + np.cumsum(weights)
        row_starts = row_stops - weights
        stop_step = int(row_stops[-1])
        self.reserve_steps(stop_step)
        with np.errstate(all="ignore"):
            if not self._reduced_step_count:
                self._set_first_draw(rows[:1].T)
            self._append_blocks(*self._compute_weighted_moments(rows, row_starts, row_stops))

        has_moved = np.any(np.vstack([self._last_draw.T, rows[:-1]]) != rows, axis=1)
        block_indices = row_starts // self._block_length
        self._move_counts[0] += np.bincount(block_indices, has_moved, self._move_counts.shape[1])
        if not np.isfinite(rows).all():
            nonfinite_steps = np.where(np.isfinite(rows), -1, row_stops[:, None] - 1).max(axis=0)
            previous_steps = self._last_nonfinite_step[:, 0]
            self._last_nonfinite_step[:, 0] = np.maximum(previous_steps, nonfinite_steps)
        stride = self._draw_stride
        draw_indices = np.arange(
            count_strides(int(row_starts[0]), stride), count_strides(stop_step, stride)
        )
        retained_rows = np.searchsorted(row_stops, draw_indices * stride, "right")
        self._draws[:, 0, draw_indices] = rows[retained_rows].T
        self._last_draw[:, 0] = rows[-1]

    def reserve_steps(self, step_count: int) -> None:
        """Adopt the block length that ``step_count`` steps need, which saves the merges between."""
        with np.errstate(all="ignore"):
            while step_count // self._block_length >= self._block_capacity:
                self._double_block_length()
        while step_count > self._draw_stride * self._draw_capacity:
            draw_count = count_strides(self._reduced_step_count, self._draw_stride)
            self._draws[..., : (draw_count + 1) // 2] = self._draws[..., :draw_count:2]
            self._draw_stride *= 2
        padded_capacity = self._block_capacity + _ROW_PADDING
        self._means = _grow_array(self._means, step_count, padded_capacity)
        self._squares = _grow_array(self._squares, step_count, padded_capacity)
        self._draws = _grow_array(self._draws, step_count, self._draw_capacity)

    def take_snapshot(self) -> ChainSnapshot:
        self._flush_buffer()
        step_count = self._reduced_step_count
        block_count = step_count // self._block_length
        all_blocks = Moments(self._block_length, self._means, self._squares)
        return ChainSnapshot(
            step_count=step_count,
            parameter_count=self._parameter_count,
            origin=self._origin,
            blocks=all_blocks.select_samples(slice(block_count)),
            move_counts=self._move_counts[:, : block_count + 1],
            draws=self._draws[..., : count_strides(step_count, self._draw_stride)],
            stride=self._draw_stride,
            last_draw=self._last_draw,
            last_nonfinite_step=self._last_nonfinite_step,
        )

    def _flush_buffer(self) -> None:
        row_count = self._buffered_step_count
        if row_count:
            self._buffered_step_count = 0
            self._reduce_steps(self._chain_buffer[:row_count], self._log_prob_buffer[:row_count])

    def _reduce_steps(self, chain: Floats, log_prob: Floats | None) -> None:
        """Split the steps into parts that fit in the CPU cache and align with the blocks."""
        self.reserve_steps(self._reduced_step_count + len(chain))
        arrays = [chain]
        if log_prob is not None and len(self._origin) > self._parameter_count:
            arrays.append(log_prob[..., None])
        max_row_count = max(self._steps_per_reduction, min(self._block_length, 64))
        with np.errstate(all="ignore"):
            if not self._reduced_step_count:
                self._set_first_draw(np.vstack([values[0].T for values in arrays]))
            start_row = 0
            while start_row < len(chain):
                row_count = min(len(chain) - start_row, max_row_count)
                if self._open_block.size or row_count < self._block_length:
                    row_count = min(row_count, self._block_length - self._open_block.size)
                else:
                    row_count -= row_count % self._block_length
                rows = slice(start_row, start_row + row_count)
                self._reduce_aligned_steps(
                    [np.ascontiguousarray(values[rows], float) for values in arrays]
                )
                start_row += row_count

    def _set_first_draw(self, draw: Floats) -> None:
        self._last_draw[:] = draw
        # Means of a date near 2.45e6 with a width of 1e-4 lose digits, unless the origin is nearby.
        coords = self._last_draw[: self._parameter_count]
        is_narrow = np.ptp(coords, axis=1) < 1e-3 * np.abs(coords[:, 0])
        self._origin[: self._parameter_count] = np.where(is_narrow, coords[:, 0], 0.0)

    def _reduce_aligned_steps(self, arrays: list[Floats]) -> None:
        """Add the chain and log_prob of complete blocks, or of steps that fit in the open block."""
        row_count, walker_count, _ = arrays[0].shape
        start_step = self._reduced_step_count
        group_length = min(row_count, self._block_length)
        group_count = row_count // group_length
        first_block = start_step // self._block_length
        first_draw = count_strides(start_step, self._draw_stride)

        moves = self._detect_moves(arrays[0]).reshape(group_count, group_length, walker_count)
        self._move_counts[:, first_block : first_block + group_count] += moves.sum(axis=1).T
        means, squares = np.empty((2, *self._last_draw.shape, group_count))
        column_ranges = (slice(self._parameter_count), slice(self._parameter_count, None))
        for columns, values in zip(column_ranges, arrays, strict=False):
            groups = values.reshape(group_count, group_length, walker_count, -1)
            moments = Moments.from_draws(groups, 1, self._origin[columns])
            means[columns] = moments.mean.T
            squares[columns] = moments.squares.T
            if not np.isfinite(moments.mean.sum()):
                is_nonfinite = ~np.isfinite(values)
                last_steps = start_step + row_count - 1 - is_nonfinite[::-1].argmax(axis=0)
                is_affected = is_nonfinite.any(axis=0)
                np.copyto(self._last_nonfinite_step[columns], last_steps.T, where=is_affected.T)
            retained_draws = values[-start_step % self._draw_stride :: self._draw_stride]
            self._draws[columns, :, first_draw : first_draw + len(retained_draws)] = (
                retained_draws.T
            )
            self._last_draw[columns] = values[-1].T
        self._append_blocks(np.full(group_count, group_length), means, squares)

    def _detect_moves(self, chain: Floats) -> Floats:
        """Return (steps, walkers) with 1 where the walker moved.

        The sum of a position's bit patterns changes with any coordinate, and is cheap to compare.
        """
        checksums = np.einsum("swp->sw", chain.view(np.int64))
        previous_checksums = self._last_draw[: self._parameter_count].view(np.int64).sum(axis=0)
        moves = np.empty(checksums.shape)
        moves[0] = checksums[0] != previous_checksums
        np.not_equal(checksums[1:], checksums[:-1], out=moves[1:])
        return moves

    def _compute_weighted_moments(
        self, rows: Floats, row_starts: Ints, row_stops: Ints
    ) -> tuple[Ints, Floats, Floats]:
        """Return the step count, means and squared deviations of each block that the rows touch."""
        start_step = self._reduced_step_count
        stop_step = int(row_stops[-1])
        length = self._block_length
        block_starts = np.arange(start_step // length * length, stop_step, length).clip(start_step)
        step_counts = np.diff(block_starts, append=stop_step)
        # A segment is the part of one row that lies in one block. It may be empty.
        segment_starts = np.sort(np.concatenate([row_starts, block_starts]))
        segment_lengths = np.diff(segment_starts, append=stop_step)
        segment_rows = np.searchsorted(row_stops, segment_starts, "right")
        first_segments = np.searchsorted(segment_starts, block_starts)
        segments_per_block = np.diff(first_segments, append=len(segment_rows))

        references = rows[segment_rows[first_segments]]
        deviations = rows[segment_rows] - np.repeat(references, segments_per_block, axis=0)
        weighted_deviations = deviations * segment_lengths[:, None]
        totals = np.add.reduceat(weighted_deviations, first_segments)
        square_totals = np.add.reduceat(weighted_deviations * deviations, first_segments)
        mean_deviations = totals / step_counts[:, None]
        means = references - self._origin + mean_deviations
        squares = square_totals - totals * mean_deviations
        return step_counts, means.T[:, None], squares.T[:, None]

    def _append_blocks(self, step_counts: Ints, means: Floats, squares: Floats) -> None:
        """Add the moments of successive blocks, all complete except the first and the last."""
        self._extend_open_block(Moments(int(step_counts[0]), means[..., 0], squares[..., 0]))
        if len(step_counts) > 1:
            first_block = self._reduced_step_count // self._block_length
            blocks = slice(first_block, first_block + len(step_counts) - 2)
            self._means[..., blocks] = means[..., 1:-1]
            self._squares[..., blocks] = squares[..., 1:-1]
            self._reduced_step_count += int(step_counts[1:-1].sum())
            self._extend_open_block(Moments(int(step_counts[-1]), means[..., -1], squares[..., -1]))

    def _extend_open_block(self, moments: Moments) -> None:
        """Add steps that fit in the unfinished block, and store it once it is complete."""
        block_index = self._reduced_step_count // self._block_length
        self._reduced_step_count += moments.size
        self._open_block = (
            self._open_block.merge_samples(moments) if self._open_block.size else moments
        )
        if self._open_block.size == self._block_length:
            self._means[..., block_index] = self._open_block.mean
            self._squares[..., block_index] = self._open_block.squares
            self._open_block = self._open_block._replace(size=0)

    def _double_block_length(self) -> None:
        length = self._block_length
        pair_count, has_unpaired_block = divmod(self._reduced_step_count // length, 2)
        if has_unpaired_block:
            index = 2 * pair_count
            block = Moments(
                length, self._means[..., index].copy(), self._squares[..., index].copy()
            )
            self._open_block = (
                block.merge_samples(self._open_block) if self._open_block.size else block
            )
        # One column at a time keeps the temporary arrays small.
        for means, squares in zip(self._means, self._squares, strict=True):
            blocks = Moments(length, means, squares)
            even_blocks = blocks.select_samples(slice(0, 2 * pair_count, 2))
            merged_blocks = even_blocks.merge_samples(
                blocks.select_samples(slice(1, 2 * pair_count, 2))
            )
            means[:, :pair_count] = merged_blocks.mean
            squares[:, :pair_count] = merged_blocks.squares
        merged_counts = self._move_counts[:, ::2] + self._move_counts[:, 1::2]
        self._move_counts = np.pad(merged_counts, ((0, 0), (0, merged_counts.shape[1])))
        self._block_length *= 2


def _choose_block_capacity(series_count: int) -> int:
    """Wide fits get fewer blocks, which bounds their memory and the cost of a report."""
    if series_count <= 4096:
        return 1024
    return 512 if series_count <= 200_000 else 256


def _grow_array(array: Floats, required_length: int, max_length: int) -> Floats:
    """Return ``array`` with a last axis of at least ``required_length``, up to ``max_length``."""
    length = array.shape[-1]
    if min(required_length, max_length) <= length:
        return array
    new_length = min(max_length, max(required_length, 3 * length))  # tripling keeps copies few
    new_array = np.zeros((*array.shape[:-1], new_length))
    new_array[..., :length] = array
    return new_array
