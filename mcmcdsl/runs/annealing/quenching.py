"""Scouts without gradients: short runs of single-site moves from dispersed starts."""

import numpy as np

from mcmcdsl.kernels.scout import Quencher, quench
from mcmcdsl.kernels.state import callee
from mcmcdsl.native.precompiled import native
from mcmcdsl.runs.annealing.home import Home
from mcmcdsl.runs.annealing.summits import NEGLIGIBLE
from mcmcdsl.runs.chain import Chain
from mcmcdsl.target import Floats

SWEEPS = 30


def quenched(chain: Chain, count: int) -> Floats:
    """Rows of a log density and the state that has it. The chain is left as it was."""
    target, state, joint = chain.target, chain.state, chain.plan.joint
    cycle, home = chain.cycle, chain.position.copy()
    walk = chain.use_sites(np.arange(target.dim) if joint else target.unproposed)
    walks = [each for each in (walk, *chain.sweeps) if each and len(each.steps)]
    tuned = [each.steps.copy() for each in walks]
    crossings, start = np.zeros(sum(map(len, tuned))), 0
    for each in walks:
        each.crossings, start = crossings[start : start + len(each.steps)], start + len(each.steps)
    quencher = Quencher(
        cycle=chain.cycle,
        draw_prior=callee(chain.workspace.routine("draw_prior")),
        home=home,
        crossings=crossings,
        walks=len(crossings),
    )
    ends = np.empty((count, 1 + state.size))
    made = native(quench)(quencher, 1000 * chain.number, count, SWEEPS, ends)
    for each, steps in zip(walks, tuned, strict=True):
        each.steps[:] = steps
    if joint:
        chain.use_joint(joint)
    else:
        chain.cycle = cycle
    chain.move_to(home)
    return ends[:made]


def outside(home: Home, ends: Floats) -> list[Floats]:
    """The ends that are far from home and not negligibly low: first the highest, then the farthest."""
    levels, states = ends[:, 0], ends[:, 1:]
    remoteness = home.remoteness(states)
    chosen = np.flatnonzero(
        (remoteness > 1) & (levels > home.window.level - NEGLIGIBLE - 4 * states.shape[1])
    )
    if not len(chosen):
        return []
    highest, farthest = chosen[levels[chosen].argmax()], chosen[remoteness[chosen].argmax()]
    return list(states[list(dict.fromkeys([highest, farthest, *chosen]))])
