"""From plain chains to a tuned pt or smc. Only a run that anneals imports this."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from mcmcdsl.runs.annealing.explorer import Frame
from mcmcdsl.runs.annealing.particles import OVERSAMPLING, Particles
from mcmcdsl.runs.annealing.path import Path
from mcmcdsl.runs.annealing.reference import broad_coordinates, find_path
from mcmcdsl.runs.annealing.scouting import suspects
from mcmcdsl.runs.annealing.setting import CannotAnneal, Setting
from mcmcdsl.runs.annealing.summits import climbs, modes_to_jump_between
from mcmcdsl.runs.annealing.tempering import Tempering
from mcmcdsl.runs.chain import Chain
from mcmcdsl.runs.installed import Sampler
from mcmcdsl.runs.sampling import Sampling
from mcmcdsl.runs.warmup.pilot import Care
from mcmcdsl.runs.warmup.schedule import warm_up
from mcmcdsl.target import Floats

_MOST_COORDINATES = 200_000  # the fewest particles then take 1.6 GB
_FIRST_CHAINS = 2
_THOROUGH = 10  # the effort of scouts, against that of `auto`'s
_GRADIENTS_FOR_MODES = 5000
_CHEAP_SECONDS = 4e-6  # of a gradient


def _launch(
    kind: Callable[[Setting, Path, Care], Sampling],
    oversampling: int,
    setting: Setting,
    chains: list[Chain],
    care: Care,
) -> Sampling:
    """Plain chains warm up first if there is a centring to learn or a reference to fit."""
    target, first = setting.target, chains[0]
    if first.state.size > _MOST_COORDINATES:
        cause = f"the model has {first.state.size:,} parameters, past the limit of {_MOST_COORDINATES:,}"
        raise CannotAnneal(cause, "Use another sampler.")
    fits = broad_coordinates(target).any()
    jumps = climbs(target, setting.plan) and first.periods is None
    if not first.state.evaluations and (fits or len(target.hierarchical)):
        chains = chains[:_FIRST_CHAINS]
        warm_up(chains, replace(setting.options, warmup=None), Care(), setting.team, setting.report)
    places, modes, known = [_in_terms_of(first, chain) for chain in chains], [], None
    if fits:
        places += [state for _, state in suspects(setting, [first], _THOROUGH)]
    if jumps:
        search = partial(modes_to_jump_between, starts=places, gradients=_GRADIENTS_FOR_MODES)
        (modes,) = setting.each(search, [first], "scouting", first.seconds_to_evaluate() < _CHEAP_SECONDS)
    if fits:
        (window,) = setting.each(lambda chain: chain.observe(40, 2), [first], "scouting")
        known = np.vstack([window.positions, *places])
    path = find_path(
        setting, Frame(first.workspace.centring, first.workspace.broad, modes), known, care, oversampling
    )
    return kind(setting, path, care)


PT = Sampler(steer=partial(_launch, Tempering, 1))
SMC = Sampler(steer=partial(_launch, Particles, OVERSAMPLING), extends=False)


def _in_terms_of(first: Chain, chain: Chain) -> Floats:
    """The chain's position, under the first chain's centring."""
    position = chain.position.copy()
    if chain.learns_centring:
        first.workspace.routine("unconstrain")(chain.own_values(), position)
    return position if np.isfinite(position).all() else first.position.copy()
