"""What the form of an expression shows of its sign. NaN counts as having any."""

from sympy import Expr

from mcmcdsl.symbolic import functions as f
from mcmcdsl.symbolic.nodes import Read, Select, Sum, constant
from mcmcdsl.symbolic.special import Phi


def is_positive(expr: Expr) -> bool:
    """In exact arithmetic: it may still underflow."""
    if (value := constant(expr)) is not None:
        return value > 0
    if expr.is_Add:
        return all(map(is_non_negative, expr.args)) and any(map(is_positive, expr.args))
    if expr.is_Mul:
        return all(map(is_positive, expr.args))
    if expr.is_Pow or isinstance(expr, f.Sqrt | f.RealPower):
        return is_positive(expr.args[0])
    return isinstance(expr, f.Exp | f.Logistic | f.Softplus | f.Cosh | Phi)


def is_non_negative(expr: Expr) -> bool:
    if (value := constant(expr)) is not None:
        return value >= 0
    if expr.is_Add or expr.is_Mul:
        return all(map(is_non_negative, expr.args))
    if expr.is_Pow:
        return bool(expr.exp % 2 == 0) or is_non_negative(expr.base)
    if isinstance(expr, Sum):
        return is_non_negative(expr.args[0])
    if isinstance(expr, Select):
        return all(map(is_non_negative, expr.args[1:]))
    if isinstance(expr, Read):
        return is_non_negative(expr.array.bounds[0])
    return isinstance(expr, (f.Abs, f.Sqrt, f.RealPower, *f.TRUTH_VALUES)) or is_positive(expr)
