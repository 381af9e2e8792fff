"""Count a constraint's violations, from a regular expression or a function."""

import math
import numbers
import re
import unicodedata
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.tableaux.cells import Origin

_ESCAPED_CHARACTER = re.compile(r"\\u[0-9a-fA-F]{4}|\\N\{[^}]+\}")
_ESCAPE_OR_SET = re.compile(r"\\.|\[\^?((?:\\.|[^\]])+)\]")
_ESCAPE = re.compile(r"\\.")


class Candidate(SimpleNamespace):
    """A row of the candidates, as a constraint sees it: ``row.Output`` or ``row["Output"]``."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


def count_violations(name: str, constraint: Any, candidates: pd.DataFrame, origin: Origin) -> np.ndarray:
    """A number for each of the candidates, whose Input and Output are composed text."""
    if isinstance(constraint, str | re.Pattern):
        pattern, form = _compile(name, constraint)
        codes, outputs = pd.factorize(candidates["Output"])
        return np.array([_matches(pattern, unicodedata.normalize(form, output)) for output in outputs], float)[codes]
    if not callable(constraint):
        raise InputError(
            f"The constraint '{name}' must be a regular expression or a function of a row, not {constraint!r:.80}. "
            "Finished violations go in a column of the candidates."
        )
    return _apply(name, constraint, candidates, origin)


def _matches(pattern: re.Pattern[str], text: str) -> int:
    """At how many places a match begins, so that overlapping ones all count."""
    count = start = 0
    while start <= len(text) and (match := pattern.search(text, start)):
        count, start = count + 1, match.start() + 1
    return count


def _compile(name: str, expression: Any) -> tuple[re.Pattern[str], Any]:
    """The pattern, and the Unicode form in which it is to be matched.

    Letters are composed with their accents, so that `a` does not match `á`. A pattern with a diacritic that stands on
    no letter asks for that diacritic anywhere, which only the decomposed form shows.
    """
    text, flags = (expression, 0) if isinstance(expression, str) else (expression.pattern, expression.flags)
    place = f"The constraint '{name}' has the expression '{text}'"
    if not isinstance(text, str) or not text:
        raise InputError(f"{place}, which is empty or not text. Say what to count, as in '[bdg]$'.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", FutureWarning)  # Python would take [[:alpha:]] for a set of characters.
            re.compile(text, flags)
    except (re.error, FutureWarning, OverflowError) as error:
        raise InputError(
            f"{place}, which is not a valid regular expression: {error}. "
            "To match one of . * + ? ( ) [ ] itself, put a backslash before it."
        ) from None
    text = unicodedata.normalize("NFC", _ESCAPED_CHARACTER.sub(_unescape, text))
    has_bare_mark = not all(_marks(text))
    form: Any = "NFD" if has_bare_mark else "NFC"
    text = unicodedata.normalize(form, text)
    if any(any(_marks(members)) for members in _ESCAPE_OR_SET.findall(text)):
        raise InputError(
            f"{place}, in which square brackets would split a letter from its diacritic. "
            "Write such letters as alternatives, as in (ɛ̃|ɔ̃)."
        )
    return re.compile(text, flags), form


def _unescape(match: re.Match[str]) -> str:
    character = match[0].encode().decode("unicode_escape")
    return match[0] if character.isascii() else character


def _marks(text: str) -> list[bool]:
    """For each diacritic in part of an expression, whether it stands on a letter."""
    found, is_on_letter = [], False
    for character in _ESCAPE.sub(".", text):
        if unicodedata.combining(character):
            found.append(is_on_letter)
        else:
            is_on_letter = character.isalpha()
    return found


def _apply(name: str, function: Callable[[Candidate], Any], candidates: pd.DataFrame, origin: Origin) -> np.ndarray:
    values, columns = np.empty(len(candidates)), list(candidates.columns)

    def refuse(row: int, problem: str) -> InputError:
        source, output = candidates[["Input", "Output"]].iloc[row]
        return origin.error(row, f"for the output '{output}' of '{source}', the constraint '{name}' {problem}")

    for row, cells in enumerate(candidates.itertuples(index=False, name=None)):
        try:
            value = function(Candidate(**dict(zip(columns, cells, strict=True))))
        except Exception as error:
            raise refuse(row, f"failed with {error!r}. It gets one row, with {', '.join(columns)}.") from error
        if not isinstance(value, numbers.Real | np.bool_) or not math.isfinite(value):
            raise refuse(row, f"returned {value!r:.80}. It must return a finite number, True or False.")
        values[row] = value
    return values
