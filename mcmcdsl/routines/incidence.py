"""For stencils, edge lists and gathers: a list, made in setup, of the passes that read each element."""

from collections.abc import Callable, Sequence
from math import prod

from sympy import Expr

from mcmcdsl.requests import Compute
from mcmcdsl.routines.validation import wherever_evaluated
from mcmcdsl.symbolic import functions as f
from mcmcdsl.symbolic.nodes import ONE, ZERO, Array, Index, Read, Reduction, Select, Sum, flat_position
from mcmcdsl.symbolic.statements import Accumulate, Ask, Define, Frames, Loop, Statement, When, nested
from mcmcdsl.symbolic.trees import facts, is_integral, rebuilt, substitute, varies


def listed(frames: Frames, body: Expr, array: Array, key: Sequence[Expr], setup: list[Statement]) -> Expr:
    """The sum of `body` over the passes that read the elements of `array` whose first indexes are `key`."""
    loops = [frame for frame in frames if isinstance(frame, Loop)]
    keys = prod(array.shape[: len(key)], start=ONE)
    count, row = (Array(label, (), integer=True).at() for label in ("reads", "row"))
    reads = Array("reads", (count, ONE + len(loops)), integer=True)

    def at_each_read(action: Callable[[Read], list[Statement]]) -> list[Statement]:
        def visit(node: Expr, _: Frames) -> list[Statement]:
            return action(node) if isinstance(node, Read) and node.array is array else []

        on_data = [frame for frame in frames if not (isinstance(frame, When) and varies(frame.condition))]
        return nested(on_data, *wherever_evaluated(body, frames, lambda e: array in facts(e).arrays, visit))

    def entry(read: Read) -> list[Statement]:
        cells = [flat_position(read.indices[: len(key)], array.shape), *(loop.index for loop in loops)]
        return [Accumulate(row, ONE), *(Define(reads.at(row, k + 1), cell) for k, cell in enumerate(cells))]

    starts, passes = Array("starts", (keys + 1,), integer=True), Array("passes", reads.shape, integer=True)
    setup += [Define(count, ZERO), *at_each_read(lambda _: [Accumulate(count, ONE)])]
    setup += [Define(row, ZERO), *at_each_read(entry)]
    setup.append(Ask(Compute("passes_by_element"), (*reads.shape, keys), (reads,), (starts, passes)))

    for frame in reversed(frames):
        body = (
            Select(frame.condition, body, 0) if isinstance(frame, When) and varies(frame.condition) else body
        )
    m = Index("m")
    body = substitute(body, {loop.index: passes.at(m, k + 2) for k, loop in enumerate(loops)})
    position = flat_position(key, array.shape)
    body = _looked_up(body, Loop([], m, ONE, starts.at(keys + 1)), setup)
    return Sum(body, m, starts.at(position + 1) + 1, starts.at(position + 2))


def _looked_up(body: Expr, rows: Loop, setup: list[Statement]) -> Expr:
    """With all that a pass takes from the data, the positions that it reads included, in one row of a table."""
    table = Array("neighbours", (rows.last, ONE))
    columns: dict[Expr, Expr] = {}
    flat: dict[Array, Array] = {}

    def column(expr: Expr) -> Expr:
        read = columns.setdefault(expr, table.at(rows.index, len(columns) + 1))
        return f.Whole(read) if is_integral(expr) else read

    def visit(node: Expr) -> Expr:
        only_row = facts(node).indices == {rows.index}
        if only_row and not varies(node):
            return column(node)
        if only_row and isinstance(node, Read) and node.array.view and not any(map(varies, node.indices)):
            array, (base, offset) = node.array, node.array.view
            window = flat.setdefault(
                array, base.window(array.label, (prod(array.shape),), offset, array.integer)
            )
            return window.at(column(flat_position(node.indices, array.shape) + 1))
        if isinstance(node, Reduction):
            return node.func(visit(node.args[0]), node.args[1], *map(visit, node.args[2:]))
        return rebuilt(node, map(visit, node.args))

    body = visit(body)
    table.shape = (rows.last, ONE * len(columns))
    setup += nested([rows], *(Define(read, value, speculative=True) for value, read in columns.items()))
    return body
