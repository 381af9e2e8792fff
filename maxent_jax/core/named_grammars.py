"""Grammars by name."""

from maxent_jax.core.grammars import Grammar, MaxEnt
from maxent_jax.core.noisy_grammar import Noisy
from maxent_jax.errors import InputError

GRAMMARS = ("maxent", "normal_maxent", "nhg", "censored_nhg")


def grammar_named(name: str, points: int | None = None) -> Grammar:
    """The grammar of this name. `points` matters only to those that sample."""
    if name not in GRAMMARS:
        raise InputError(f"There is no grammar {name!r}. Choose from {', '.join(GRAMMARS)}.")
    if name == "maxent":
        return MaxEnt()
    from maxent_jax.core import noisy

    if name == "normal_maxent":
        return Noisy(noisy.NormalMaxEnt())
    rule = noisy.NHG if name == "nhg" else noisy.CensoredNHG
    return Noisy(rule() if points is None else rule(points=points))
