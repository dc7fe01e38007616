"""What a run was made from."""

from dataclasses import dataclass
from typing import Any

from mcmcdsl.data.declarations import BoundData
from mcmcdsl.errors import Source


@dataclass(frozen=True)
class Origin:
    """All that is needed to build the model again."""

    source: Source
    data: BoundData
    settings: dict[str, Any]
