"""From plain chains to a tuned pt or smc. Only a run that anneals imports this."""

from dataclasses import replace

import numpy as np

from mcmcdsl.runs.annealing.explorer import Frame
from mcmcdsl.runs.annealing.particles import Particles
from mcmcdsl.runs.annealing.reference import broad_coordinates, find_path
from mcmcdsl.runs.annealing.scouting import suspects
from mcmcdsl.runs.annealing.setting import CannotAnneal, Setting
from mcmcdsl.runs.annealing.tempering import Tempering
from mcmcdsl.runs.chain import Chain
from mcmcdsl.runs.sampling import Sampling
from mcmcdsl.runs.warmup.pilot import Care
from mcmcdsl.runs.warmup.schedule import warm_up

_MOST_COORDINATES = 20_000
_THOROUGH = 10  # the effort of scouts for a broad reference, against that of `auto`'s


def launch(setting: Setting, sampler: str, chains: list[Chain], warm: bool, care: Care) -> Sampling:
    """The plain chains warm up first if there is a centring to learn, or a reference to fit."""
    target, first, known = setting.target, chains[0], None
    if first.state.size > _MOST_COORDINATES:
        cause = f"the model has {first.state.size:,} parameters, past the limit of {_MOST_COORDINATES:,}"
        raise CannotAnneal(cause, "Use another sampler.")
    fits = broad_coordinates(target).any()
    if not warm and (fits or len(target.hierarchical)):
        warm_up(chains, replace(setting.options, warmup=None), Care(), setting.team, setting.report)
    if fits:
        alike = [chain for chain in chains if (chain.workspace.centring == first.workspace.centring).all()]
        windows = setting.each(lambda chain: chain.observe(20, 2).positions, alike, "scouting")
        known = np.vstack([*windows, *(state for _, state in suspects(setting, alike, _THOROUGH))])
    path = find_path(setting, Frame(first.workspace.centring, first.workspace.broad), known, care)
    return (Tempering if sampler == "pt" else Particles)(setting, path, care)
