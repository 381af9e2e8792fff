"""Grammars: from weights and violations to probabilities.

Every module here but `base` is one grammar. It is named as users name it, and has a function ``create(points)``.
"""

import importlib
import pkgutil

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.errors import InputError

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg and module.name != "base")


def grammar_named(name: str, points: int | None = None) -> Grammar:
    """The grammar of this name. `points` matters only to those that sample."""
    if not isinstance(name, str) or name not in NAMES:
        raise InputError(f"There is no grammar {name!r}. Choose from {', '.join(NAMES)}.")
    return importlib.import_module(f"{__name__}.{name}").create(points)
