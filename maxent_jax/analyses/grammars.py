"""A grammar, from the options that a user gives."""

from maxent_jax.analyses.names import whole_number
from maxent_jax.core.grammars import Grammar
from maxent_jax.core.named_grammars import grammar_named

LEAST_POINTS = 16


def choose_grammar(name: str, points: int | None = None) -> Grammar:
    """The grammar of this name. `points` matters only to those that sample."""
    return grammar_named(name, None if points is None else whole_number(points, "points", LEAST_POINTS))
