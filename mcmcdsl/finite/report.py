"""All that is known of a kernel, as JSON and as text."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from mcmcdsl.finite.kernel import Kernel, Start

_MOST_IN_JSON = 256  # states, for the matrix and for the law at every t
_MOST_IN_MATRIX = 10  # states, in text
_MOST_ROWS = 16


def kernel_json(kernel: Kernel, start: Start | None, steps: int | None) -> dict[str, Any]:
    small, distance = len(kernel) <= _MOST_IN_JSON, kernel.distance(steps=steps)
    result = {
        "size": len(kernel),
        "states": list(kernel.states[:]),
        "matrix": kernel.matrix.toarray().tolist() if small else None,
        "target": kernel.target.tolist(),
        "invariant": kernel.is_invariant(),
        "detailed_balance": kernel.has_detailed_balance(),
        "irreducible": kernel.irreducible,
        "period": kernel.period,
        "spectral_gap": kernel.spectral_gap,
        "mixing_time": kernel.mixing_time,
        "distance": distance.tolist(),
        "all_starts": len(kernel.starts) == len(kernel),
    }
    if start is not None:
        last = len(distance) - 1
        result["start"] = {
            "laws": kernel.laws(start, last).tolist() if small else None,
            "last": (kernel**last @ start).tolist(),
            "distance": kernel.distance(start, last).tolist(),
        }
    return result | {"notes": _notes(kernel)}


def _notes(kernel: Kernel) -> list[str]:
    notes = []
    if len(kernel.starts) < len(kernel):
        notes.append(
            f"The distance and the mixing time are lower bounds: the worst of {len(kernel.starts)} extreme "
            f"starts, not of all {len(kernel):,}."
        )
    if kernel.spectral_gap is None:
        notes.append("The eigenvalues near 1 lie too close together for the spectral gap to be found.")
    if kernel.mixing_time is None:
        never = kernel.spectral_gap == 0 or not kernel.is_invariant()
        notes.append(
            "The chain does not converge to the target from every start."
            if never
            else "The mixing time is too long to compute."
        )
    return notes


def kernel_text(result: dict[str, Any]) -> str:
    size, start = result["size"], result.get("start")
    keys = ("invariant", "detailed_balance", "irreducible", "period", "spectral_gap", "mixing_time")
    facts = [["states", f"{size:,}"], *([key.replace("_", " "), result[key]] for key in keys)]

    last = len(result["distance"]) - 1
    columns = {"target": result["target"]} | ({f"at t = {last}": start["last"]} if start else {})
    if size <= _MOST_IN_MATRIX:
        columns |= {f"from {x + 1}": column for x, column in enumerate(np.transpose(result["matrix"]))}
    shown = np.sort(np.argsort(-np.array(result["target"]), kind="stable")[:_MOST_ROWS])
    states = [
        [f"{k + 1}{_described(result['states'][k])}", *(each[k] for each in columns.values())] for k in shown
    ]
    heading = "state" if size <= _MOST_ROWS else f"the {_MOST_ROWS} likeliest states"

    curves = {"worst distance": result["distance"]} | ({"from the start": start["distance"]} if start else {})
    if start and size <= _MOST_IN_MATRIX:
        curves |= {f"in {x + 1}": column for x, column in enumerate(np.transpose(start["laws"]))}
    times = (
        range(last + 1)
        if last < _MOST_ROWS
        else np.unique(np.rint(np.geomspace(1, last + 1, _MOST_ROWS)) - 1)
    )
    distances = [[int(t), *(each[int(t)] for each in curves.values())] for t in times]
    tables: tuple[Sequence[Sequence[Any]], ...] = (
        facts,
        [[heading, *columns], *states],
        [["t", *curves], *distances],
    )
    return "\n\n".join(map(_table, tables))


def _described(state: Any) -> str:
    if not isinstance(state, dict):
        return ""
    return ": " + " ".join(
        f"{name}={json.dumps(value, separators=(',', ':'))}" for name, value in state.items()
    )


def _table(rows: Sequence[Sequence[Any]]) -> str:
    cells = [[_cell(each) for each in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
