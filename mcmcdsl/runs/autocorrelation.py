"""Effective sample size, by Geyer's initial monotone sequence (Vehtari and others, 2021, section 3.2)."""

import numpy as np

from mcmcdsl.target import Floats

# Most series are cut off within a few lags, and a few dot products cost far less than an FFT.
_DIRECT_LAGS = (8, 24, 64)


def effective_size(series: Floats) -> Floats:
    """The ESS of each quantity in (quantity, chain, draw). It overwrites `series`."""
    quantities, chains, length = series.shape
    means = series.mean(axis=2)
    series -= means[..., None]
    between = means.var(axis=1, ddof=1)
    covariances = _direct_covariances(series, range(1))
    times = np.ones(quantities)
    pending = np.flatnonzero(covariances[:, 0] + between != 0)
    covariances = covariances[pending]

    for lags in (*(lags for lags in _DIRECT_LAGS if lags < length), length):
        if not len(pending):
            break
        unfinished = series if len(pending) == quantities else series[pending]
        if lags <= _DIRECT_LAGS[-1]:
            more = _direct_covariances(unfinished, range(covariances.shape[1], lags))
            covariances = np.concatenate([covariances, more], axis=1)
        else:
            covariances = _all_covariances(unfinished)
        variance = covariances[:, :1]
        within = variance * length / (length - 1)
        correlations = 1 - (within - covariances) / (variance + between[pending, None])
        correlations[:, 0] = 1
        found, finished = _autocorrelation_times(correlations, length)
        times[pending] = np.maximum(found, 1 / np.log10(chains * length))
        pending, covariances = pending[~finished], covariances[~finished]
    return np.asarray(chains * length / times)


def _direct_covariances(series: Floats, lags: range) -> Floats:
    """Autocovariances at these lags, averaged over the chains: (quantity, lag)."""
    _, chains, length = series.shape
    products = [np.vecdot(series[..., : length - lag], series[..., lag:]) for lag in lags]
    return np.asarray(np.sum(products, axis=2).T / (chains * length))


def _all_covariances(series: Floats) -> Floats:
    length = series.shape[2]
    padded = min(base << (2 * length // base).bit_length() for base in (4, 5, 6))
    spectrum = np.fft.rfft(series, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    return np.asarray(np.fft.irfft(power, padded)[:, :length] / length)


def _autocorrelation_times(correlations: Floats, length: int) -> tuple[Floats, np.ndarray]:
    """Sums pairs of lags while they are positive; also says whether these lags were enough."""
    most = max(1, (length - 1) // 2)
    count = min(most, correlations.shape[1] // 2)
    even = correlations[:, 0 : 2 * count : 2]
    pairs = even + correlations[:, 1 : 2 * count : 2]
    ends = ~(pairs > 0)
    ends[:, -1] |= count == most
    end = ends.argmax(axis=1)
    rows = np.arange(len(end))
    total = np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=np.arange(count) < end[:, None])
    last = np.where(pairs[rows, end] < 0, np.maximum(even[rows, end], 0), even[rows, end])
    return 2 * total + last - 1, ends[rows, end]
