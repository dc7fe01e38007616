"""Write out short inner reductions, so that the loop around them can vectorise."""

from functools import reduce

import sympy
from sympy import Expr

from mcmcdsl.symbolic.functions import Max
from mcmcdsl.symbolic.nodes import Largest, Product, Sum
from mcmcdsl.symbolic.procedure import Procedure
from mcmcdsl.symbolic.trees import bottom_up, facts, linear, substitute

_LONGEST_INNER = 8
_LONGEST_OUTER = 3
_LARGEST = 700  # nodes
_JOIN = {Sum: sympy.Add, Product: sympy.Mul, Largest: lambda *items: reduce(Max, items)}


def unroll(procedure: Procedure) -> Procedure:
    return procedure.mapped(bottom_up(_unrolled))


def _unrolled(node: Expr) -> Expr:
    if type(node) not in _JOIN:
        return node
    body, index, first, last = node.args
    count = linear(last - first + 1)
    if not count.is_Integer or count > (_LONGEST_INNER if facts(node).indices else _LONGEST_OUTER):
        return node
    if count > 1 and count * facts(body).size > _LARGEST:
        return node
    again = bottom_up(_unrolled)  # a range inside may have become fixed
    items = [again(substitute(body, {index: first + k})) for k in range(count)]
    return _JOIN[type(node)](*items) if items else node.empty
