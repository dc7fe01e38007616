"""Which way a run gets its draws: plain chains, tempering or particles; and when `auto` changes its mind."""

from dataclasses import replace

import numpy as np

from mcmcdsl.errors import ModelError
from mcmcdsl.runs.annealing.explorer import Frame
from mcmcdsl.runs.annealing.particles import Particles
from mcmcdsl.runs.annealing.path import RAREST_SUPPORT, OutOfSupport, Path
from mcmcdsl.runs.annealing.reference import broad_coordinates, find_path
from mcmcdsl.runs.annealing.scouting import Finding, move_beside, negligible, scout, suspects
from mcmcdsl.runs.annealing.setting import Setting
from mcmcdsl.runs.annealing.tempering import Tempering
from mcmcdsl.runs.chain import Chain
from mcmcdsl.runs.options import ANNEALED
from mcmcdsl.runs.sampling import Sampling, Setback
from mcmcdsl.runs.warmup.pilot import Care
from mcmcdsl.runs.warmup.schedule import warm_up

_MOST_MOVES = 3  # of the chains to a better place
_THOROUGH = 10  # the effort of scouts for a broad reference, against that of `auto`'s
_NO_SUPPORT = (
    f"the model forbids all but fewer than 1 in {RAREST_SUPPORT:,} draws from its priors and domains"
)


class Strategy:
    def __init__(self, setting: Setting, notes: list[str], problems: list[str]) -> None:
        options = setting.options
        self._setting, self._notes, self._problems = setting, notes, problems
        self.sampler = options.sampler if options.sampler in ANNEALED else setting.plan.sampler
        self._watches_modes = options.sampler == "auto" and options.tunes and options.step_size is None
        self._scouted = self._warm = False
        self._moves_left = _MOST_MOVES

    def prepare(self, chains: list[Chain], care: Care) -> Sampling:
        """Warms up, and returns what will make the draws."""
        setting = self._setting
        if self.sampler not in ANNEALED:
            self._warm_up_and_scout(chains, care)
        if self.sampler in ANNEALED:
            try:
                path = self._find_path(chains, care)
                return (Tempering if self.sampler == "pt" else Particles)(setting, path, care)
            except OutOfSupport:
                self._give_up_annealing()
        return Sampling(chains, setting.layout, setting.options)

    def watches_for(self, curable: set[Setback]) -> set[Setback]:
        if self.sampler in ANNEALED:
            return curable - {Setback.STALLED}
        return curable | {Setback.MODES} if self._watches_modes else curable

    def reconcile(self, chains: list[Chain]) -> None:
        """For chains that sit in separate modes: restarts those that do not matter, or else changes to pt."""
        if self._moves_left and not self._setting.target.discrete:
            best, lost = negligible(self._setting, chains)
            if lost:
                self._moves_left -= 1
                move_beside(best, lost)
                numbers = ", ".join(str(chain.number + 1) for chain in lost)
                self._notes.append(f"Started again, since a mode of negligible mass held chain {numbers}.")
                return
        self._change_to_tempering("the chains sat in separate modes")

    def _warm_up_and_scout(self, chains: list[Chain], care: Care) -> None:
        setting = self._setting
        while True:
            self._notes += warm_up(chains, setting.options, care, setting.team, setting.report)
            self._warm = True
            if self._scouted or not self._watches_modes:
                return
            finding = scout(setting, chains)
            if finding is Finding.BETTER_PLACE and self._moves_left:
                self._moves_left -= 1
                self._notes.append("Moved the chains to a mode that scouts found, which has far more mass.")
                continue
            self._scouted = True
            if finding is not Finding.NOTHING:
                self._change_to_tempering("scouts found separate modes that matter")
            return

    def _change_to_tempering(self, reason: str) -> None:
        self._notes.append(f"Changed to pt, since {reason}.")
        self.sampler, self._watches_modes = "pt", False

    def _give_up_annealing(self) -> None:
        if self._setting.options.sampler in ANNEALED:
            raise ModelError(
                f"{self.sampler} has nowhere to start: {_NO_SUPPORT}.",
                fix="Write the constraint as a domain or a prior, or as a steep but finite energy.",
            )
        self.sampler = self._setting.plan.sampler
        self._problems.append(f"There are separate modes, and pt cannot weigh them: {_NO_SUPPORT}.")

    def _find_path(self, chains: list[Chain], care: Care) -> Path:
        """Plain chains come first if there is a centring to learn, or a reference to fit."""
        setting, target = self._setting, self._setting.target
        fits = broad_coordinates(target).any()
        if not self._warm and (fits or len(target.hierarchical)):
            warm_up(chains, replace(setting.options, warmup=None), Care(), setting.team, setting.report)
            self._warm = True
        first, known = chains[0], None
        if fits:
            alike = [
                chain for chain in chains if (chain.workspace.centring == first.workspace.centring).all()
            ]
            windows = setting.each(lambda chain: chain.observe(20, 2).positions, alike, "scouting")
            known = np.vstack([*windows, *(state for _, state in suspects(setting, alike, _THOROUGH))])
        return find_path(setting, Frame(first.workspace.centring, first.workspace.broad), known, care)
