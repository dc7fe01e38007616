"""Looking for modes that the chains have missed, at a small share of the run's cost.

Scouts name suspects cheaply. A suspect counts only once a chain has warmed up there, has found mass worth
weighing, and has stayed apart from a chain at home.
"""

import math
from enum import Enum, auto

import numpy as np

from mcmcdsl.kernels.climb import new_climber
from mcmcdsl.kernels.scout import MOST_SUMMITS, Scout, disperse, find_summits
from mcmcdsl.kernels.state import callee
from mcmcdsl.kernels.window import spread
from mcmcdsl.native.precompiled import native
from mcmcdsl.runs.annealing.setting import Setting
from mcmcdsl.runs.ascent import Summit, ascend
from mcmcdsl.runs.chain import Chain
from mcmcdsl.runs.options import SampleOptions
from mcmcdsl.runs.plan import JOINT_KERNELS, Plan
from mcmcdsl.runs.trace import Layout, Trace
from mcmcdsl.runs.verdict import Verdict
from mcmcdsl.runs.warmup.pilot import Care, Drifting
from mcmcdsl.target import CompiledTarget, Floats

NEGLIGIBLE = 9.0  # the log of the ratio of masses beyond which a mode does not matter

_SCOUTS = 2
_FEWEST_GRADIENTS = 250  # for each scout
_SHARE_OF_WARM_UP = 0.12
_REFINING_STRIDES = 3
_REACHED = 1.0  # the gain that is still expected at a summit
_SAME_HEIGHT = 1.0
_DISTINCT = 3.0  # sds between two summits
_QUENCHES = 12
_QUENCH_SWEEPS = 30
_FEWEST_SITE_MOVES = 60_000
_SHARE_FOR_QUENCHES = 0.25  # of warm-up's evaluations
_MOST_MISSES = 10  # forbidden starts in a row
_HOME_ROWS = 30
_OUTSIDE = 3.0  # times the squared distance of the farthest state at home
_WEIGHED_SUMMITS = 3  # the highest, of each scout's
_TRIAL_DRAWS = (120, 480, 1920)
_AGREEING_RHAT = 1.1


class Finding(Enum):
    NOTHING = auto()
    SAME_MODE = auto()
    SEPARATE_MODES = auto()
    BETTER_PLACE = auto()  # to which the chains have been moved


def climbs(target: CompiledTarget, plan: Plan) -> bool:
    """Whether scouts can follow the gradient."""
    return plan.explorer is plan.joint is JOINT_KERNELS["nuts"] and not target.discrete


def suspects(setting: Setting, chains: list[Chain], effort: int = 1) -> list[tuple[Chain, Floats]]:
    """States that seem to lie in other modes, the likeliest first, each with the chain it is far from."""
    spent = len(chains) * min(chain.state.evaluations for chain in chains)
    if not climbs(setting.target, setting.plan):
        affordable = max(_FEWEST_SITE_MOVES, _SHARE_FOR_QUENCHES * spent) / (
            _QUENCH_SWEEPS * chains[0].state.size
        )
        if not (count := effort * min(_QUENCHES, int(affordable))):
            return []
        spare = _spare_chain(setting, chains[0])
        (found,) = setting.each(lambda home: _quench(home, spare, count), chains[:1], "scouting")
        return [(chains[0], state) for state in found]
    scouts = chains[:_SCOUTS]
    gradients = effort * max(_FEWEST_GRADIENTS * _SCOUTS, _SHARE_OF_WARM_UP * spent)
    each = setting.each(lambda chain: _climb(chain, int(gradients / len(scouts)), effort), scouts, "scouting")
    ranked = [
        (mass, chain, state) for chain, found in zip(scouts, each, strict=True) for mass, state in found
    ]
    return [(chain, state) for _, chain, state in sorted(ranked, key=lambda entry: -entry[0])]


def scout(setting: Setting, chains: list[Chain]) -> tuple[Finding, list[Chain]]:
    """Also returns the spare chain, if it sits in a separate mode."""
    for home, state in suspects(setting, chains)[:2]:
        spare = _spare_chain(setting, home)
        spare.move_to(state)
        finding = _try(setting, chains, home, spare)
        if finding is Finding.SEPARATE_MODES:
            return finding, [spare]
        if finding is Finding.BETTER_PLACE:
            return finding, []
        if finding is Finding.SAME_MODE and not setting.target.discrete:
            break  # the mode is a ring or a bent ridge, and the next suspect will be on it too
    return Finding.NOTHING, []


def distinct_summits(chain: Chain, starts: list[Floats]) -> list[Summit]:
    """Those that climbs from these starts reach, each once."""
    home, found = chain.position.copy(), list[Summit]()
    for summit in (_refined(chain, start) for start in starts):
        if summit.remaining < _REACHED and all(_are_distinct(summit, each) for each in found):
            found.append(summit)
    chain.move_to(home)
    return found


def negligible(setting: Setting, chains: list[Chain]) -> tuple[Chain, list[Chain]]:
    """The chain with most mass around it, and those with next to none. Discrete elements count by height."""

    def weigh(chain: Chain) -> tuple[float, float]:
        window = chain.observe(60, 1 if chain.state.has_gradient else 5)
        volume = (
            chain.geometry.log_volume if chain.plan.explorer else np.log(spread(window.deviations())).sum()
        )
        return window.log_densities.mean() + max(volume, -1e300), window.log_densities.std()

    masses, noises = np.array(setting.each(weigh, chains, "weighing modes")).T
    best = int(masses.argmax())
    floor = masses[best] - NEGLIGIBLE - (3 if setting.target.discrete else 1.4) * noises[best]
    return chains[best], [chain for chain, mass in zip(chains, masses, strict=True) if mass < floor]


def _spare_chain(setting: Setting, home: Chain) -> Chain:
    """Its number differs from home's, and one of them is 0, so that a trace can hold the two."""
    target, number = setting.target, int(home.number == 0)
    spare = Chain(
        target, setting.plan, setting.options, setting.fresh_seed(), number, setting.team.stop, home.blocks
    )
    spare.move_beside(home)
    return spare


def _climb(chain: Chain, gradients: int, effort: int) -> list[tuple[float, Floats]]:
    """Separate summits that have mass by Laplace's estimate, with its log against that of the chain's own."""
    state = chain.state
    found = Scout(
        climber=new_climber(state),
        draw_prior=callee(chain.workspace.routine("draw_prior")),
        periods=chain.target.periods,
        home=np.empty(state.size),
        summits=np.empty((MOST_SUMMITS, state.size)),
        heights=np.empty(MOST_SUMMITS),
    )
    # A lower summit may make up for its height by its width.
    native(find_summits)(found, 1000 * chain.number, gradients, NEGLIGIBLE + 4 * state.dim)
    if found.count == 1:
        return []
    highest = 1 + np.argsort(-found.heights[1 : found.count])[: effort * _WEIGHED_SUMMITS]
    own, *others = (_refined(chain, position) for position in found.summits[[0, *highest]])
    chain.move_to(found.home)
    floor = own.log_mass - NEGLIGIBLE - math.sqrt(state.dim)
    # A climb into a funnel never ends, and says nothing of mass; but a mirror image has the same height.
    return [
        (summit.log_mass - own.log_mass, summit.position)
        for summit in others
        if _are_distinct(summit, own)
        if (summit.remaining < _REACHED and summit.log_mass > floor)
        or abs(summit.log_density - own.log_density) < _SAME_HEIGHT
    ]


def _are_distinct(summit: Summit, known: Summit) -> bool:
    return bool((np.abs(summit.position - known.position) / known.geometry.scales).max() > _DISTINCT)


def _refined(chain: Chain, position: Floats) -> Summit:
    chain.move_to(position)
    return next(ascend(chain.state, chain.periods, _REFINING_STRIDES, _REACHED / 10))


def _quench(home: Chain, spare: Chain, count: int) -> list[Floats]:
    """Of the states that short runs of single-site moves end in, the highest and farthest outside home."""
    target, size = home.target, home.state.size
    window = home.observe(_HOME_ROWS, 1 + 4 * target.dim if home.plan.joint is JOINT_KERNELS["rwmh"] else 2)
    periods = np.pad(target.periods, (0, target.discrete))

    def offsets(states: Floats) -> Floats:
        """From where the chain is; on a circle, the short way round."""
        gaps: Floats = states - home.position
        return gaps - periods * np.round(gaps / np.where(periods > 0, periods, np.inf))

    centre, variances = offsets(window.positions).mean(axis=0), offsets(window.positions).var(axis=0)
    variances[target.dim :] += 0.1

    def distance(states: Floats) -> Floats:
        return np.asarray(((offsets(states) - centre) ** 2 / (variances + 1e-300)).mean(axis=1))

    draw_prior, ends = callee(spare.workspace.routine("draw_prior")), list[Floats]()
    spare.state.tuning = True
    walk = spare.use_sites(np.arange(target.dim) if home.plan.joint else target.unproposed)
    number = misses = 0
    while len(ends) < count and misses < _MOST_MISSES:
        for each in filter(None, (walk, *spare.sweeps)):
            each.crossings[:] = 0
        if native(disperse)(spare.state, draw_prior, home.position, number):
            end = spare.observe(1, _QUENCH_SWEEPS)
            ends.append(np.append(end.level, end.positions))
            misses = 0
        else:
            misses += 1
        number += 1
    table = np.array(ends).reshape(-1, size + 1)
    levels, states = table[:, 0], table[:, 1:]
    distances = distance(states)
    outside = distances > _OUTSIDE * distance(window.positions).max()
    chosen = np.flatnonzero(outside & (levels > window.level - NEGLIGIBLE - 4 * size))
    if not len(chosen):
        return []
    highest, farthest = chosen[levels[chosen].argmax()], chosen[distances[chosen].argmax()]
    return list(states[list(dict.fromkeys([highest, farthest, *chosen]))])


def _try(setting: Setting, chains: list[Chain], home: Chain, spare: Chain) -> Finding:
    try:
        setting.warm_up([spare], Care())
    except Drifting:  # from so wild a start, that proves nothing
        return Finding.NOTHING
    _, lost = negligible(setting, [home, spare])
    if spare in lost:
        return Finding.NOTHING
    if lost and not setting.target.discrete:
        for chain in chains:
            chain.move_beside(spare)
        return Finding.BETTER_PLACE
    pair = sorted([home, spare], key=lambda chain: chain.number)
    thin = 1 if home.plan.trajectories else 3 * (1 + setting.target.dim * bool(home.plan.joint))
    layout = Layout(setting.target, SampleOptions(chains=2, ess=1, keep=setting.options.keep))
    trace = Trace(layout, pair, thin)
    for length in _TRIAL_DRAWS:
        trace.make_room(length)
        setting.team.run(trace.fill_block, pair, lambda: None)
        verdict = Verdict(trace)
        if verdict.rhat.value < _AGREEING_RHAT:
            break
        if verdict.shows_separate_modes():
            return Finding.SEPARATE_MODES
        if 4 * length > (setting.options.draws or math.inf):  # the next would outlast the run
            break
    return Finding.SAME_MODE
