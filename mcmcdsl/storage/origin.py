"""What a run was made from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mcmcdsl.data.declarations import BoundData
from mcmcdsl.errors import Source


@dataclass(frozen=True)
class Origin:
    """All that is needed to build the model again."""

    source: Source
    data: BoundData
    settings: dict[str, Any]
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # no file holds these
    files: tuple[str, ...] = ()  # that this process read the data from
