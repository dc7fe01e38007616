"""Markdown on standard output, a row at a time, so that an interrupted run keeps what it measured."""

import os
import platform
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from statistics import geometric_mean

failures: list[str] = []  # of peers; they go on the page, since a missing peer flatters the ratios


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", cpuinfo)
    vectors = [label for flag, label in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in cpuinfo]
    parts = [name[1] if name else platform.machine(), *vectors[:1], f"{os.cpu_count()} cores"]
    return f"{', '.join(parts)}; Python {platform.python_version()}"


def start_table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n\n{hardware()}; load average {os.getloadavg()[0]:.1f} at the start.\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: str | float | None) -> None:
    print("|", " | ".join(cell if isinstance(cell, str) else figure(cell) for cell in cells), "|", flush=True)


def figure(value: float | None) -> str:
    """Three significant digits, and no exponent."""
    if value is None:
        return ""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:.3g}"


def verdict(target: str, passed: Mapping[str, bool]) -> None:
    misses = [name for name, good in passed.items() if not good]
    outcome = f"**missed** on {', '.join(misses)}" if misses else "**met**" if passed else "not measured"
    print(f"\n{target}: {outcome}.", flush=True)


def ratio_verdict(what: str, ratios: Mapping[str, float], each: float, mean: float | None = None) -> None:
    """A ratio of 0 stands for a run of ours that failed."""
    if not ratios:
        return
    found = geometric_mean(ratios.values()) if min(ratios.values()) > 0 else 0
    target, passed = f"at least {each:g}x on each", {name: ratio >= each for name, ratio in ratios.items()}
    if mean:
        target, passed = f"{target} and {mean:g}x in the mean", passed | {"the mean": found >= mean}
    verdict(f"{what}, geometric mean of {len(ratios)}: {figure(found)}x. Target, {target}", passed)
