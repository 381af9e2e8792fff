"""The errors and warnings that every layer raises."""

import sys
import warnings
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class InputError(ValueError):
    """Bad input, and a kind of `ValueError`. The message names the place and the cure."""


class InputWarning(UserWarning):
    """Some columns of the tableaux were set aside, as not being constraints. `labels` or `constraints` settles it."""


class FitWarning(UserWarning):
    """A result needs care in reading."""


class ConvergenceWarning(FitWarning):
    """A fit stopped short of its optimum. It is a kind of `FitWarning`."""


class DivergenceWarning(FitWarning):
    """The data push some weights towards infinity, which a prior cures. It is a kind of `FitWarning`."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the caller's own line, however deep in the package this is."""
    frame, level = sys._getframe(), 1
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_PACKAGE) or frame.f_globals.get("__name__") == "functools"
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def flag(value: object, name: str) -> bool:
    """A switch, checked. Python would take any text or list for true, even "FALSE"."""
    if type(value).__name__ not in ("bool", "bool_"):  # NumPy's too, without importing it.
        raise InputError(f"{name} must be True or False, without quotes, not {value!r:.80}.")
    return bool(value)
