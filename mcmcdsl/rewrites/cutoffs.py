"""A sum over pairs that vanishes beyond a cut-off runs over the close pairs only, found by cell lists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import permutations

import sympy
from sympy import Expr

from mcmcdsl.native import cells
from mcmcdsl.native.layout import LANES
from mcmcdsl.symbolic import functions as f
from mcmcdsl.symbolic.nodes import ONE, ZERO, Array, Largest, Read, Select, Sum
from mcmcdsl.symbolic.procedure import FIRST, SECOND, SITE, Procedure
from mcmcdsl.symbolic.ranges import never_negative
from mcmcdsl.symbolic.statements import (
    Call,
    Define,
    Primitive,
    Statement,
    arrays_written,
    fresh_indices,
    ranges_of,
    walk,
)
from mcmcdsl.symbolic.symmetry import unoriented
from mcmcdsl.symbolic.trees import bottom_up, facts, linear, substitute, varies

_PAIRS_EACH = 128  # the room for a particle's pairs; past it, all pairs are visited


@dataclass(frozen=True)
class _Reach:
    """Two rows of an array of positions, and how far apart they can be for a term to count."""

    array: Array
    rows: frozenset[Expr]
    periods: tuple[Expr, ...]  # 0 for an open axis
    radius: Expr


def use_cells(procedure: Procedure) -> Procedure:
    lister = _Lister(procedure.body)
    body: list[Statement] = []
    for statement in procedure.body:
        if isinstance(statement, Define) and not arrays_written([statement]) & facts(statement.value).arrays:
            statement = statement.mapped(bottom_up(lister.narrowed))
        body += [*lister.take_calls(), statement]
    result = bottom_up(lister.narrowed)(procedure.result)
    changed = replace(
        procedure, body=[*body, *lister.take_calls()], result=result, setup=[*procedure.setup, *lister.setup]
    )
    return changed.noting("a pair sum with a cut-off runs over cell lists") if lister.setup else changed


def _reach(term: Expr) -> _Reach | None:
    """Beyond which the term is 0."""
    if isinstance(term, f.Less | f.LessEqual):
        return _closer_than(*term.args)
    if isinstance(term, f.Not):
        inner = term.args[0]
        if isinstance(inner, f.Less | f.LessEqual):
            return _closer_than(*inner.args[::-1])
        return _reach(inner.args[0]) if isinstance(inner, f.Not) else None
    if isinstance(term, Select):
        test, then, otherwise = term.args
        branches = [(test, then), (f.Not(test), otherwise)]
        return _widest([_reach(when) or _reach(value) for when, value in branches if value != 0])
    if isinstance(term, f.Max) and 0 in term.args:  # a soft core: max(0, radius - distance)
        radius, moving = (
            sympy.Add(*(each for each in sympy.Add.make_args(sum(term.args)) if varies(each) == kind))
            for kind in (False, True)
        )
        return _closer_than(-moving, radius)
    if (term.is_Pow or isinstance(term, f.RealPower)) and term.args[1] > 0:
        return _reach(term.args[0])
    if term.is_Mul or isinstance(term, f.And):
        return next(filter(None, map(_reach, term.args)), None)
    return _widest(list(map(_reach, term.args))) if term.is_Add or isinstance(term, f.Or) else None


def _widest(reaches: list[_Reach | None]) -> _Reach | None:
    parts = [part for part in reaches if part]
    if len(parts) == len(reaches) and len({replace(part, radius=ZERO) for part in parts}) == 1:
        return replace(parts[0], radius=reduce(f.Max, (part.radius for part in parts)))
    return None


def _at_most(expr: Expr) -> Expr | None:
    """A bound on the size of a cut-off that differs from pair to pair, such as the sum of two radii."""
    if not facts(expr).indices:
        return f.Abs(expr)
    if isinstance(expr, Read):
        return _largest_cell(expr.array)
    rising = expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp > 0) or isinstance(expr, f.Sqrt | f.Abs)
    if isinstance(expr, f.Divide) and not facts(expr.args[1]).indices:
        rising = True
    parts = [_at_most(each) for each in (expr.args[1:] if isinstance(expr, Select) else expr.args)]
    if None in parts:
        return None
    if isinstance(expr, Select | f.Max | f.Min):
        return reduce(f.Max, parts)
    return expr.func(*parts) if rising else None


@lru_cache(maxsize=256)  # so that equal bounds compare equal
def _largest_cell(array: Array) -> Expr:
    indices = fresh_indices(array.shape)
    largest = f.Abs(array.at(*indices))
    for index, size in zip(indices[::-1], array.shape[::-1], strict=True):
        largest = Largest(largest, index, ONE, size)
    return largest


def _closer_than(distance: Expr, bound: Expr) -> _Reach | None:
    if varies(bound) or (facts(bound).indices and (bound := _at_most(bound)) is None):
        return None
    if isinstance(distance, f.Abs):
        squares, radius = [distance**2], bound
    elif isinstance(distance, f.Sqrt):
        squares, radius = sympy.Add.make_args(distance.args[0]), bound
    else:
        squares, radius = sympy.Add.make_args(distance), f.Sqrt(bound)
    periods: dict[tuple[Expr, ...], Expr] = {}
    between = set()
    for square in squares:
        gap = square.base if square.is_Pow and square.exp == 2 else ZERO
        gap = gap.args[0] if isinstance(gap, f.Abs) else gap
        gap, period = gap.args if isinstance(gap, f.Wrap) else (gap, ZERO)
        ends = dict(term.as_coeff_Mul() for term in gap.args) if gap.is_Add and len(gap.args) == 2 else {}
        a, b = ends.get(ONE), ends.get(-ONE)
        if not (isinstance(a, Read) and isinstance(b, Read) and a.array is b.array and a.indices):
            return None
        if a.indices[1:] != b.indices[1:] or varies(period) or facts(period).indices:
            return None
        periods[a.indices[1:]] = period
        between.add((a.array, frozenset([a.indices[0], b.indices[0]])))
    array, rows = between.pop()
    axes = [()] if len(array.shape) == 1 else [(ONE * k,) for k in range(1, len(squares) + 1)]
    whole_rows = array.shape[1:] in ((), (len(squares),)) and set(periods) == set(axes) and len(axes) <= 3
    few = array.shape[0].is_Integer and array.shape[0] < cells.FEWEST
    if between or not whole_rows or few or array.integer or not array.varying:
        return None
    return _Reach(array, rows, tuple(periods[axis] for axis in axes), radius)


def _within(index: Expr, first: Expr, last: Expr) -> Expr:
    return f.And(f.LessEqual(first, index), f.LessEqual(index, last))


class _Lister:
    def __init__(self, body: Sequence[Statement]) -> None:
        self.moved: dict[Expr, set[Expr]] = {}  # the rows that a move writes, by where their array lies
        for frames, leaf in walk(body):
            if isinstance(leaf, Define) and (view := leaf.target.array.view) and view[0] is SECOND:
                pinned = {i: first for i, (first, last) in ranges_of(frames).items() if first == last}
                self.moved.setdefault(view[1], set()).update(
                    substitute(each, pinned) for each in leaf.target.indices[:1]
                )
        self.setup: list[Statement] = []
        self.calls: list[Statement] = []
        self._lists: dict[_Reach, Array] = {}
        self._sides: dict[Expr, tuple[Sum, Array]] = {}  # each sum around a site, as written, and its list
        self._grids: dict[tuple[object, ...], tuple[Read, ...]] = {}

    def take_calls(self) -> list[Statement]:
        calls, self.calls = self.calls, []
        return calls

    def narrowed(self, total: Expr) -> Expr:
        if total.is_Add:
            return self._with_sides_joined(total)
        if not isinstance(total, Sum):
            return total
        if facts(total).indices == {SITE}:
            return self._around_site(total)
        return (
            self._over_pairs(total) if isinstance(total.args[0], Sum) and not facts(total).indices else total
        )

    def _geometry(self, reach: _Reach) -> Read:
        numbers = (reach.radius, *reach.periods)
        array = Array("geometry", (ONE * len(numbers),))
        self.setup += [Define(array.at(k + 1), each, speculative=True) for k, each in enumerate(numbers)]
        start: Read = array.at(1)
        return start

    def _over_pairs(self, total: Sum) -> Expr:
        body, j, *inner = total.args[0].args
        i, *outer = total.args[1:]
        reach = _reach(body)
        if reach is None or reach.rows != {i, j} or varies(sum((*inner, *outer))):
            return total
        x, count = reach.array, reach.array.shape[0]
        room = (_PAIRS_EACH + 1) * count + LANES
        listed = Array("pairs", (2 * room + 1,), varying=True, integer=True)
        inputs = (x.at(*[1] * len(x.shape)), self._geometry(reach))
        self.calls.append(
            Call(
                Primitive(cells.pairs, blas=False),
                (count, ONE * len(reach.periods), room),
                inputs,
                (listed.at(1), *_grid(reach)),
            )
        )

        def term(a: Expr, b: Expr) -> Expr:
            ordered = Select(_within(i, *outer), Select(_within(j, *inner), body, 0), 0)
            return substitute(ordered, {i: a, j: b})

        ranges = {i: tuple(outer), j: tuple(inner)}
        can_fall, can_rise = (not never_negative(gap, ranges) for gap in (j - i, i - j))
        can_tie = not (never_negative(i - j - 1, ranges) or never_negative(j - i - 1, ranges))

        def pair(m: Expr) -> Expr:
            later, earlier = listed.at(m + 1), listed.at(room + m + 1)
            return (term(later, earlier) if can_fall else ZERO) + (term(earlier, later) if can_rise else ZERO)

        close = Sum.over(listed.at(1), pair) + (Sum.over(count, lambda k: term(k, k)) if can_tie else ZERO)
        return Select(f.Less(listed.at(1), 0), total, close)

    def _around_site(self, total: Sum) -> Expr:
        body, j, first, last = total.args
        reach = _reach(body)
        if reach is None or j not in reach.rows or len(reach.rows) != 2 or reach.array.view is None:
            return total
        (row,), x, count = reach.rows - {j}, reach.array, reach.array.shape[0]
        offset = reach.array.view[1]
        if facts(row).indices != {SITE} or self.moved.get(offset) != {row}:
            return total
        key = replace(reach, rows=frozenset([row]))
        if key not in self._lists:
            listed = self._lists[key] = Array("neighbours", (count + 1 + LANES,), varying=True, integer=True)
            grid = self._grids.setdefault((offset, row, reach.periods, reach.radius), _grid(reach))
            present = FIRST.window(x.label, x.shape, offset)
            inputs = (*(each.at(*[1] * len(x.shape)) for each in (present, x)), self._geometry(reach))
            search, sizes = Primitive(cells.neighbours_in_plane, blas=False), [count, SITE, row]
            if (axes := len(reach.periods)) != 2:
                search, sizes = Primitive(cells.neighbours, blas=False), [ONE * axes, *sizes]
            self.calls.append(Call(search, tuple(sizes), inputs, (listed.at(1), *grid)))
        listed = self._lists[key]
        term = Select(_within(j, first, last), body, 0)
        apart = never_negative(first - row - 1, {}) or never_negative(row - last - 1, {})
        narrowed = _over_list(listed, term, j, total, ZERO if apart else substitute(term, {j: row}))
        if (first == 1 and linear(row - last) == 1) or (last == count and linear(first - row) == 1):
            self._sides[narrowed] = total, listed
        return narrowed

    def _with_sides_joined(self, total: Expr) -> Expr:
        """One pass over a list serves the earlier rows and the later, if a pair's order does not matter."""
        for a, b in permutations([each for each in total.args if each in self._sides], 2):
            (before, listed), (after, other) = self._sides[a], self._sides[b]
            body, j, first, _ = before.args
            alike = unoriented(body) == unoriented(substitute(after.args[0], {after.args[1]: j}))
            if alike and listed is other and first == 1 and after.args[2] != 1:
                rest = self._with_sides_joined(
                    sympy.Add(*(each for each in total.args if each not in (a, b)))
                )
                return rest + _over_list(listed, body, j, before + after, ZERO)
        return total


def _over_list(listed: Array, term: Expr, j: Expr, unlisted: Expr, own: Expr) -> Expr:
    close = Sum.over(listed.at(1), lambda m: substitute(term, {j: listed.at(m + 1)}))
    return Select(f.Less(listed.at(1), 0), unlisted, close + own)


def _grid(reach: _Reach) -> tuple[Read, ...]:
    sizes = cells.grid_sizes(reach.array.shape[0], len(reach.periods))
    return tuple(Array("grid", (size,), varying=True).at(1) for size in sizes)
