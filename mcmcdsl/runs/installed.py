"""Samplers that packages offer through the `mcmcdsl.samplers` entry point.

Reading entry points takes longer than a small run, so it is done only for a name that is not built in.
"""

from typing import Any

from mcmcdsl.errors import ModelError


def names() -> list[str]:
    return sorted(_entry_points().names)


def load(name: str, kind: type) -> Any:
    offers = _entry_points().select(name=name)
    if len(places := sorted({offer.value for offer in offers})) > 1:
        raise ModelError(
            f"The sampler `{name}` is both {' and '.join(places)}.", fix="Uninstall one of them."
        )
    try:
        found = offers[name].load()
    except Exception as error:
        raise ModelError(f"Cannot load the sampler `{name}` from {places[0]}: {error!r}") from error
    if not isinstance(found, kind):
        raise ModelError(f"The sampler `{name}`, at {places[0]}, is not a {kind.__name__}.")
    return found


def _entry_points() -> Any:
    from importlib.metadata import entry_points

    return entry_points(group="mcmcdsl.samplers")
