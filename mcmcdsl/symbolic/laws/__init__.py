"""The one-dimensional distributions. A dataclass in one of these modules is a family of the language."""

from dataclasses import is_dataclass

from mcmcdsl.symbolic.laws import bounded, derived, discrete, mixture, positive, real
from mcmcdsl.symbolic.laws.base import Law, LocationScale, Requirement, Vector
from mcmcdsl.symbolic.laws.derived import Censored, Truncated, ZeroInflated
from mcmcdsl.symbolic.laws.mixture import Mixture

__all__ = [
    "FAMILIES",
    "Censored",
    "Law",
    "LocationScale",
    "Mixture",
    "Requirement",
    "Truncated",
    "Vector",
    "ZeroInflated",
]

FAMILIES: dict[str, type[Law]] = {
    name: member
    for module in (real, positive, bounded, discrete, derived, mixture)
    for name, member in vars(module).items()
    if isinstance(member, type) and issubclass(member, Law) and is_dataclass(member)
}
