"""Grammars by name."""

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.grammars.maxent import MaxEnt
from maxent_jax.core.grammars.noise.grammar import Noisy
from maxent_jax.errors import InputError

GRAMMARS = ("maxent", "normal_maxent", "nhg", "censored_nhg")


def grammar_named(name: str, points: int | None = None) -> Grammar:
    """The grammar of this name. `points` matters only to those that sample."""
    if name not in GRAMMARS:
        raise InputError(f"There is no grammar {name!r}. Choose from {', '.join(GRAMMARS)}.")
    if name == "maxent":
        return MaxEnt()
    from maxent_jax.core.grammars.censored_nhg import CensoredNHG
    from maxent_jax.core.grammars.nhg import NHG
    from maxent_jax.core.grammars.normal_maxent import NormalMaxEnt

    if name == "normal_maxent":
        return Noisy(NormalMaxEnt())
    rule = NHG if name == "nhg" else CensoredNHG
    return Noisy(rule() if points is None else rule(points=points))
