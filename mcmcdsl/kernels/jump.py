"""Jumps between known modes, which reach a narrow one that tempering alone would seldom enter.

Each mode has a cell, where its normal approximation is the highest. A state jumps to the same place, in
sds, about another mode. The jump can be undone only if it lands in that mode's cell.
"""

import math

import numpy as np

from mcmcdsl.kernels.state import Point, State, accepts, evaluate, move_to, new_points, refresh
from mcmcdsl.native.layout import FloatPointer, Struct
from mcmcdsl.native.random import uniform
from mcmcdsl.target import Floats


class Jump(Struct):
    """For a state with no discrete element."""

    state: State
    candidate: Point
    count: int
    centres: FloatPointer
    scales: FloatPointer
    log_volumes: FloatPointer


def new_jump(state: State, centres: Floats, scales: Floats) -> Jump:
    """Each has a row for each of two or more modes."""
    return Jump(
        state=state,
        candidate=new_points(1, state.registers)[0],
        count=len(centres),
        centres=centres,
        scales=scales,
        log_volumes=np.log(scales).sum(axis=1),
    )


def jump_transition(jump: Jump) -> float:
    state, here, candidate = jump.state, jump.state.point, jump.candidate
    source = _cell(jump, here.position)
    goal = int(uniform(state.generator) * jump.count)
    if goal == source:  # else two equal modes would alternate, and an even thinning see only one
        return 0.0
    for i in range(state.dim):
        old, new = source * state.dim + i, goal * state.dim + i
        sds = (here.position[i] - jump.centres[old]) / jump.scales[old]
        candidate.position[i] = jump.centres[new] + sds * jump.scales[new]
    if _cell(jump, candidate.position) != goal:
        return 0.0
    refresh(state)
    evaluate(state, candidate)
    stretch = jump.log_volumes[goal] - jump.log_volumes[source]
    if not accepts(state, candidate.log_density - here.log_density + stretch):
        return 0.0
    move_to(state, candidate)
    return 1.0


def _cell(jump: Jump, position: FloatPointer) -> int:
    dim, best, least = jump.state.dim, 0, math.inf
    for mode in range(jump.count):
        energy = jump.log_volumes[mode]
        for i in range(dim):
            energy += ((position[i] - jump.centres[mode * dim + i]) / jump.scales[mode * dim + i]) ** 2 / 2
        if energy < least:
            best, least = mode, energy
    return best
