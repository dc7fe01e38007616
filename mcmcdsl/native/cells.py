"""Cell lists: which particles lie within a cut-off of each other, in time linear in their number.

`geometry` holds the cut-off, then each axis's period, or 0 for an open axis, which is folded onto a
period of its own. A list starts with its length, or with -1 if the caller should visit every particle.
"""

import math

import numpy as np

from mcmcdsl.native.precompiled import FloatPointer, WordPointer

FEWEST = 48  # with fewer particles, visiting them all is quicker
GRID_HEADER = 16
GRID_PER_PARTICLE = 11  # its cell, the next in that cell, up to 8 cells, and room to spare

# The header: the cells along each axis, cells to a unit of length, periods and their inverses.
_CELLS, _DENSITY, _PERIOD, _INVERSE, _LAST_ROW, _LAST_SITE, _USABLE = 0, 3, 6, 9, 12, 13, 14
_MARGIN = 1 + 1e-9  # so that rounding never drops a pair that the model counts


def pairs(
    n: int,
    d: int,
    room: int,
    x: FloatPointer,
    geometry: FloatPointer,
    out: FloatPointer,
    grid: FloatPointer,
    blas: WordPointer,
) -> None:
    """Lists each close pair once, the later row first."""
    out[0] = -1
    _build(n, d, x, geometry, grid)
    limit, count = (geometry[0] * _MARGIN) ** 2, 0
    for i in range(n if grid[_USABLE] else 0):
        if count + n + 1 > room:
            return
        around = out[1 + room + count :]  # it is thinned out in place
        for k in range(_around(n, d, x[i * d :], grid, around)):
            j = int(around[k])
            out[1 + count], out[1 + room + count] = i + 1, j + 1
            count += (j < i) & (not _square(d, x[i * d :], x[j * d :], grid) > limit)
    if grid[_USABLE]:
        out[0] = count


def neighbours(
    n: int,
    d: int,
    site: int,
    row: int,
    present: FloatPointer,
    x: FloatPointer,
    geometry: FloatPointer,
    out: FloatPointer,
    grid: FloatPointer,
    blas: WordPointer,
) -> None:
    """Lists the earlier rows that are close to where `x` has a row; and from `out[n + 1]`, the later ones.

    Within a sweep, only that row may move.
    """
    if site and 0 <= site - grid[_LAST_SITE] <= 1:
        if grid[_USABLE]:
            _relocate(n, d, present, int(grid[_LAST_ROW]), grid)
    else:
        _build(n, d, present, geometry, grid)
    grid[_LAST_SITE], grid[_LAST_ROW] = site, row - 1
    if not grid[_USABLE]:
        out[0] = out[n + 1] = -1
        return
    point, around, later = x[(row - 1) * d :], out[2 * n + 2 :], out[n + 1 :]
    limit, below, above = (geometry[0] * _MARGIN) ** 2, 0, 0
    for k in range(_around(n, d, point, grid, around)):
        j = int(around[k]) + 1
        close = not _square(d, point, present[(j - 1) * d :], grid) > limit
        out[below + 1] = later[above + 1] = j
        below += close & (j < row)
        above += close & (j > row)
    out[0], later[0] = below, above


def _build(n: int, d: int, x: FloatPointer, geometry: FloatPointer, grid: FloatPointer) -> None:
    reach, most = geometry[0] * _MARGIN, math.floor((8.0 * n) ** (1 / d) / _MARGIN)
    usable = n >= FEWEST and 0 < reach < math.inf
    for axis in range(3):
        period = abs(geometry[1 + axis]) if axis < d else 0.0
        cells = min(most, period // reach) if period and usable else most
        usable = usable and (axis >= d or cells >= 3) and period < math.inf
        grid[_CELLS + axis] = cells if axis < d else 1
        grid[_DENSITY + axis] = cells / period if period else 1 / reach
        grid[_PERIOD + axis], grid[_INVERSE + axis] = period, 1 / period if period else 0.0
    grid[_USABLE] = usable and grid[_CELLS] * grid[_CELLS + 1] * grid[_CELLS + 2] > 2 * 3**d
    if grid[_USABLE]:
        cell_of, following = grid[GRID_HEADER:], grid[GRID_HEADER + n + 1 :]
        first, cell_of[n] = following[n:], -1  # what follows no row is no row
        for cell in range(int(grid[_CELLS] * grid[_CELLS + 1] * grid[_CELLS + 2])):
            first[cell] = -1
        for i in range(n):
            cell = _cell(d, x[i * d :], grid)
            cell_of[i], following[i], first[cell] = cell, first[cell], i


def _relocate(n: int, d: int, x: FloatPointer, i: int, grid: FloatPointer) -> None:
    cell_of, following = grid[GRID_HEADER:], grid[GRID_HEADER + n + 1 :]
    first = following[n:]
    cell = _cell(d, x[i * d :], grid)
    if cell != cell_of[i]:
        link = n + int(cell_of[i])  # `first` follows on from `following`
        while following[link] != i:
            link = int(following[link])
        following[link] = following[i]
        cell_of[i], following[i], first[cell] = cell, first[cell], i


def _along(axis: int, coordinate: float, grid: FloatPointer) -> int:
    cells, position = grid[_CELLS + axis], coordinate * grid[_DENSITY + axis]
    if not 0 <= position < cells:
        position %= cells
    return int(position) if 0 <= position < cells else 0


def _cell(d: int, point: FloatPointer, grid: FloatPointer) -> int:
    cell = 0
    for axis in range(d - 1, -1, -1):
        cell = cell * int(grid[_CELLS + axis]) + _along(axis, point[axis], grid)
    return cell


def _beside(cell: int, cells: int) -> int:
    return cell + cells if cell < 0 else cell - cells if cell >= cells else cell


def _around(n: int, d: int, point: FloatPointer, grid: FloatPointer, out: FloatPointer) -> int:
    """Writes the rows, from 0, in the cells around a point; and one more number after them."""
    after, first = grid[GRID_HEADER + n :], grid[GRID_HEADER + 2 * n + 1 :]
    wide, tall, deep = int(grid[_CELLS]), int(grid[_CELLS + 1]), int(grid[_CELLS + 2])
    a = _along(0, point[0], grid)
    b = _along(1, point[1], grid) if d > 1 else 0
    c = _along(2, point[2], grid) if d > 2 else 0
    left, right, count = _beside(a - 1, wide), _beside(a + 1, wide), 0
    for layer in range(c - (d > 2), c + (d > 2) + 1):
        for line in range(b - (d > 1), b + (d > 1) + 1):
            cells = first[(_beside(layer, deep) * tall + _beside(line, tall)) * wide :]
            count = _append(cells[left], after, out, count)
            count = _append(cells[a], after, out, count)
            count = _append(cells[right], after, out, count)
    return count


def _append(row: float, after: FloatPointer, out: FloatPointer, count: int) -> int:
    """Adds a cell's rows. The first two take no branch, as how many there are cannot be predicted."""
    for _ in range(2):
        out[count] = row
        count += row >= 0
        row = after[int(row) + 1]
    while row >= 0:
        out[count] = row
        count += 1
        row = after[int(row) + 1]
    return count


def _square(d: int, a: FloatPointer, b: FloatPointer, grid: FloatPointer) -> float:
    total = _gap(0, a, b, grid) ** 2
    if d > 1:
        total += _gap(1, a, b, grid) ** 2
    if d > 2:
        total += _gap(2, a, b, grid) ** 2
    return total


def _gap(axis: int, a: FloatPointer, b: FloatPointer, grid: FloatPointer) -> float:
    gap = a[axis] - b[axis]
    return float(gap - grid[_PERIOD + axis] * np.rint(gap * grid[_INVERSE + axis]))
