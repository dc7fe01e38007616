"""Compiling many functions on first use. Numba holds the GIL, so a second process takes half of them."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from mcmcdsl.native.precompiled import address, is_ready


def load_all(functions: Sequence[Callable[..., Any]]) -> None:
    """The other process only fills the cache, so whatever it fails to do is done here afterwards."""
    missing = [each for each in dict.fromkeys(functions) if not is_ready(each)]
    theirs = [each for each in missing[len(missing) // 2 :] if each.__module__.startswith("mcmcdsl.")]
    if len(missing) > 2 and (os.cpu_count() or 1) > 1:
        import subprocess

        command = [sys.executable, "-m", __name__, *(f"{each.__module__}:{each.__name__}" for each in theirs)]
        quiet = subprocess.DEVNULL
        with (
            suppress(OSError),
            subprocess.Popen(command, cwd=Path(__file__).parents[2], stdin=quiet, stdout=quiet, stderr=quiet),
        ):
            for function in missing[: len(missing) // 2]:
                address(function)
    for function in functions:
        address(function)


if __name__ == "__main__":
    for module, name in (argument.split(":") for argument in sys.argv[1:]):
        address(getattr(import_module(module), name))
