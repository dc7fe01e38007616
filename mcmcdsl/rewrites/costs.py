"""Which operations take much longer than a multiplication."""

from sympy import Expr

from mcmcdsl.symbolic import functions as f
from mcmcdsl.symbolic.nodes import Reduction
from mcmcdsl.symbolic.trees import nodes

_CHEAP = (
    *f.TRUTH_VALUES, f.Abs, f.Max, f.Min, f.Floor, f.Ceil, f.Round, f.Sign,
    f.Blend, f.Grouped, f.Frozen, f.Whole, f.Times, f.Barrier,
)  # fmt: skip


def is_slow_function(node: Expr) -> bool:
    return isinstance(node, f.Function) and not isinstance(node, _CHEAP)


def is_costly(expr: Expr) -> bool:
    return any(
        is_slow_function(node) or isinstance(node, Reduction) or (node.is_Pow and node.exp < 0)
        for node in nodes(expr)
    )
