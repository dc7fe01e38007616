"""What a sampler is, and how one is found by name among those of the entry point `mcmcdsl.samplers`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mcmcdsl.errors import ModelError, suggestion
from mcmcdsl.kernels.state import State

if TYPE_CHECKING:
    from mcmcdsl.runs.annealing.setting import Setting
    from mcmcdsl.runs.chain import Chain
    from mcmcdsl.runs.sampling import Sampling
    from mcmcdsl.runs.warmup.pilot import Care

Steer = Callable[["Setting", list["Chain"], "Care"], "Sampling"]

# This package's own entry points. Reading those of all packages takes longer than a small run.
OURS = {
    "mh": "mcmcdsl.runs.plan:MH",
    "rwmh": "mcmcdsl.runs.plan:RWMH",
    "mala": "mcmcdsl.runs.plan:MALA",
    "nuts": "mcmcdsl.runs.plan:NUTS",
    "pt": "mcmcdsl.runs.annealing.launch:PT",
    "smc": "mcmcdsl.runs.annealing.launch:SMC",
}


@dataclass(frozen=True)
class JointKernel:
    """A kernel that moves all continuous coordinates at once. Its struct has a `step`."""

    new: Callable[[State], Any]
    transition: Callable[[Any], float]
    density: str  # the routine that it evaluates
    step_exponent: float = 1.0  # the kernel's step is the user's step size to this power
    trajectories: bool = False  # whether a transition takes many steps, and has no one proposal to accept


@dataclass(frozen=True)
class Sampler:
    """Chains of its `joint` kernel, or without one of the model's own moves.

    One that can `steer` is given placed chains instead, with the kernel that the user names, and returns
    what makes the draws.
    """

    joint: JointKernel | None = None
    steer: Steer | None = None
    extends: bool = True  # whether a longer run goes on from a shorter one's draws


@cache
def find(name: str) -> Sampler:
    place = OURS.get(name) or _offered(name)
    module, _, attribute = place.partition(":")
    try:
        found = getattr(import_module(module), attribute)
    except Exception as error:
        raise ModelError(f"Cannot load the sampler `{name}` from {place}: {error!r}") from error
    if not isinstance(found, Sampler):
        raise ModelError(f"The sampler `{name}`, at {place}, is not a Sampler.")
    return found


def _offered(name: str) -> str:
    from importlib.metadata import entry_points

    offers = entry_points(group="mcmcdsl.samplers")
    places = sorted({f"{offer.module}:{offer.attr}" for offer in offers.select(name=name)})
    if not places:
        known = list(dict.fromkeys(["auto", *OURS, *sorted(offers.names)]))
        fix = suggestion(name, known) or f"Choose from {', '.join(known)}."
        raise ModelError(f"There is no sampler `{name}`.", fix=fix)
    if len(places) > 1:
        raise ModelError(
            f"The sampler `{name}` is both {' and '.join(places)}.", fix="Uninstall one of them."
        )
    return places[0]
