"""Rank-normalised split R-hat, ESS and MCSE (Vehtari and others, 2021), with moments and quantiles."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mcmcdsl.runs.autocorrelation import effective_size
from mcmcdsl.target import Floats, Ints, Variable

_CHUNK_VALUES = 1 << 17  # a chunk and its temporaries stay in the processor's cache
_MOST_THREADS = 8
_FEWEST_DRAWS = 4


class Diagnostics(NamedTuple):
    """One value for each quantity.

    `mcse` (of the mean), ESS and R-hat are NaN for a quantity that is constant, or has too few
    draws; everything is NaN for one with a NaN draw. Unlike ArviZ, one chain gets an R-hat, of its halves.
    """

    mean: Floats
    sd: Floats
    q5: Floats
    q50: Floats
    q95: Floats
    mcse: Floats
    ess_bulk: Floats
    ess_tail: Floats
    rhat: Floats


def diagnose(draws: Floats) -> Diagnostics:
    """Of draws shaped (chain, draw, quantity)."""
    chains, length, quantities = draws.shape
    table = np.full((len(Diagnostics._fields), quantities), np.nan)
    if not draws.size:
        return Diagnostics(*table)
    width = max(1, _CHUNK_VALUES // (chains * length))

    def fill(start: int) -> None:
        chunk = np.ascontiguousarray(draws[..., start : start + width], dtype=float)
        with np.errstate(all="ignore"):
            _diagnose_chunk(chunk.transpose(2, 0, 1).copy(), Diagnostics(*table[:, start : start + width]))

    starts = range(0, quantities, width)
    if len(starts) > 2:
        from concurrent.futures import ThreadPoolExecutor

        from threadpoolctl import threadpool_limits

        with threadpool_limits(1), ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            list(pool.map(fill, starts))
    else:
        for start in starts:
            fill(start)
    return Diagnostics(*table)


def diagnose_circular(draws: Floats, period: tuple[float, float]) -> Diagnostics:
    """Of quantities on the circle [a, b): draws are unrolled about their circular mean.

    Quantiles are wrapped back, so `q5` lies above `q95` when the seam is between them.
    """
    start, width = period[0], period[1] - period[0]
    if not draws.size:
        return diagnose(draws)
    radius = width / math.tau
    with np.errstate(all="ignore"):
        first = draws[0, 0]  # measuring from a draw keeps a constant exact
        centre = first + radius * np.angle(np.exp(1j * (draws - first) / radius).sum(axis=(0, 1)))
        offsets = (draws - centre + width / 2) % width - width / 2
        shortfall = 2 * np.mean(np.sin(offsets / (2 * radius)) ** 2, axis=(0, 1))  # 1 - resultant length
        found = diagnose(offsets)
        across = diagnose(np.sin(offsets / radius))
        mean, q5, q50, q95 = (
            start + (centre + offset - start) % width for offset in (0, found.q5, found.q50, found.q95)
        )
        sd = radius * np.sqrt(-2 * np.log1p(-shortfall))
        mcse = np.minimum(radius * across.mcse / (1 - shortfall), width / 2)
    return found._replace(mean=mean, sd=sd, q5=q5, q50=q50, q95=q95, mcse=mcse)


def diagnose_variables(variables: Iterable[Variable], draws: Mapping[str, Floats]) -> dict[str, Diagnostics]:
    """Of each variable that has draws, shaped (chain, draw, *shape); elements in row-major order."""
    found = {}
    scalars: list[str] = []  # diagnosed together, since a call costs far more than a quantity
    for variable in variables:
        if variable.name not in draws:
            continue
        flat = draws[variable.name].reshape(*draws[variable.name].shape[:2], variable.size)
        if variable.period:
            found[variable.name] = diagnose_circular(flat, variable.period)
        elif variable.axes or flat.size > _CHUNK_VALUES:
            found[variable.name] = diagnose(flat)
        else:
            scalars.append(variable.name)
    if scalars:
        table = np.array(diagnose(np.stack([draws[name] for name in scalars], axis=2)))
        found |= {name: Diagnostics(*table[:, k : k + 1]) for k, name in enumerate(scalars)}
    return found


def _diagnose_chunk(values: Floats, out: Diagnostics) -> None:
    """Fills `out` from (quantity, chain, draw)."""
    quantities, chains, length = values.shape
    half = length // 2
    whole = values.reshape(quantities, -1)
    split = np.delete(values, half, axis=2).reshape(quantities, -1) if length % 2 else whole
    ascending, order = _sorted(split)
    everything = np.sort(whole) if length % 2 else ascending

    (low, out.q5[:]), (middle, out.q50[:]), (high, out.q95[:]) = (
        _quantile(everything, level) for level in (0.05, 0.5, 0.95)
    )
    # Standardised, so that neither a large offset nor a large scale costs precision.
    spread = everything[:, -1] - everything[:, 0]
    origin = np.where(np.isfinite(middle), middle, 0)
    unit = np.where((spread > 0) & np.isfinite(spread), spread, 1)
    standard = (values - origin[:, None, None]) / unit[:, None, None]
    out.mean[:] = origin + unit * standard.mean(axis=(1, 2))
    if whole.shape[1] > 1:
        out.sd[:] = unit * standard.std(axis=(1, 2), ddof=1)

    if length >= _FEWEST_DRAWS:
        halves = (quantities, 2 * chains, half)
        standard = np.delete(standard, half, axis=2) if length % 2 else standard
        out.mcse[:] = out.sd / np.sqrt(effective_size(standard.reshape(halves)))
        tails = (effective_size((split <= cut[:, None]).astype(float).reshape(halves)) for cut in (low, high))
        out.ess_tail[:] = np.minimum(*tails)
        scores = _normal_scores(ascending, order).reshape(halves)
        folded_scores = _normal_scores(*_sorted(_folded(split, ascending))).reshape(halves)
        out.rhat[:] = np.fmax(_rhat(scores), _rhat(folded_scores))
        out.ess_bulk[:] = effective_size(scores)

    _blank(out[5:], everything[:, 0] == everything[:, -1])
    _blank(out, np.isnan(everything[:, -1]))


def _blank(columns: Sequence[Floats], where: np.ndarray) -> None:
    for column in columns:
        column[where] = np.nan


def _sorted(rows: Floats) -> tuple[Floats, Ints]:
    """Each row in ascending order, and the positions in the flattened array that its values came from."""
    starts = np.arange(len(rows))[:, None] * rows.shape[1]
    if not np.isfinite(rows).all():
        order = np.argsort(rows) + starts
        return rows.take(order), order
    # Sorting is several times quicker than argsort, so positions ride in the values' last bits.
    mask = (1 << rows.shape[1].bit_length()) - 1
    order = rows.view(np.int64) & ~mask
    order |= np.arange(rows.shape[1])
    order.view(float).sort()
    order &= mask
    order += starts
    ascending = rows.take(order)
    for k in np.flatnonzero((ascending[:, 1:] < ascending[:, :-1]).any(axis=1)):  # those bits mattered
        mended = np.argsort(ascending[k], kind="stable")
        ascending[k], order[k] = ascending[k, mended], order[k, mended]
    return ascending, order


def _quantile(ascending: Floats, level: float) -> tuple[Floats, Floats]:
    """The largest draw at or below the quantile, and the interpolated quantile."""
    position = level * (ascending.shape[1] - 1)
    below, above = ascending[:, math.floor(position)], ascending[:, math.ceil(position)]
    exact = (below == above) | np.isinf(below)
    return below, np.where(exact, below, below + position % 1 * (above - below))


def _folded(values: Floats, ascending: Floats) -> Floats:
    """Distances from the median of an even number of values."""
    middle = ascending.shape[1] // 2
    median = (ascending[:, middle - 1] + ascending[:, middle]) / 2
    return np.asarray(np.abs(values - np.where(np.isfinite(median), median, 0)[:, None]))


def _normal_scores(ascending: Floats, order: Ints) -> Floats:
    """The normal score of each value's rank, at the position that `order` gives. Ties share their rank."""
    count = ascending.shape[1]
    table = _score_table(count)
    ranked = np.tile(table[::2], len(ascending))
    repeats = np.zeros(ascending.shape, bool)
    np.equal(ascending[:, 1:], ascending[:, :-1], out=repeats[:, 1:])
    repeated = np.flatnonzero(repeats)
    if len(repeated):
        starts = np.flatnonzero(np.diff(repeated, prepend=-2) > 1)
        lengths = np.diff(starts, append=len(repeated))
        firsts = repeated[starts] - 1
        ranked[firsts] = shared = table[2 * (firsts % count) + lengths]
        ranked[repeated] = np.repeat(shared, lengths)
    scores = np.empty(ascending.size)
    scores[order.ravel()] = ranked
    return scores


@lru_cache(maxsize=1)
def _score_table(count: int) -> Floats:
    """Blom's normal scores of the ranks 1, 1.5, ... `count`; within 1e-7, by inverting a table of Phi."""
    grid = np.linspace(-7, 0, 8192)
    log_phi = np.log([math.erfc(z) / 2 for z in (-grid / math.sqrt(2)).tolist()])
    lower = np.interp(np.log((np.arange(count) / 2 + 5 / 8) / (count + 1 / 4)), log_phi, grid)
    return np.concatenate([lower, -lower[-2::-1]])


def _rhat(scores: Floats) -> Floats:
    length = scores.shape[2]
    means = scores.mean(axis=2)
    within = np.maximum(np.vecdot(scores, scores) - length * means**2, 0).mean(axis=1) / (length - 1)
    return np.asarray(np.sqrt(means.var(axis=1, ddof=1) / within + (length - 1) / length))
