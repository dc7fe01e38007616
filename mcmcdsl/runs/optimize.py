"""The mode on the model's own scale: the best of several climbs from dispersed starts."""

import math
import os
from dataclasses import dataclass
from itertools import islice

import numpy as np

from mcmcdsl.errors import ModelError
from mcmcdsl.kernels.state import new_state
from mcmcdsl.native.random import seeded
from mcmcdsl.runs.ascent import Summit, ascend
from mcmcdsl.runs.start import StartFinder
from mcmcdsl.runs.team import Team
from mcmcdsl.target import CompiledTarget, Floats, Variable

_STARTS = 8
_MOST_ROUNDS = 30
_STRIDES = 100
_NEGLIGIBLE_GAIN = 1e-9


@dataclass(frozen=True)
class Mode:
    variables: tuple[Variable, ...]
    values: dict[str, Floats]  # of every recorded variable, in its own shape
    log_density: float
    seed: int
    problems: list[str]

    @property
    def converged(self) -> bool:
        return not self.problems


def find_mode(target: CompiledTarget, seed: int | None = None) -> Mode:
    if target.discrete or not target.dim:
        raise ModelError(
            "Optimising needs a model whose parameters are all continuous.", fix="Sample it instead."
        )
    seed = int.from_bytes(os.urandom(4)) if seed is None else seed
    team = Team(None)
    searches = [_Search(target, seed, number, team) for number in range(_STARTS)]
    team.run(_Search.run, searches, lambda: None)
    best = max(searches, key=lambda search: search.summit.log_density)
    record = best.record(best.summit.position)
    values = {each.name: record[each.offset :][: each.size].reshape(each.shape) for each in target.variables}
    with np.errstate(all="ignore"):
        return Mode(target.variables, values, best.summit.log_density, seed, best.problems())


class _Search:
    summit: Summit

    def __init__(self, target: CompiledTarget, seed: int, number: int, team: Team) -> None:
        self._target, self._workspace = target, target.workspace()
        self._workspace.generator[:] = seeded(np.random.SeedSequence(seed, spawn_key=(number,)))
        self._state = new_state(target, self._workspace, team.stop, "bare_gradient")
        self._state.point.position[: target.dim] = StartFinder(
            target, self._workspace, "bare_gradient"
        ).find()
        self._settled = False

    def run(self) -> None:
        level = -math.inf
        periods = self._target.periods if self._target.periods.any() else None
        for summit in islice(ascend(self._state, periods, _STRIDES, _NEGLIGIBLE_GAIN), _MOST_ROUNDS):
            self.summit, gain, level = summit, summit.log_density - level, summit.log_density
            if gain <= _NEGLIGIBLE_GAIN + 1e-14 * abs(level):
                self._settled = True
                return

    def record(self, free: Floats) -> Floats:
        values = np.empty(self._target.record_size)
        self._workspace.routine("record")(free, values)
        return values

    def problems(self) -> list[str]:
        """Looks one sd away, uphill and along the widest direction, where a mode's density must be lower."""
        position, log_density, geometry, remaining = self.summit
        density, gradient = self._workspace.routine("bare_gradient"), np.empty(len(position))
        density(position, gradient)
        force = geometry.whiten_gradients(gradient[None])[0]
        if not (self._settled and remaining < 1e-3):
            name = self._target.coordinate_name(int(np.abs(force).argmax()))
            return [
                f"The density still slopes in `{name}`: it may grow without bound, or peak at a kink or edge."
            ]
        own = self.record(position)[: self._target.own_size]
        widest = geometry.widest_direction()
        for step in geometry.unwhiten(np.array([force / np.linalg.norm(force), widest, -widest])):
            moved = np.abs(self.record(position + step)[: len(own)] - own) > 1e-3 * (1 + np.abs(own))
            if moved.any() and density(position + step, gradient) > log_density - 1e-6:
                name = self._target.coordinate_name(int(np.abs(step).argmax()))
                return [f"The density does not fall as `{name}` moves on, so it has no single mode."]
        return []
