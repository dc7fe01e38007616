"""From process start to summary and saved run, through the command with its default settings."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.datasets import SUITE, data_files
from benchmarks.measure import pin
from benchmarks.race import race
from benchmarks.report import figure, ratio_verdict, row, start_table, verdict
from benchmarks.settings import HERE, Settings, model_text

NAMES = SUITE
_TARGETS = {"New model": 3, "New rows": 6, "Empty cache": 1}
_SEEDS = range(1, 6)
_ROW_COUNTS = ("N", "T", "J", "I")


def run(settings: Settings) -> None:
    cores = settings.cores[-1]
    columns = [column for situation in _TARGETS for column in (situation, "Ratio")]
    columns += ["Slowest new model", "Slowest new rows"]
    start_table(
        f"Seconds to a result, on {cores} of the cores", "Model", "Quickest peer", "Its seconds", *columns
    )
    ratios: dict[str, dict[str, float]] = {situation: {} for situation in _TARGETS}
    cached, trusted = {}, {}
    for name, data in data_files(NAMES, settings):
        peer = min(race(name, data, settings), key=lambda entry: entry.cold_seconds, default=None)
        pin(cores)
        timings, cached[name], trusted[name] = _ours(name, data)
        seconds = {situation: median(found) for situation, found in timings.items()}
        cells: list[str | float | None] = ["none", None]
        if peer:
            cells = [peer.name, ("" if peer.heat else "over ") + figure(peer.cold_seconds)]
            for situation, found in ratios.items():
                found[name] = peer.cold_seconds / seconds[situation]
        cells += [cell for each in _TARGETS for cell in (seconds[each], ratios[each].get(name))]
        row(name, *cells, max(timings["New model"]), max(timings["New rows"]))
    for situation, least in _TARGETS.items():
        ratio_verdict(situation, ratios[situation], each=least)
    verdict("New rows compile nothing", cached)
    verdict("Every run ends with status 0", trusted)


def _ours(name: str, data: Path) -> tuple[dict[str, list[float]], bool, bool]:
    """The seconds in each situation, whether new rows left the cache alone, and whether all ended well."""
    with TemporaryDirectory() as temporary:
        folder, statuses = Path(temporary), []
        seconds: dict[str, list[float]] = {situation: [] for situation in _TARGETS}
        model, cache = folder / f"{name}.model", folder / "cache"

        def sample(situation: str, rows: Path, seed: int) -> None:
            output = folder / f"{situation} {seed}.nc"
            command = ["sample", model, "--data", rows, f"--seed={seed}", "--output", output]
            start = time.perf_counter()
            done = subprocess.run(
                [sys.executable, "-m", "mcmcdsl", *command],
                cwd=HERE.parent,
                env=os.environ | {"MCMCDSL_CACHE": str(cache)},
                capture_output=True,
                text=True,
            )
            seconds[situation].append(time.perf_counter() - start)
            if done.returncode not in (0, 3):
                sys.exit(done.stderr)
            statuses.append(done.returncode)

        model.write_text(model_text(name), encoding="utf-8")
        sample("Empty cache", data, 1)
        for seed in _SEEDS:
            model.write_text(f"{model_text(name)}# Any edit makes a new model: {seed}\n", encoding="utf-8")
            sample("New model", data, seed)
        entries = set(cache.iterdir())
        for seed in _SEEDS:
            sample("New rows", _without_last_row(data, folder / "rows.json"), seed)
        return seconds, set(cache.iterdir()) == entries, not any(statuses)


def _without_last_row(source: Path, destination: Path) -> Path:
    data = json.loads(source.read_text())
    rows = max(len(value) for value in data.values() if isinstance(value, list))
    for name, value in data.items():
        if np.shape(value)[:1] == (rows,):
            data[name] = value[:-1]
        elif name in _ROW_COUNTS and value == rows:
            data[name] -= 1
    destination.write_text(json.dumps(data))
    return destination
