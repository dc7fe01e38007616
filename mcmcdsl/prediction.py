"""Draws of what a model observes: given a run's draws, or from the priors alone."""

import warnings
from collections.abc import Iterator
from math import nan
from pathlib import Path
from typing import Any

import numpy as np

from mcmcdsl.build import Build
from mcmcdsl.compiled.native_target import NativeTarget
from mcmcdsl.compiled.observations import Arrays, Observations
from mcmcdsl.compiled.points import at_each
from mcmcdsl.data.new_rows import NewRows, new_rows
from mcmcdsl.data.sources import open_sources
from mcmcdsl.draws import Draws
from mcmcdsl.errors import ConvergenceWarning, ModelError
from mcmcdsl.native.random import seeded
from mcmcdsl.runs.options import SampleOptions, chosen_seed
from mcmcdsl.runs.run import Run
from mcmcdsl.storage.files import Destination, PathLike
from mcmcdsl.storage.layout import Dataset, as_arviz, dataset_of
from mcmcdsl.storage.origin import Origin
from mcmcdsl.target import Floats

_PRIOR_CHAINS, _PRIOR_DRAWS = 4, 1000
_STREAM = 2**31  # apart from those of the chains, which may have had the same seed


class Prediction(Draws):
    """Of each observed quantity, each `expect`, and each parameter that has elements drawn from its prior."""

    def __init__(self, run: Run, responses: list[str], observed: Arrays, from_prior: bool) -> None:
        super().__init__(run)
        self.responses = responses
        self.notes = run.notes
        self._observed = observed
        self._from_prior = from_prior

    @property
    def observed(self) -> dict[str, Floats]:
        """The responses that the data holds, shaped like one draw; NaN where one is missing."""
        return {variable.name: values.copy() for variable, values in self._observed.items()}

    def to_arviz(self) -> Any:
        return as_arviz(self._groups())

    def save(self, path: PathLike, force: bool = False) -> Path:
        """As .nc or .csv. An existing file is refused unless forced."""
        return self.save_to(Destination.checked(path, force))

    def save_to(self, destination: Destination) -> Path:
        self.output = destination.write(self.run, None, self._groups())
        return self.output

    def _groups(self) -> dict[str, Dataset]:
        drawn = {variable: self.run.draws[variable.name] for variable in self.run.variables}
        groups = {"prior_predictive" if self._from_prior else "posterior_predictive": drawn}
        return {name: dataset_of(a) for name, a in (groups | {"observed_data": self._observed}).items() if a}


def predict(
    build: Build,
    origin: Origin,
    trained: NativeTarget,
    states: Floats | None,
    data: Any,
    seed: int | None,
    draws: int | None,
    doubts: tuple[str, ...] = (),
) -> Prediction:
    """At `draws` of each chain's `states`, evenly spaced; with no states, from the priors."""
    SampleOptions(draws=draws)
    seed = chosen_seed(seed)
    from_prior = states is None
    if states is None:
        states = np.empty((_PRIOR_CHAINS, draws or _PRIOR_DRAWS, 0))
    elif draws and draws < states.shape[1]:
        states = states[:, np.arange(draws) * states.shape[1] // draws]

    new = NewRows(origin.data)
    if data is not None:
        declarations = build.declarations(origin.settings)
        new = new_rows(declarations, build.outline.responses, open_sources(data), origin.data)
    compiled = build.predictive_target(new, origin.data, origin.settings, from_prior)
    observations, workspace = Observations(compiled), compiled.workspace()
    workspace.generator[:] = seeded(np.random.SeedSequence(seed, spawn_key=(_STREAM,)))
    values = at_each(workspace.routine("predict"), states, compiled.record_size + observations.cells)

    responses = observations.rows(values[..., compiled.record_size :])
    drawn = responses | {
        each: values[..., each.offset : each.offset + each.size].reshape(states.shape[:2] + each.shape)
        for each in compiled.variables
        if each.role == "expect" or each.name in compiled.blueprint.drawn_anew
    }
    if not drawn:
        raise ModelError("there is nothing to predict", fix="Add a `likelihood` or an `expect` to the model.")
    problems = [*doubts, *_undefined(drawn)]
    if problems:
        warnings.warn(" ".join(problems), ConvergenceWarning, stacklevel=4)
    run = Run(
        sampler="prior predictive" if from_prior else "posterior predictive",
        seed=seed,
        options={},
        variables=tuple(drawn),
        draws={variable.name: each for variable, each in drawn.items()},
        moments={},
        stats={},
        last=np.empty((len(states), 0)),
        thin=1,
        acceptance_rate=nan,
        divergences=0,
        evaluations=0,
        seconds={},
        problems=problems,
        notes=list(_notes(trained, compiled, from_prior)),
    )
    return Prediction(run, [each.name for each in responses], observations.observed(), from_prior)


def _undefined(drawn: Arrays) -> Iterator[str]:
    for variable, values in drawn.items():
        if count := np.isnan(values).any(axis=tuple(range(2, values.ndim))).sum():
            yield f"`{variable.name}` is NaN in {count:,} draws, where some argument is invalid."


def _notes(trained: NativeTarget, compiled: NativeTarget, from_prior: bool) -> Iterator[str]:
    for size, labels in compiled.data.labels.items():
        if added := labels[len(trained.data.labels[size]) :]:
            yield f"New labels of {size}: {', '.join(added[:8])}{', ...' * (len(added) > 8)}."
    for name in () if from_prior else compiled.blueprint.drawn_anew:
        yield f"The new elements of `{name}` are drawn from their prior."
    kept = {each.name for each in compiled.variables}
    for each in trained.variables:
        if each.role == "expect" and each.name not in kept:
            yield f"`{each.name}` is left out, since the new data lacks what it reads."
