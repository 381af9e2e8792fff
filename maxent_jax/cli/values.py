"""Parse the values of flags: lists of names, numbers by name, ranges and priors."""

import itertools
import re
from collections.abc import Iterable
from typing import Any

from maxent_jax.errors import InputError

MAX_POINTS = 10**7
FAMILIES = {"gaussian": "Gaussian", "laplace": "Laplace", "bridge": "Bridge", "student-t": "StudentT"}

_SHARED_NAMES = (
    "sheet|encoding|decimal|frequencies|constraints|labels|sigma|by|fixed|method|points|starts|keep|limits|tune"
    "|each|tokens|draws|warmup"
)
_FLAGS = {
    rf"`({_SHARED_NAMES})`": r"--\1",
    rf"\b({_SHARED_NAMES})=(?=\S)": r"--\1 ",
    rf"\b({_SHARED_NAMES})=(?= )": r"--\1",
    r'--by "(\w+)"': r"--by \1",
    r"`(\w+)_sheet`": r"--\1-sheet",
    r"\bgrid_search=True": "--grid-search",
    r"\btarget_acceptance[= ]": "--target-acceptance ",
    r"\bdeviation_prior\b": "--deviation-prior",
    r"\bupper_bound\b": "--upper-bound",
    r"\bconstraint_weights\b": "--weights",
    r"\bnum_simul\b": "--number",
}


def as_flags(message: str) -> str:
    """A message from the library, with its Python options spelled as flags."""
    for pattern, flag in _FLAGS.items():
        message = re.sub(pattern, flag, message)
    return message


def split_names(texts: Iterable[str]) -> list[str]:
    """Split at commas, except those in brackets, as in AGREE(back,local), or after a backslash."""
    parts = (part for text in texts for part in re.split(r"(?<!\\),(?![^()\[\]]*[)\]])", text))
    return [part.strip().replace("\\,", ",") for part in parts if part.strip()]


def number(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{flag} needs a number, not '{text}'.") from None


def by_constraint(texts: Iterable[str], flag: str) -> float | list[float] | dict[str, float] | None:
    """One number, numbers in column order, or NAME=NUMBER pairs."""
    parts = split_names(texts)
    if not any("=" in part for part in parts):
        values = [number(part, flag) for part in parts]
        return values[0] if len(values) == 1 else values or None
    named = {name.strip(): number(value, flag) for name, _, value in (part.rpartition("=") for part in parts)}
    if "" in named or len(named) < len(parts):
        raise InputError(f"{flag} needs NAME=NUMBER for each constraint it lists, and each only once.")
    return named


def grid_values(text: str, flag: str, *, in_log: bool) -> list[float]:
    """Numbers and FIRST:LAST:COUNT ranges, separated by commas."""
    import numpy as np

    values: list[float] = []
    for part in text.split(","):
        ends = [number(piece, flag) for piece in part.split(":")]
        if len(ends) == 1:
            values += ends
            continue
        if len(ends) != 3 or not np.isfinite(ends).all() or ends[2] % 1 or not 1 <= ends[2] <= MAX_POINTS:
            raise InputError(f"{flag} needs FIRST:LAST:COUNT, with a whole count up to {MAX_POINTS:,}, not '{part}'.")
        if in_log and min(ends[:2]) <= 0:
            raise InputError(f"{flag} must be above 0, so the range '{part}' will not do.")
        values += (np.geomspace if in_log else np.linspace)(ends[0], ends[1], int(ends[2])).tolist()
    return values


def prior_grid(text: str) -> list[Any]:
    """The priors that FAMILY:NAME=VALUES,... describes, with + between the terms of a sum."""
    terms = [_family_grid(term.strip()) for term in re.split(r"\+(?=\s*[a-zA-Z])", text)]
    return [sum(rest, first) for first, *rest in itertools.product(*terms)]


def _family_grid(text: str) -> list[Any]:
    import inspect

    from maxent_jax import priors

    name, _, settings = text.partition(":")
    known = {spelling.lower(): kind for alias, kind in FAMILIES.items() for spelling in (alias, kind)}
    if name.lower() not in known:
        raise InputError(f"--prior has no family '{name}'. Choose from {', '.join(FAMILIES)}, as in laplace:scale=2.")
    family = getattr(priors, known[name.lower()])
    parameters = list(inspect.signature(family).parameters)
    axes = {}
    for setting in filter(None, re.split(r",(?=\s*\w+=)", settings)):
        key, _, values = (piece.strip() for piece in setting.partition("="))
        if key not in parameters:
            raise InputError(f"--prior {name} takes {', '.join(parameters)}, as NAME=VALUE, but not '{key}'.")
        axes[key] = grid_values(values, f"{key} in --prior", in_log=key in ("sigma", "scale", "df"))
    return [family(**dict(zip(axes, point, strict=True))) for point in itertools.product(*axes.values())]


def one_prior(text: str) -> Any:
    first, *others = prior_grid(text)
    if others:
        raise InputError("This command takes one value for each parameter of --prior. To try several, use cv.")
    return first
