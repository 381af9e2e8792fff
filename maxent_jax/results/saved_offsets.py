"""Random effects as plain dicts and lists, and back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maxent_jax.fitting.mixed.fitted import Offsets
from maxent_jax.tableaux.terms import label_text

_ARRAYS: dict[str, Any] = {"factor": [[float]], "tokens": [float], "modes": [[float]], "std_errors": [[float]]}
_LAYOUT = {"column": str, "constraints": [str], "is_correlated": bool} | _ARRAYS


def offsets_record(random: tuple[Offsets, ...]) -> list[dict[str, Any]] | None:
    """A dict a column; None without random effects. Values that JSON lacks, such as dates, become text."""
    return [
        {name: getattr(each, name).tolist() if name in _ARRAYS else getattr(each, name) for name in _LAYOUT}
        | {"values": [value if isinstance(value, str | int | float) else str(value) for value in each.values]}
        for each in random
    ] or None


def offsets_from_record(record: Any, names: list[str], read: Callable[[Any, Any, str], Any]) -> tuple[Offsets, ...]:
    """For a model of these constraints. ``read(value, layout, place)`` checks types. Damage raises ValueError."""
    if record is None:
        return ()
    found = []
    for own, parts in zip(record, read(record, [_LAYOUT], "random"), strict=True):
        each = Offsets(**parts | {name: np.array(parts[name], float) for name in _ARRAYS}, values=own["values"])
        if not isinstance(each.values, list) or not all(isinstance(value, str | int | float) for value in each.values):
            raise ValueError(f"the values of {each.column} are not a list of labels")
        size, count = len({*each.constraints} & {*names}), len({*map(label_text, each.values)})
        shapes = [getattr(each, name).shape for name in _ARRAYS], len(each.constraints), len(each.values)
        if shapes != ([(size, size), (count,), (count, size), (count, size)], size, count):
            raise ValueError(f"the offsets by {each.column} do not match its values and constraints")
        allowed = np.tri(size) if each.is_correlated else np.eye(size)
        is_finite = all(np.isfinite(getattr(each, name)).all() for name in _ARRAYS)
        if not is_finite or each.factor[allowed == 0].any() or each.std_errors.min() < 0 or each.tokens.min() <= 0:
            raise ValueError(f"some numbers of the offsets by {each.column} are impossible")
        found.append(each)
    if len({each.column for each in found}) < len(found):
        raise ValueError("a column has two sets of offsets")
    return tuple(found)
