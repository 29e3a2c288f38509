"""Integrated autocorrelation times (tau), from draws or from the means of blocks of draws."""

from typing import NamedTuple

import numpy as np

from chainwatch.stats.arrays import Bools, Floats
from chainwatch.stats.autocovariance import choose_fft_length, compute_autocovariance
from chainwatch.stats.moments import Moments

SOKAL_WINDOW_FACTOR = 5  # the window's length in tau, as in emcee
# A lag-1 correlation below this is not noise, and Sokal's sum would stop at it.
_MAX_ANTITHETIC_CORRELATION = -0.1
_MIN_GEYER_DRAW_COUNT = 10  # keeps the lower bound of Geyer's tau at or below 1
_MAX_BATCH_VALUE_COUNT = 2**21  # of the columns that share one choice of the number of lags
_PREDICTION_WALKER_COUNT = 4  # enough to predict the number of lags
_MIN_LAG_FRACTION = 0.12  # of the series: enough for one of 50 tau, whatever the prediction
_PREDICTION_MARGIN = 1.2  # too few lags cost a second transform


class TauEstimate(NamedTuple):
    """Both arrays are (columns,), in steps, and NaN where Sokal's window did not close."""

    tau: Floats
    window_length: Floats


def compute_block_tau(
    blocks: Moments, totals: Moments, *, allow_geyer: bool = True, max_lag_count: int | None = None
) -> TauEstimate:
    """Estimate tau from ``blocks`` (columns, walkers, blocks), whose pooled moments are ``totals``.

    For blocks of one step this is emcee's estimate, over the walkers that moved. With
    ``allow_geyer``, a single or an antithetic chain gets Geyer's estimate instead. Sokal's window
    need not be searched beyond ``max_lag_count`` blocks.
    """
    column_count, walker_count, block_count = blocks.mean.shape
    tau = np.full(column_count, np.nan)
    window_length = np.full(column_count, np.nan)
    if block_count < 2:
        return TauEstimate(tau, window_length)
    has_moved = totals.squares > 0
    moved_counts = has_moved.sum(axis=1)
    weights = np.where(has_moved, float(blocks.size) ** 2 / totals.squares, 0)
    weights /= moved_counts[:, None]
    is_defined = np.isfinite(totals.squares).all(axis=1) & (moved_counts > 0)
    columns_per_batch = max(1, _MAX_BATCH_VALUE_COUNT // (walker_count * block_count))
    for first_column in range(0, column_count, columns_per_batch):
        columns = slice(first_column, first_column + columns_per_batch)
        series = _BlockSeries(
            blocks.size, blocks.mean[columns], totals.mean[columns], weights[columns]
        )
        tau[columns], window_length[columns] = _estimate_batch_tau(
            series, is_defined[columns], allow_geyer, max_lag_count or block_count
        )
    return TauEstimate(np.where(is_defined, tau, np.nan), window_length)


@np.errstate(all="ignore")
def compute_emcee_tau(draws: Floats) -> float:
    """Return emcee's tau for one parameter's (walkers, steps), or NaN if a walker never moved."""
    series = np.ascontiguousarray(draws[None], float)
    totals = Moments.from_draws(series)
    estimate = compute_block_tau(Moments(1, series, np.zeros(1)), totals, allow_geyer=False)
    return float(estimate.tau[0]) if np.all(totals.squares > 0) else np.nan


def compute_sokal_tau(correlations: Floats, block_length: int) -> TauEstimate:
    """Sum ``correlations`` (columns, lags) up to the window of Sokal (1997)."""
    partial_sums = 2 * correlations.cumsum(axis=1) - correlations[:, :1]
    # Block lags up to M weight the steps' lags fully up to M blocks, then taper over one more.
    taper_length = 0.5 if block_length > 1 else 0.0
    window_lengths = (np.arange(correlations.shape[1]) + taper_length) * block_length
    excess = window_lengths - SOKAL_WINDOW_FACTOR * partial_sums
    is_closed = excess[:, 1:] >= 0
    last_lag = is_closed.argmax(axis=1) + 1
    rows = np.arange(len(correlations))
    tau = partial_sums[rows, last_lag]
    if block_length > 1:
        # Interpolate to where the window closes within its last block.
        last_excess = excess[rows, last_lag]
        overshoot = last_excess / (last_excess - excess[rows, last_lag - 1])
        interpolated_tau = tau + overshoot * (partial_sums[rows, last_lag - 1] - tau)
        tau = np.where(last_lag > 1, interpolated_tau, tau)
    has_closed = is_closed.any(axis=1)
    window_length = np.where(has_closed, window_lengths[last_lag], np.nan)
    return TauEstimate(np.where(has_closed, tau, np.nan), window_length)


def compute_geyer_tau(correlations: Floats, draw_count: int) -> Floats:
    """Sum ``correlations`` (columns, lags) by the initial monotone sequence of Geyer (1992).

    This is Stan's estimator. Unlike Sokal's window, it is valid for antithetic chains, whose
    correlations alternate in sign.
    """
    pair_count = max(1, (correlations.shape[1] - 1) // 2)
    even_terms = correlations[:, : 2 * pair_count : 2]
    pair_sums = even_terms + correlations[:, 1 : 2 * pair_count : 2]
    is_final = pair_sums <= 0
    is_final[:, -1] = True
    final_pair = is_final.argmax(axis=1)
    is_included = np.arange(pair_count) < final_pair[:, None]
    total = np.sum(np.minimum.accumulate(pair_sums, axis=1), axis=1, where=is_included)
    rows = np.arange(len(correlations))
    final_term = even_terms[rows, final_pair]
    final_term = np.where(pair_sums[rows, final_pair] >= 0, final_term, np.maximum(final_term, 0))
    tau: Floats = np.maximum(2 * total - correlations[:, 0] + final_term, 1 / np.log10(draw_count))
    return tau


class _BlockSeries(NamedTuple):
    """Some columns' block means, with the weights that turn their products into correlations."""

    block_length: int
    block_means: Floats  # (columns, walkers, blocks)
    walker_means: Floats  # (columns, walkers)
    weights: Floats  # (columns, walkers)

    def compute_correlations(self, lag_count: int) -> Floats:
        return compute_autocovariance(self.block_means, self.walker_means, self.weights, lag_count)

    def predict_lag_count(self) -> float:
        """Return the length of Sokal's window in blocks, if the slowest column were AR(1)."""
        walkers = slice(_PREDICTION_WALKER_COUNT)
        deviations = self.block_means[:, walkers] - self.walker_means[:, walkers, None]
        squares = np.vecdot(deviations, deviations).sum(axis=1)
        products = np.vecdot(deviations[..., 1:], deviations[..., :-1]).sum(axis=1)
        tau = np.fmax.reduce((squares + products) / (squares - products), initial=0)
        return float(_PREDICTION_MARGIN * SOKAL_WINDOW_FACTOR * tau)


def _estimate_batch_tau(
    series: _BlockSeries, is_defined: Bools, allow_geyer: bool, max_lag_count: int
) -> TauEstimate:
    """Transform with few lags if those are likely to suffice, as the cost grows with them."""
    _, walker_count, block_count = series.block_means.shape
    lag_count = block_count
    if walker_count > 1:
        predicted_count = min(series.predict_lag_count(), max_lag_count)
        lag_count = int(max(2, _MIN_LAG_FRACTION * block_count, predicted_count))
        lag_count = min(block_count, choose_fft_length(block_count + lag_count) - block_count)
    correlations = series.compute_correlations(lag_count)
    estimate = compute_sokal_tau(correlations, series.block_length)
    if lag_count < max_lag_count and not np.isfinite(estimate.tau[is_defined]).all():
        correlations = series.compute_correlations(max_lag_count)
        estimate = compute_sokal_tau(correlations, series.block_length)

    is_antithetic = correlations[:, 1] < _MAX_ANTITHETIC_CORRELATION * correlations[:, 0]
    needs_geyer = is_antithetic | (walker_count == 1)
    if not (allow_geyer and needs_geyer.any()):
        return estimate
    # Geyer's sum may reach its last lag, which therefore must not depend on the prediction.
    short_lag_count = max(2, block_count // 4)
    is_short = estimate.window_length[is_defined] < short_lag_count * series.block_length
    geyer_lag_count = short_lag_count if walker_count > 1 and is_short.all() else block_count
    if correlations.shape[1] < geyer_lag_count:
        correlations = series.compute_correlations(geyer_lag_count)
    draw_count = max(_MIN_GEYER_DRAW_COUNT, series.block_length * block_count * walker_count)
    geyer_tau = compute_geyer_tau(correlations[:, :geyer_lag_count], draw_count)
    return estimate._replace(tau=np.where(needs_geyer, geyer_tau, estimate.tau))
