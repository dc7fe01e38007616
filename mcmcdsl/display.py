"""A model as plain SymPy, for people to read and to do algebra with."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import sympy
from sympy import Expr

from mcmcdsl.routines.readings import OwnReading
from mcmcdsl.symbolic import functions as f
from mcmcdsl.symbolic import nodes as n
from mcmcdsl.symbolic.nodes import INF, Array, Index, Read, Select, exact_algebra
from mcmcdsl.symbolic.program import Program
from mcmcdsl.symbolic.statements import (
    Call,
    Define,
    Frames,
    Loop,
    Statement,
    Term,
    When,
    arrays_read,
    arrays_written,
    expand,
    keep,
    leaves,
    walk,
    without_dead,
)
from mcmcdsl.symbolic.terms import total, without_terms
from mcmcdsl.symbolic.trees import bottom_up, by_age, facts, nodes, substitute

_INDEX_NAMES = "ijklmnpqrs"
_LARGEST_INLINED = 400  # nodes
Indexes = dict[Index, Any]


class Defined(sympy.Function):  # type: ignore[misc]
    """An element of a recurrence or a factorisation, as a function of its indexes and of parameters."""

    is_real = True

    def _eval_derivative(self, variable: Expr) -> Expr:
        return sympy.Derivative(self, variable, evaluate=False)


class _Shown(OwnReading):
    """Under the parameters' own names, and without the conditions that only repeat a support."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.windows = {}

    def resolved(self, expr: Expr) -> Expr:
        return super().resolved(bottom_up(_on_support)(expr))


def _on_support(node: Expr) -> Expr:
    implied = isinstance(node, Select) and node.args[2] == -INF
    return (
        node.args[1]
        if implied and not any(isinstance(each, n.Jump) for each in nodes(node.args[0]))
        else node
    )


class Formulas:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.parameters = {each.name: each.array for each in program.parameters}
        self._taken = {array.label for array in program.named | program.bound}
        self._symbol = cache(self._new_symbol)
        with exact_algebra():
            statements = keep(_Shown(program).statements(), _is_shown)
            self._result, self._definitions = _inlined(total(statements), without_terms(statements))
        self.expression: Expr = self._number(self._result, {})

    def derivative(self, name: str) -> Expr:
        sizes = [self._number(size, {}) for size in self.parameters[name].shape]
        return _without_deltas(sympy.diff(self.expression, self.variable(name)), sizes)

    def variable(self, name: str) -> Expr:
        """A parameter, or its general element."""
        array = self.parameters[name]
        letters = (letter for letter in "nmabcdefgh" if letter not in self._taken)
        indices = [sympy.Symbol(next(letters, "n0"), integer=True) for _ in array.shape]
        return self._symbol(array)[indices] if indices else self._symbol(array)

    def definitions(self) -> Iterator[tuple[Expr, Expr, list[tuple[Expr, Expr, Expr]]]]:
        """What the expression refers to: each element, its value, and the ranges of its indexes."""
        for frames, leaf in walk(self._definitions):
            indexes, ranges = self._ranges(frames)
            if isinstance(leaf, Define):
                value = leaf.value
                for frame in frames:
                    value = Select(frame.condition, value, n.NAN) if isinstance(frame, When) else value
                yield self._number(leaf.target, indexes), self._number(value, indexes), ranges
            elif isinstance(leaf, Call):
                operands = (sympy.Symbol(self._name(each.array)) for each in leaf.inputs)
                result = sympy.Symbol(self._name(leaf.outputs[0].array))
                yield result, sympy.Function(leaf.primitive.routine.__name__)(*operands), []

    def _ranges(self, frames: Frames) -> tuple[Indexes, list[tuple[Expr, Expr, Expr]]]:
        indexes: Indexes = {}
        ranges = []
        for loop in (frame for frame in frames if isinstance(frame, Loop)):
            ends = self._number(loop.first, indexes), self._number(loop.last, indexes)
            indexes = self._with_index(loop.index, indexes)
            ranges.append((indexes[loop.index], *ends))
        return indexes, ranges

    def _name(self, array: Array) -> str:
        return str(getattr(self._symbol(array), "name", None) or self._symbol(array).__name__)

    def _new_symbol(self, array: Array) -> Any:
        name = array.label
        while array not in self.program.named | self.program.bound and name in self._taken:
            name += "'"
        self._taken.add(name)
        if array.varying and array not in self.parameters.values():
            return type(name, (Defined,), {})
        return sympy.IndexedBase(name, real=True) if array.shape else sympy.Symbol(name, real=True)

    def _with_index(self, index: Index, indexes: Indexes) -> Indexes:
        used = self._taken | {symbol.name for symbol in indexes.values()} | {"n", "m"} - {index.label}
        name = next((each for each in (index.label, *_INDEX_NAMES) if each not in used), f"i{len(indexes)}")
        return indexes | {index: sympy.Symbol(name, integer=True)}

    def _read(self, read: Read, indexes: Indexes) -> Expr:
        symbol, indices = self._symbol(read.array), [self._number(each, indexes) for each in read.indices]
        if isinstance(symbol, type):
            needed = arrays_read(without_dead(self._definitions, [read.array]))
            return symbol(
                *indices,
                *(
                    sympy.Symbol(each.label, real=True)
                    for each in by_age(needed)
                    if each in self.parameters.values()
                ),
            )
        return symbol[indices] if indices else symbol

    def _number(self, expr: Expr, indexes: Indexes) -> Expr:
        if isinstance(expr, Index):
            return indexes[expr]
        if expr.is_Atom:
            return {INF: sympy.oo, n.NAN: sympy.nan}.get(expr, expr)
        if isinstance(expr, Read):
            return self._read(expr, indexes)
        if isinstance(expr, Select) or expr.func is f.Blend:
            then, otherwise = (self._number(arg, indexes) for arg in expr.args[1:])
            return sympy.Piecewise((then, self._truth(expr.args[0], indexes)), (otherwise, True))
        if isinstance(expr, f.TRUTH_VALUES):
            return sympy.Piecewise((1, self._truth(expr, indexes)), (0, True))
        if isinstance(expr, n.Reduction):
            inner = self._with_index(expr.args[1], indexes)
            body, *limits = (self._number(arg, inner) for arg in expr.args)
            kind = {n.Sum: sympy.Sum, n.Product: sympy.Product}.get(type(expr))
            return (
                kind(body, limits)
                if kind
                else sympy.Function("max" if isinstance(expr, n.Largest) else "argmax")(body, *limits)
            )
        args = [self._number(arg, indexes) for arg in expr.args]
        return _shown(expr)(*args) if isinstance(expr, f.Function) else expr.func(*args)

    def _truth(self, expr: Expr, indexes: Indexes) -> Any:
        if isinstance(expr, f.And | f.Or | f.Not):
            return _shown(expr)(*(self._truth(arg, indexes) for arg in expr.args))
        if isinstance(expr, f.IsNan):
            return sympy.Eq(sympy.Function("missing")(self._number(expr.args[0], indexes)), 1)
        if isinstance(expr, f.TRUTH_VALUES):
            return _shown(expr)(*(self._number(arg, indexes) for arg in expr.args))
        if isinstance(expr, Select):
            test, then, otherwise = (self._truth(arg, indexes) for arg in expr.args)
            return (test & then) | (~test & otherwise)
        return sympy.Ne(self._number(expr, indexes), 0)

    def text(self, latex: bool) -> str:
        show = sympy.latex if latex else str

        def equation(left: str, right: Expr, ranges: str = "") -> str:
            return f"\\[ {left} = {show(right)}{ranges} \\]" if latex else f"{left} = {show(right)}{ranges}"

        lines = [equation(r"\log p" if latex else "log density", self.expression)]
        for element, value, ranges in self.definitions():
            form = r", \quad {} = {}, \dots, {}" if latex else "  for {} in {}..{}"
            lines.append(
                equation(show(element), value, "".join(form.format(*map(show, each)) for each in ranges))
            )
        for parameter in self.program.parameters:
            if not parameter.domain.discrete:
                variable = show(self.variable(parameter.name))
                left = rf"\frac{{\partial \log p}}{{\partial {variable}}}" if latex else f"d/d {variable}"
                lines.append(equation(left, self.derivative(parameter.name)))
        return "\n\n".join(lines)


def _shown(function: f.Function) -> Any:
    return type(function).shown or sympy.Function(function.name)


def _is_shown(leaf: Statement) -> bool:
    return isinstance(leaf, Define | Call) or (
        isinstance(leaf, Term) and not isinstance(leaf.value, f.Barrier)
    )


def _inlined(result: Expr, statements: list[Statement]) -> tuple[Expr, list[Statement]]:
    """With every definition that is one formula written in its place."""
    formulas: dict[Array, Define] = {}
    written = [array for leaf in leaves(statements) for array in leaf.written()]
    operands = {read.array for leaf in leaves(statements) if isinstance(leaf, Call) for read in leaf.inputs}

    def expanded(node: Expr) -> Expr:
        if not isinstance(node, Read) or node.array not in formulas:
            return node
        formula = formulas[node.array]
        return substitute(formula.value, dict(zip(formula.target.indices, node.indices, strict=True)))

    for statement in statements:
        for leaf in leaves([statement]):
            if (
                isinstance(leaf, Define)
                and written.count(array := leaf.target.array) == 1
                and array not in operands
            ):
                value = bottom_up(expanded)(leaf.value)
                plain = all(isinstance(index, Index) for index in leaf.target.indices)
                small = facts(value).size <= _LARGEST_INLINED or not array.shape
                if plain and small and facts(value).arrays.isdisjoint(arrays_written([statement])):
                    formulas[array] = Define(leaf.target, value)
    result = bottom_up(expanded)(result)
    return result, without_dead(
        expand(statements, lambda leaf: [leaf.mapped(bottom_up(expanded))]), facts(result).arrays
    )


def _without_deltas(derivative: Expr, sizes: list[Expr]) -> Expr:
    """A sum over a whole axis, of which a Kronecker delta picks one term, is that term."""

    def picked(total: Any) -> Expr:
        body, (index, first, last), *outer = total.args
        deltas = [each for each in body.atoms(sympy.KroneckerDelta) if index in each.args]
        if first != 1 or last not in sizes or len(deltas) != 1 or body.xreplace({deltas[0]: 0}) != 0:
            return total
        term = body.xreplace({deltas[0]: 1}).xreplace({index: sum(deltas[0].args) - index})
        return picked(sympy.Sum(term, *outer)) if outer else term

    return derivative.replace(lambda node: isinstance(node, sympy.Sum), picked)
