"""A model's formulas as MathML, which browsers set with no script, font or network."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import sympy
from latex2mathml.converter import convert
from sympy.printing.latex import LatexPrinter, greek_letters_set

from mcmcdsl.display import Formulas

_MOST_LINES = 40
_LINE_LENGTH = 110  # of LaTeX; shorter terms share a line


class _Printer(LatexPrinter):  # type: ignore[misc]
    """A name is one word, whatever its underscores and digits; only a Greek one becomes a letter."""

    def _deal_with_super_sub(self, string: str, style: str = "plain") -> str:
        name = string.rstrip("'")
        if name.lower() in greek_letters_set or len(name) == 1:
            return str(super()._deal_with_super_sub(name)) + string[len(name) :]
        return rf"\text{{{string}}}"

    def _hprint_Function(self, func: str) -> str:
        return self._deal_with_super_sub(func)


def mathml(formulas: Formulas) -> list[str]:
    """The log density, a few terms to a line, and then what it refers to."""
    lines = list(islice(_lines(formulas), _MOST_LINES + 1))
    lines[_MOST_LINES:] = [r"\vdots"] * (len(lines) > _MOST_LINES)
    return [convert(line, display="block") for line in lines]


def _lines(formulas: Formulas) -> Iterator[str]:
    show = _Printer({"mul_symbol": r"\,", "ln_notation": False}).doprint
    yield from _equation(r"\log p", formulas.expression, show)
    for element, value, ranges in formulas.definitions():
        *lines, last = _equation(show(element), value, show)
        yield from lines
        yield last + "".join(r", \quad {} = {}, \dots, {}".format(*map(show, each)) for each in ranges)


def _equation(left: str, right: sympy.Expr, show: Any) -> Iterator[str]:
    """Later lines are indented to the equals sign. Constant terms come last."""
    terms = sorted(sympy.Add.make_args(right), key=lambda term: bool(term.is_number))
    start, line = f"{left} =", ""
    for k, term in enumerate(map(show, terms)):
        if line and len(line + term) > _LINE_LENGTH:
            yield start + line
            start, line = rf"\phantom{{{left} =}}", ""
        line += f" {term}" if k == 0 or term.startswith("-") else f" + {term}"
    yield start + line
