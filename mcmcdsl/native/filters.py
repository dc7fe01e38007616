"""Convolution of one plane by a sum of separable terms, a row at a time so that the work stays in cache.

A term is a column of weights followed by a row of them, both mirrored. Any kernel is such a sum, with a
term for each of its rows; one of low rank needs fewer.
"""

from typing import TypeAlias

from mcmcdsl.native.layout import FloatPointer
from mcmcdsl.native.precompiled import unordered_sums

EDGES = ("wrap", "zero", "reflect")
_WRAP, _ZERO = EDGES.index("wrap"), EDGES.index("zero")

Frame: TypeAlias = tuple[int, int, int, int, int]  # height and width of the plane, of the kernel; the edge


def source_of(padded: int, size: int, taps: int, edge: int) -> int:
    """The element that a position along a padded axis copies, or -1 if it is zero."""
    position = padded - (taps - 1) // 2
    if 0 <= position < size:
        return position
    if edge == _ZERO:
        return -1
    if edge == _WRAP:
        return position % size
    position %= 2 * size
    return min(position, 2 * size - 1 - position)


def pad_row(frame: Frame, row: FloatPointer) -> None:
    """Fills in the margins around the middle of a row."""
    _, width, _, taps, edge = frame
    left = (taps - 1) // 2
    for k in range(taps - 1):
        padded = k if k < left else k + width
        source = source_of(padded, width, taps, edge)
        row[padded] = row[left + source] if source >= 0 else 0.0


def fold_row(frame: Frame, row: FloatPointer) -> None:
    """The adjoint of `pad_row`."""
    _, width, _, taps, edge = frame
    left = (taps - 1) // 2
    for k in range(taps - 1):
        padded = k if k < left else k + width
        source = source_of(padded, width, taps, edge)
        if source >= 0:
            row[left + source] += row[padded]


def filter_plane(
    frame: Frame, count: int, terms: FloatPointer, x: FloatPointer, out: FloatPointer, row: FloatPointer
) -> None:
    height, width, tall, wide, edge = frame
    middle = row[(wide - 1) // 2 :]
    for i in range(height):
        clear(width, out[i * width :])
        for term in range(count):
            weights = terms[term * (tall + wide) :]
            clear(width, middle)
            for a in range(tall):
                if weights[a] != 0:
                    source = source_of(i + a, height, tall, edge)
                    if source >= 0:
                        add_scaled(width, weights[a], x[source * width :], middle)
            pad_row(frame, row)
            _slide(width, wide, weights[tall:], 1, row, out[i * width :])


def filter_plane_adjoint(
    frame: Frame,
    count: int,
    terms: FloatPointer,
    out_bar: FloatPointer,
    x_bar: FloatPointer,
    row: FloatPointer,
) -> None:
    height, width, tall, wide, edge = frame
    padded, spread = width + wide - 1, row[width + wide - 1 :]
    clear(padded + wide - 1, spread)
    for i in range(height):
        copy(width, out_bar[i * width :], spread[wide - 1 :])
        for term in range(count):
            weights = terms[term * (tall + wide) :]
            clear(padded, row)
            _slide(padded, wide, weights[tall:], -1, spread, row)
            fold_row(frame, row)
            for a in range(tall):
                if weights[a] != 0:
                    source = source_of(i + a, height, tall, edge)
                    if source >= 0:
                        add_scaled(width, weights[a], row[(wide - 1) // 2 :], x_bar[source * width :])


def weights_adjoint(
    frame: Frame, x: FloatPointer, out_bar: FloatPointer, kernel_bar: FloatPointer, row: FloatPointer
) -> None:
    height, width, tall, wide, edge = frame
    for padded in range(height + tall - 1):
        source = source_of(padded, height, tall, edge)
        if source >= 0:
            copy(width, x[source * width :], row[(wide - 1) // 2 :])
            pad_row(frame, row)
            for a in range(max(0, padded - height + 1), min(tall, padded + 1)):
                for b in range(wide):
                    slope = _dot(width, out_bar[(padded - a) * width :], row[b:])
                    kernel_bar[(tall - a) * wide - 1 - b] += slope


def clear(n: int, out: FloatPointer) -> None:
    for j in range(n):
        out[j] = 0.0


def copy(n: int, source: FloatPointer, out: FloatPointer) -> None:
    for j in range(n):
        out[j] = source[j]


@unordered_sums
def add_scaled(n: int, weight: float, source: FloatPointer, out: FloatPointer) -> None:
    for j in range(n):
        out[j] += weight * source[j]


@unordered_sums
def _dot(n: int, a: FloatPointer, b: FloatPointer) -> float:
    total = 0.0
    for j in range(n):
        total += a[j] * b[j]
    return total


@unordered_sums
def _slide(n: int, taps: int, weights: FloatPointer, step: int, row: FloatPointer, out: FloatPointer) -> None:
    """out[j] += the sum of w[b] row[j + b], with the weights read forwards (step 1) or backwards (-1)."""
    b, start = 0, 0 if step > 0 else taps - 1
    while b < taps:
        first, part = weights[start + step * b], row[b:]
        if first != 0 and b + 4 <= taps:  # four taps share a pass over `out`
            at = start + step * b
            second, third, fourth = weights[at + step], weights[at + 2 * step], weights[at + 3 * step]
            for j in range(n):
                out[j] += first * part[j] + second * part[j + 1] + third * part[j + 2] + fourth * part[j + 3]
            b += 3
        elif first != 0:
            add_scaled(n, first, part, out)
        b += 1
