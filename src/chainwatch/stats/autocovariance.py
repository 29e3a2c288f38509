"""The autocovariance of many series at once, by the fast Fourier transform."""

import numpy as np

from chainwatch.stats.arrays import Floats

_CACHED_VALUE_COUNT = 2**15  # transformed at once, so that the spectra stay in the CPU cache
_ODD_FACTORS = (1, 3, 5, 9, 15, 25, 45)  # times a power of two, these give fast transforms


def choose_fft_length(min_length: int) -> int:
    """Return the smallest length of at least ``min_length`` that has a fast transform."""
    return min(factor << ((min_length - 1) // factor).bit_length() for factor in _ODD_FACTORS)


def compute_autocovariance(
    series: Floats, means: Floats, weights: Floats, lag_count: int
) -> Floats:
    """Return (columns, lags): the weighted sum over walkers of the lagged products of deviations.

    ``series`` is (columns, walkers, length). ``means`` and ``weights`` are (columns, walkers).
    """
    column_count, walker_count, length = series.shape
    fft_length = choose_fft_length(length + lag_count)
    row_count = max(2, _CACHED_VALUE_COUNT // fft_length)
    walkers_per_part = min(walker_count, row_count)
    columns_per_part = min(column_count, max(1, row_count // walker_count))
    # numpy transforms several rows at once only if it need not pad them itself.
    buffer = np.zeros((columns_per_part, walkers_per_part, fft_length))
    # The squares of the real and of the imaginary parts alternate.
    squares = np.zeros((column_count, 2 * (fft_length // 2 + 1)))
    for first_column in range(0, column_count, columns_per_part):
        columns = slice(first_column, first_column + columns_per_part)
        for first_walker in range(0, walker_count, walkers_per_part):
            part = (columns, slice(first_walker, first_walker + walkers_per_part))
            part_weights = weights[part]
            padded = buffer[: part_weights.shape[0], : part_weights.shape[1]]
            np.subtract(series[part], means[part][..., None], out=padded[..., :length])
            spectra = np.fft.rfft(padded).view(float)
            spectra *= spectra
            squares[columns] += np.vecmat(part_weights, spectra)
    power = squares[:, ::2] + squares[:, 1::2]
    return np.fft.irfft(power, fft_length)[:, :lag_count]
