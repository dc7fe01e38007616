"""Elements, rows, slices and gathers."""

from sympy import Expr

from mcmcdsl.errors import ModelError, Span
from mcmcdsl.language import syntax as s
from mcmcdsl.lowering.context import Context
from mcmcdsl.lowering.values import Value
from mcmcdsl.symbolic import functions as f
from mcmcdsl.symbolic.nodes import NAN, ONE, Index, Read, Select
from mcmcdsl.symbolic.ranges import extent, never_negative
from mcmcdsl.symbolic.statements import When, ranges_of
from mcmcdsl.symbolic.trees import linear, unmarked, varies

FROM_ONE = "Indexes start at 1, and nothing wraps."


def subscripts(context: Context, node: s.Indexed, shape: tuple[Expr, ...] | None) -> tuple[Value, list[Expr]]:
    """The axes that the subscripts make, and the position that each gives. Index arrays go in step."""
    indices: list[Index] = []
    sizes: list[Expr] = []
    positions: list[Expr] = []
    gather: Value | None = None
    for axis, subscript in enumerate(node.subscripts):
        if isinstance(subscript, s.Slice):
            first, last = _ends(context, subscript, shape[axis] if shape else None)
            indices.append(Index("k"))
            sizes.append(context.size(extent(first, last), subscript.span))
            positions.append(linear(first + indices[-1] - 1))
            continue
        value = context.value(subscript)
        if value.rank and gather is None:
            gather = value = value.part()
            indices += value.indices
            sizes += value.shape
        elif gather:
            value = context.along(gather, value, subscript.span)
        positions.append(context.whole(value.expr, subscript.span, "an index"))
    return Value(ONE, tuple(indices), tuple(sizes), node), positions


def _ends(context: Context, node: s.Slice, size: Expr | None) -> tuple[Expr, Expr]:
    if node.first and node.last:
        return bound(context, node.first), bound(context, node.last)
    if size is None:
        raise ModelError("the length of this axis is not known yet", node.span, "Write the range: `1..K`.")
    return ONE, size


def bound(context: Context, node: s.Node) -> Expr:
    """One end of a range."""
    fix = "Run over the widest range, and choose with `a if condition else b`."
    end = context.fixed(context.scalar(node, "the end of a range"), node.span, "a range", fix)
    return context.whole(end, node.span, "the end of a range")


def indexed(context: Context, base: Value, node: s.Indexed) -> Value:
    if len(node.subscripts) > base.rank:
        axes = {0: "is one number", 1: "has one axis"}.get(base.rank, f"has {base.rank} axes")
        raise ModelError(f"too many indexes: {context.quote(base)} {axes}", node.span)
    axes_made, positions = subscripts(context, node, base.shape)
    if any(map(varies, positions)):
        base = context.stored(base, node.span)
    inside: list[Expr] = []
    for axis, subscript in enumerate(node.subscripts):
        position, size = positions[axis], base.shape[axis]
        if not varies(position):
            positions[axis] = _checked(context, base, position, size, subscript.span)
        elif not _domain_must_fit(context, base, position, size, subscript.span):
            inside.append(f.And(f.LessEqual(1, position), f.LessEqual(position, size)))
    rest = base.part(*positions)
    expr = Select(f.all_of(*inside), rest.expr, NAN)
    return Value(expr, axes_made.indices + rest.indices, axes_made.shape + rest.shape)


def at_least_one(context: Context, name: str, position: Expr, span: Span) -> Expr:
    if never_negative(unmarked(position) - 1, ranges_of(context.frames)):
        return position
    words = [f"{name} has no index ", position, *context.row(position, ", which comes from ")]
    return context.require(position, f.LessEqual(1, position), span, words, FROM_ONE)


def _checked(context: Context, base: Value, position: Expr, size: Expr, span: Span) -> Expr:
    name = context.quote(base)
    checked = at_least_one(context, name, position, span)
    if never_negative(unmarked(size - position), ranges_of(context.frames)):
        return checked
    source = context.row(position, "; it comes from ")
    words = [
        "index ",
        position,
        f" is past the end of {name}, whose shape is ",
        *context.shape_words(base.shape),
    ]
    return context.require(checked, f.LessEqual(position, size), span, [*words, *source])


def _domain_must_fit(context: Context, base: Value, position: Expr, size: Expr, span: Span) -> bool:
    """An index that is a discrete parameter needs no check at run time, unless a condition guards it."""
    read = unmarked(position)
    guarded = any(isinstance(frame, When) and varies(frame.condition) for frame in context.frames)
    if guarded or not isinstance(read, Read) or read.array not in context.program.named:
        return False
    if not any(parameter.array is read.array for parameter in context.program.parameters):
        return False
    lower, upper = read.array.bounds
    words = [
        f"`{read.array.label}` runs from ",
        lower,
        " to ",
        upper,
        f", but {context.quote(base)} from 1 to ",
        size,
    ]
    fits = f.all_of(f.LessEqual(1, lower), f.LessEqual(upper, size))
    context.demand(fits, span, words, f"Declare `{read.array.label}` with the type `int(1, K)`.")
    return True
