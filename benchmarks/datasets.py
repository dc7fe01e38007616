"""Each model's data as a JSON file, which we and the peers both read."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.ndimage import convolve

from benchmarks.report import tell
from benchmarks.settings import Settings

Data = dict[str, Any]

SUITE = {
    "eight_schools": "eight_schools",
    "kidiq": "kidiq",
    "diamonds": "diamonds",
    "ark": "arK",
    "garch": "garch",
    "gauss_mix": "low_dim_gauss_mix",
    "hmm": "hmm_example",
    "gp_pois": "gp_pois_regr",
    "radon": "radon_all",
    "wells": "wells_data",
    "irt": "irt_2pl",
}


def data_files(names: Iterable[str], settings: Settings) -> Iterator[tuple[str, Path]]:
    """The chosen models whose data is at hand."""
    for name in settings.chosen(names):
        if name not in SUITE:
            data = _SIMULATED[name](np.random.default_rng(0))
            path = settings.cache / f"{name}.json"
            path.write_text(json.dumps(data, default=lambda array: array.tolist()))
            yield name, path
        elif (path := settings.posteriordb / f"{SUITE[name]}.json").exists():
            yield name, path
        else:
            tell(f"Skipped {name}: there is no {path}. Name posteriordb's data folder with --posteriordb.")


def _negative_binomial(random: Generator) -> Data:
    x = random.normal(size=(2000, 5))
    mean, dispersion = np.exp(1.5 + x @ [0.5, -0.3, 0.2, 0, 0.1]), 3
    return {"X": x, "y": random.negative_binomial(dispersion, dispersion / (dispersion + mean))}


def _volatility(random: Generator) -> Data:
    h = np.full(500, -1.0)
    for t in range(1, len(h)):
        h[t] = random.normal(-1 + 0.95 * (h[t - 1] + 1), 0.25)
    return {"y": random.normal(0, np.exp(h / 2))}


def _slopes(random: Generator) -> Data:
    b = random.multivariate_normal([1, 0.5], [[0.25, 0.075], [0.075, 0.09]], size=50)
    group, x = random.integers(50, size=1000), random.normal(size=1000)
    return {"J": 50, "group": group + 1, "x": x, "y": random.normal(b[group, 0] + b[group, 1] * x, 1)}


def _crossed(random: Generator) -> Data:
    u, w = random.normal(0, 0.3, 100), random.normal(0, 0.2, 40)
    subject, item = random.integers(100, size=2000), random.integers(40, size=2000)
    x = random.normal(size=2000)
    y = random.normal(1 + 0.5 * x + u[subject] + w[item], 1)
    return {"S": 100, "I": 40, "subject": subject + 1, "item": item + 1, "x": x, "y": y}


def _icosahedron(_: Generator) -> Data:
    golden = (1 + 5**0.5) / 2
    shell = [np.roll([0, a, b * golden], k) for a, b, k in product((-1, 1), (-1, 1), range(3))]
    return {"start": 1.08 / np.hypot(1, golden) * np.array([np.zeros(3), *shell])}


def _blurred_scene(random: Generator) -> Data:
    i, j = np.indices((256, 256))
    scene = 0.2 + 0.6 * (np.hypot(i - 128, j - 128) < 64) + 0.2 * ((i // 32 + j // 32) % 2)
    box = np.full((5, 5), 1 / 25)
    return {"box": box, "y": random.normal(convolve(scene, box, mode="wrap"), 0.02)}


def _line(random: Generator) -> Data:
    x = random.normal(size=(100, 10)) + 0.5 * random.normal(size=(100, 1))
    return {"X": x, "y": random.normal(x @ random.normal(size=10))}


_SIMULATED: dict[str, Callable[[Generator], Data]] = {
    "negative_binomial": _negative_binomial,
    "volatility": _volatility,
    "slopes": _slopes,
    "crossed": _crossed,
    "evidence_line": _line,
    "evidence_wells": lambda _: {},
    "evidence_modes": lambda random: {"centre": random.uniform(-40, 40, (40, 2))},
    "banana": lambda _: {},
    "lj13": _icosahedron,
    "deblur": _blurred_scene,
}
