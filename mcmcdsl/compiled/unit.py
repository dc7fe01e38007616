"""What the compiler hands over, and the cache keeps."""

from dataclasses import dataclass
from typing import Literal

from mcmcdsl.errors import Span
from mcmcdsl.requests import Fault, Request
from mcmcdsl.target import Floats


@dataclass(frozen=True)
class Unit:
    """One routine: its `setup` and `run` functions, and the keys of the arrays that each is given."""

    code: bytes | str  # an object file, or Python source
    calls: dict[str, tuple[str, str]]  # the precompiled functions that it links to, by module and name
    requests: list[Request]
    setup_arrays: list[str]
    run_arrays: list[str]
    faults: tuple[Fault, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Quantity:
    name: str
    role: Literal["parameter", "expect", "energy"]
    span: Span
    integer: bool
    discrete: bool
    tied: bool
    size_names: tuple[str | None, ...]


@dataclass(frozen=True)
class MoveOutline:
    name: str
    needs_gradient: bool
    symmetric: bool


@dataclass(frozen=True)
class Blueprint:
    """All that is known of a model before it meets its data."""

    preparation: Unit
    literals: dict[str, Floats]
    quantities: tuple[Quantity, ...]
    proposals: tuple[MoveOutline, ...]
    unused: tuple[str, ...]
    smooth: bool
    has_init: bool
