"""The Metropolis models in JAX. Each function gives a log density and a start."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

Data = dict[str, Any]
Target = tuple[Callable[[Array], Array], np.ndarray]


def banana(_: Data) -> Target:
    def log_density(p: Array) -> Array:
        return -(p[0] ** 2) / 200 - (p[1] + 0.03 * p[0] ** 2 - 3) ** 2 / 2

    return log_density, np.array([0.0, 3.0])


def wells(d: Data) -> Target:
    dist, arsenic = (d["dist"] - d["dist"].mean()) / 100, d["arsenic"] - d["arsenic"].mean()
    x = np.stack([np.ones(d["N"]), dist, arsenic, dist * arsenic, d["assoc"], d["educ"] / 4])
    signed = x * (1 - 2 * d["switched"])

    def log_density(beta: Array) -> Array:
        return -jnp.logaddexp(0, beta @ signed).sum()

    return log_density, np.zeros(6)


def lj13(d: Data) -> Target:
    off_diagonal = 1 - np.eye(13)

    def log_density(x: Array) -> Array:
        r2 = sum((c[:, None] - c) ** 2 for c in x) + np.eye(13)
        r6 = off_diagonal / r2**3
        return -(2 * (r6 * (r6 - 1)).sum() + 0.5 * (x**2).sum()) / 0.3

    return log_density, d["start"].T


def deblur(d: Data) -> Target:
    height, width = d["y"].shape

    def blur(x: Array) -> Array:
        padded = jnp.pad(x, 2, mode="wrap")
        rows = sum(padded[k : k + height] for k in range(5))
        return sum(rows[:, k : k + width] for k in range(5)) / 25

    def log_density(x: Array) -> Array:
        dx, dy = jnp.roll(x, -1, 0) - x, jnp.roll(x, -1, 1) - x
        variation = jnp.sqrt(dx**2 + dy**2 + 1e-4).sum()
        return -((d["y"] - blur(x)) ** 2).sum() / (2 * 0.02**2) - 10 * variation

    return log_density, d["y"]
