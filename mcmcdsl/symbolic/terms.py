"""The terms of a program as one expression."""

from collections.abc import Sequence

import sympy
from sympy import Expr

from mcmcdsl.symbolic.nodes import ZERO, Select, Sum
from mcmcdsl.symbolic.statements import Loop, Statement, Term, When, keep


def total(statements: Sequence[Statement]) -> Expr:
    return sympy.Add(*map(_summed, statements))


def _summed(statement: Statement) -> Expr:
    if isinstance(statement, Loop):
        return Sum(total(statement.body), statement.index, statement.first, statement.last)
    if isinstance(statement, When):
        return Select(statement.condition, total(statement.body), 0)
    return statement.value if isinstance(statement, Term) else ZERO


def without_terms(statements: Sequence[Statement]) -> list[Statement]:
    return keep(statements, lambda leaf: not isinstance(leaf, Term))
