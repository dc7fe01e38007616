"""What the command line chooses."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Settings:
    names: tuple[str, ...]  # none means all
    cores: tuple[int, ...]  # ascending
    seeds: int
    limit: float  # seconds
    peers: tuple[str, ...]
    peer_python: str
    posteriordb: Path
    cache: Path

    def chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self.names or name in self.names]


def model_text(name: str) -> str:
    return (HERE / "models" / f"{name}.model").read_text(encoding="utf-8")
