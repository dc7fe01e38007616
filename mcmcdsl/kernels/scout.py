"""Dispersed starts, and climbs from them that look for summits beyond a valley."""

import math

from mcmcdsl.kernels.climb import Climber, climb
from mcmcdsl.kernels.particles import copy_position
from mcmcdsl.kernels.state import Callee, State, apply, refresh
from mcmcdsl.native.layout import FloatPointer, Struct
from mcmcdsl.native.random import uniform

MOST_SUMMITS = 8

_RADII = (2.0, 8.0, 2.0, 32.0, 4.0, 128.0, 16.0)
_STRIDES = 10
_VALLEY = 2.0  # how far the log density must dip between two summits
_CROSSINGS = (0.5, 0.25, 0.75, 0.1, 0.9)


class Scout(Struct):
    climber: Climber
    draw_prior: Callee
    periods: FloatPointer  # 0 where a coordinate has none
    home: FloatPointer  # where the chain was, and is put back
    summits: FloatPointer  # rows; the first is the summit nearest to home
    heights: FloatPointer
    count: int = 0


def disperse(state: State, draw_prior: Callee, home: FloatPointer, number: int) -> bool:
    """Puts the state at the `number`th start, and says whether its density is positive there.

    Start 0 mirrors `home`. The others lie in boxes of many sizes, about the origin or about `home`,
    and every second one takes the elements that have priors or bounds from those.
    """
    position, spare = state.point.position, state.point.momentum
    radius, centred = _RADII[number // 2 % len(_RADII)], number % 3 == 2
    for i in range(state.size):
        value = radius * (2 * uniform(state.generator) - 1)
        if centred:
            size = abs(home[i]) / 4 + state.metric.scales[i]
            value = home[i] + value * (size if size > 1 else 1.0)
        position[i] = -home[i] if number == 0 else value if i < state.dim else math.floor(value + 0.5)
    if number % 2:
        apply(draw_prior, position, spare)
        for i in range(state.size):
            position[i], spare[i] = spare[i], 0.0
    state.known = 0
    refresh(state)
    return abs(state.point.log_density) < math.inf


def find_summits(scout: Scout, first: int, evaluations: int, depth: float) -> None:
    """Climbs from start after start, and lists the separate summits less than `depth` below the first."""
    state = scout.climber.state
    here, last, number = state.point, state.evaluations + evaluations, first
    least_gain = 0.5 + 0.05 * state.dim
    copy_position(here.position, scout.home, state.size)
    climb(scout.climber, _STRIDES, least_gain)
    _list_summit(scout)
    while state.evaluations < last and scout.count < MOST_SUMMITS and not state.stop[0]:
        if disperse(state, scout.draw_prior, scout.summits, number):
            climb(scout.climber, _STRIDES, least_gain)
            if here.log_density > scout.heights[0] - depth and _is_new(scout):
                _list_summit(scout)
        number += 1
    copy_position(scout.home, here.position, state.size)
    state.known = 0


def _list_summit(scout: Scout) -> None:
    state = scout.climber.state
    copy_position(state.point.position, scout.summits[scout.count * state.size :], state.size)
    scout.heights[scout.count] = state.point.log_density
    scout.count += 1


def _is_new(scout: Scout) -> bool:
    separate = True
    for known in range(scout.count):
        separate = separate and _valley_before(scout, known)
    return separate


def _valley_before(scout: Scout, known: int) -> bool:
    """Whether the density dips on the straight way to a listed summit."""
    state, between = scout.climber.state, scout.climber.trial
    here, there = state.point, scout.summits[known * state.size :]
    lower = here.log_density if here.log_density < scout.heights[known] else scout.heights[known]
    distance = 0.0
    for i in range(state.dim):
        gap, period = there[i] - here.position[i], scout.periods[i]
        turns = period * math.floor(gap / period + 0.5) if period > 0 else 0.0  # the short way round
        here.position[i] += turns
        distance += ((gap - turns) / state.metric.scales[i]) ** 2
    if distance < 0.01:  # the same summit, as nearly always
        return False
    for share in _CROSSINGS:
        for i in range(state.size):
            between.position[i] = here.position[i] + share * (there[i] - here.position[i])
        state.evaluations += 1
        if apply(state.density, between.position, between.gradient) < lower - _VALLEY:
            return True
    return False
