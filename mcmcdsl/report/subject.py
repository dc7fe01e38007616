"""What figures and the page are made from."""

from typing import TYPE_CHECKING, NamedTuple

from mcmcdsl.errors import ModelError
from mcmcdsl.report.elements import Elements
from mcmcdsl.target import Floats

if TYPE_CHECKING:
    from mcmcdsl.fit import Fit


class NothingToShow(ModelError):
    """The run has no such part, and a page leaves it out without a word."""


class Comparison(NamedTuple):
    """A likelihood's left side, and what the fitted model would give in its place."""

    name: str
    observed: Floats  # (value,)
    replicated: Floats  # (draw, value)


class Subject:
    def __init__(self, fit: "Fit") -> None:
        self.fit, self.run = fit, fit.run
        self.source = fit.origin.source if fit.origin else None
        self.elements = Elements(fit.run)

    def comparisons(self) -> list[Comparison]:
        return []
