"""Matrices, laws and counts as users give them."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mcmcdsl.errors import DataError, ModelError
from mcmcdsl.finite.limits import MAX_STATES
from mcmcdsl.finite.product import Sparse
from mcmcdsl.target import Floats

_ROUNDING = 1e-5  # in a sum of probabilities that were typed


def stochastic(matrix: Any) -> Sparse:
    """A copy whose columns sum to 1 exactly."""
    cells = matrix if sparse.issparse(matrix) else _numbers(matrix, "a transition matrix")
    if cells.ndim != 2 or cells.shape[0] != cells.shape[1] or not cells.shape[0]:
        raise DataError(f"a transition matrix must be square, but this has the shape {list(cells.shape)}")
    if cells.shape[0] > MAX_STATES:
        raise DataError(f"the matrix has {cells.shape[0]:,} states, past the limit of {MAX_STATES:,}")
    if np.iscomplexobj(cells):
        raise DataError("a transition matrix must hold real numbers")
    copy = sparse.csr_array(cells, dtype=np.float64, copy=True)
    copy.sum_duplicates()
    copy.eliminate_zeros()
    entries = copy.tocoo()
    for k in np.flatnonzero(~(entries.data > 0))[:1]:
        place = f"row {entries.row[k] + 1}, column {entries.col[k] + 1}"
        found = "missing" if np.isnan(entries.data[k]) else f"{entries.data[k]:g}, not a probability"
        raise DataError(f"{place} of the matrix is {found}")
    sums = copy.sum(axis=0)
    for column in np.flatnonzero(np.abs(sums - 1) > _ROUNDING)[:1]:
        by_rows = np.abs(copy.sum(axis=1) - 1).max() <= _ROUNDING
        raise DataError(
            f"column {column + 1} of the matrix sums to {sums[column]:.10g}, not 1",
            fix="Column x holds the probabilities of going from x."
            + " Here the rows sum to 1: transpose it, or pass --rows." * bool(by_rows),
        )
    copy.data /= sums[copy.indices]
    return copy


def law(weights: ArrayLike, size: int, what: str) -> Floats:
    """Weights, scaled to sum to 1."""
    values = _numbers(weights, what)
    if values.shape != (size,):
        raise DataError(
            f"{what} needs one weight for each of {size:,} states, not the shape {list(values.shape)}"
        )
    if not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
        raise DataError(f"the weights of {what} must be finite, not negative, and not all 0")
    values /= values.max()
    return np.asarray(values / values.sum())


def count(value: Any, what: str) -> int:
    if not isinstance(value, Integral) or value < 0:
        raise ModelError(f"{what} must be a whole number from 0 up, not {value!r}")
    return int(value)


def _numbers(values: Any, what: str) -> Floats:
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise DataError(f"{what} must be an array of numbers") from None


def effort(value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) <= 1e6:
        raise ModelError(f"the effort must be a number above 0 and at most 1e6, not {value!r}")
    return float(value)
