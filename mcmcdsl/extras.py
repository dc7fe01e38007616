"""Optional libraries."""

from importlib import import_module
from typing import Any

from mcmcdsl.errors import DataError


def require(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise DataError(
            f"{purpose} needs {error.name}, which is not installed",
            fix=f'Install the `{extra}` extra: in the project\'s folder, pip install ".[{extra}]"',
        ) from None
