"""Following a flat parameter outwards, along any curved ridge, to see whether the mass ever thins out."""

import math
from collections.abc import Iterator

import numpy as np

from mcmcdsl.runs.chain import Chain
from mcmcdsl.runs.verdict import LEAST_ESS, Verdict
from mcmcdsl.target import Floats

_MOST_COORDINATES = 100
_LONG_TAIL = 3  # the range of the draws over their 90% interval; a normal's is about 2.2
_MOST_SUSPECTS = 3
_GROWTH = 4.0  # from one shell to the next
_SHELLS = 14
_THINNED = 8  # the fall in log mass that ends a search
_NEWTON_STEPS = 20


def endless_parameter(chain: Chain, verdict: Verdict, draws: dict[str, Floats]) -> str | None:
    """An element along which every shell, however far out, holds as much mass as the one before."""
    for coordinate, spread in _suspects(chain, verdict, draws)[:_MOST_SUSPECTS]:
        if any(_is_endless(_Profile(chain, coordinate).log_masses(side * spread)) for side in (1, -1)):
            return chain.target.coordinate_name(coordinate)
    return None


def _suspects(chain: Chain, verdict: Verdict, draws: dict[str, Floats]) -> list[tuple[int, float]]:
    """The flat coordinates that mix slowly or have long tails, the slowest first, with their sds."""
    found = []
    for name, first in chain.target.flat.items():
        if name in draws and draws[name].size:
            seen = verdict.diagnostics[name]
            width = np.ptp(draws[name], axis=(0, 1)).ravel()
            doubtful = (seen.ess_bulk < LEAST_ESS) | (width > _LONG_TAIL * (seen.q95 - seen.q5))
            found += [(seen.ess_bulk[k], first + int(k), seen.sd[k]) for k in np.flatnonzero(doubtful)]
    return [(coordinate, float(sd)) for _, coordinate, sd in sorted(found) if 0 < sd < math.inf]


def _is_endless(log_masses: Iterator[float]) -> bool:
    seen = []
    for log_mass in log_masses:
        seen.append(log_mass)
        if not log_mass > seen[0] - _THINNED:
            return False
    return seen[-1] > seen[_SHELLS // 2] - 0.1


class _Profile:
    """Laplace's integral over the other coordinates, or without a gradient the density where they are."""

    def __init__(self, chain: Chain, coordinate: int) -> None:
        dim = chain.target.dim
        follows = chain.target.smooth and dim <= _MOST_COORDINATES
        self._density = chain.workspace.routine("gradient" if follows else "density")
        self._point, self._coordinate = chain.position.copy(), coordinate
        self._others = np.flatnonzero((np.arange(dim) != coordinate) & follows)
        self._scales = chain.geometry.scales[self._others]
        self._gradient = np.zeros(dim)

    def log_masses(self, first_step: float) -> Iterator[float]:
        start, whole = self._point[self._coordinate], self._coordinate >= len(self._gradient)
        for shell in range(_SHELLS):
            step = first_step * _GROWTH**shell
            self._point[self._coordinate] = start + (round(step) if whole else step)
            with np.errstate(all="ignore"):
                yield self._integral() + math.log(abs(step))

    def _integral(self) -> float:
        for _ in range(_NEWTON_STEPS):
            log_density, slopes = self._evaluated(0.0)
            if not len(slopes):
                return log_density
            nudges = np.diag(1e-4 * self._scales)
            curvature = np.array([slopes - self._evaluated(each)[1] for each in nudges]) * self._scales / 1e-4
            if not (math.isfinite(log_density) and np.isfinite(curvature).all()):
                break
            values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
            covariance = (vectors / np.abs(values)) @ vectors.T * np.outer(self._scales, self._scales)
            step = covariance @ slopes
            if values[0] > 0 and step @ slopes < 1e-3:
                return float(log_density + np.log(self._scales / np.sqrt(values)).sum())
            self._scales = np.sqrt(covariance.diagonal())
            while np.isfinite(step).all() and not self._evaluated(step)[0] >= log_density:
                step /= 2
            self._point[self._others] += step
        return -math.inf

    def _evaluated(self, step: Floats | float) -> tuple[float, Floats]:
        point = self._point.copy()
        point[self._others] += step
        return self._density(point, self._gradient), self._gradient[self._others]
