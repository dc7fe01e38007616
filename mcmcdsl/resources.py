"""What this installation has: its grammar, its example models and its cores."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def _folder(name: str) -> Path:
    """A wheel holds these folders inside the package; a checkout, beside it."""
    installed = _PACKAGE / name
    return installed if installed.is_dir() else _PACKAGE.parent / name


def grammar_path() -> Path:
    return _folder("grammar") / "mcmcdsl.lark"


def models_folder() -> Path:
    return _folder("models")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
