"""From a compiled model and a user's options to a fit. The command and `Model.sample` both come this way."""

import os
import warnings
from dataclasses import fields
from typing import Any

from mcmcdsl.errors import ConvergenceWarning, ModelError, UserError, suggestion
from mcmcdsl.fit import Fit, Origin, Rebuild
from mcmcdsl.report.progress import progress_bar
from mcmcdsl.runs.driver import sample
from mcmcdsl.runs.options import SampleOptions
from mcmcdsl.storage.files import Destination, read_run
from mcmcdsl.target import CompiledTarget, Floats, Variable

_NEGATED = {"no_adapt": "adapt", "no_accept": "accept"}
_OPTIONS = (*(option.name for option in fields(SampleOptions)), *_NEGATED, "output", "force", "progress")


def run_sampling(compiled: CompiledTarget, origin: Origin, rebuild: Rebuild, /, **options: Any) -> Fit:
    """Takes the command's options by the same names; None leaves one at its default.

    `init` is a fit or a saved run's path. `progress` is False, or a function that is told of progress.
    """
    for name in options:
        if name not in _OPTIONS:
            fix = suggestion(name, _OPTIONS) or f"The options are {', '.join(_OPTIONS)}."
            raise ModelError(f"there is no option `{name}`", fix=fix)
    given = {name: value for name, value in options.items() if value is not None}
    output, force, progress = (
        given.pop("output", None),
        given.pop("force", False),
        given.pop("progress", True),
    )
    destination = None if output is None else Destination.checked(output, force)
    for negated, name in _NEGATED.items():
        if given.pop(negated, False):
            given[name] = False
    if "init" in given:
        given["init"] = _last_states(given["init"], compiled)

    checked = SampleOptions(**given)
    if checked.accept:
        compiled.refuse_unused()
    with progress_bar(wanted=progress is True) as show:
        fit = Fit(sample(compiled, checked, progress if callable(progress) else show), origin, rebuild)
    if destination:
        try:
            fit.save_to(destination)
        except UserError as error:  # raising would lose the draws
            warnings.warn(f"The run is not saved: {error.cause}", RuntimeWarning, stacklevel=3)
    if fit.problems:
        warnings.warn(" ".join(fit.problems), ConvergenceWarning, stacklevel=3)
    return fit


def _last_states(earlier: object, compiled: CompiledTarget) -> Floats:
    if not isinstance(earlier, Fit | str | os.PathLike):
        raise ModelError(f"`init` must be a fit or the path of a saved run, not {type(earlier).__name__}")
    run, origin = (earlier.run, earlier.origin) if isinstance(earlier, Fit) else read_run(earlier)
    if origin is None:
        raise ModelError("a run saved as .csv cannot be continued", fix="Save the run as .nc.")
    theirs, ours = _parameters(run.variables), _parameters(compiled.variables)
    if theirs != ours:
        raise ModelError(
            f"the run to start from has the parameters {theirs}, but the model has {ours}",
            fix="Start from a run with the same parameters, in the same order.",
        )
    return run.last


def _parameters(variables: tuple[Variable, ...]) -> str:
    parameters = (variable for variable in variables if variable.role == "parameter")
    return ", ".join(f"{each.name}{list(each.shape) or ''}" for each in parameters)
