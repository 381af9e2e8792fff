"""What a column's name says about its role. Letter case and punctuation do not count: obs.prob is ObsProb."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from maxent_jax.tableaux.table import RESERVED

Test = Callable[[str], bool]

_CACHED_NAMES = 16_384
_UNNAMED = re.compile(r"\s*|Unnamed: \d+|\.\.\.\d+")  # The last two are what pandas and readr call such a column.
_PROBABILITY_OF = re.compile(r"(ln|log)? ?\(?pr?\((output|cand|candidate|sr|hr|x|y)\b", re.IGNORECASE)
_RESERVED_BY_LOWER_CASE = {name.lower(): name for name in RESERVED}


@lru_cache(_CACHED_NAMES)
def _words(name: str) -> str:
    """The words of a name, in lower case with a space between. A star is a word, since it marks a constraint."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("#", " number ").replace("%", " percent ")
    return " ".join(re.findall(r"[^\W_]+|\*", spaced.lower()))


def _test(pattern: str) -> Test:
    compiled = re.compile(pattern)
    return lru_cache(_CACHED_NAMES)(lambda name: bool(compiled.fullmatch(_words(name))))


is_input = _test("inputs?")
is_output = _test("outputs?")
is_candidate = _test("candidates?|cands?")
# These three are roles only in a column of words, since Parse, for one, is also a constraint.
is_underlying = _test("urs?|underlying( forms?| representations?)?|input forms?")
is_surface = _test("srs?|(surface|overt)( forms?| representations?)?|output forms?")
is_parse = _test("hrs?|parses?|hidden (representation|structure)s?")

is_count = _test("frequency|frequencies|freqs?|counts?|tokens?")
"""The plainest names for the frequency."""
is_observation = _test(
    "observed|observations|(obs|observed) ?(p|prob|probability|proportion|freq|frequency|counts?)"
    "|winners?|wins?|won|chosen|choice|selected|outcome|optimal|optimum|attested|responses?|p (obs|observed)"
)
is_probability = _test("prob|probs|probability|probabilities|proportion|percent|percentage")
"""These may be observed or predicted."""
_hints_at_frequency = _test(
    r"n|f|p|obs|number|total|anzahl|häufigkeit"
    r"|(\w+ )*(fr[eé][qc]\w*|counts?|tokens?|observed|prob|probability|proportion|percent)( \w+)*"
)
is_scale = _test("tab(leau)? ?(prob|probability|freq|frequency)")
"""GLaPL's tab.prob, which is how often the tableau occurs."""

_PERSON = "speaker|subject|subj|participant|informant|consultant|respondent|listener|talker|child"
_ITEM = "item|trial|stimulus|word|lexeme|session|block|list|condition|experiment|epoch"
_ID = "s?( ?(id|number|num|no|nr|code|index))?"
is_person = _test(f"({_PERSON}){_ID}")
is_unit = _test(f"({_PERSON}|{_ITEM}){_ID}")
"""Who or what was observed."""
is_subject = _test("subject|subj")
"""A unit, but also a constraint in syntax."""
is_remark = _test("(remark|note|comment|gloss|lexeme|surface)s?( .*)?")
"""A label even if it is blank throughout."""
is_row_name = _test(r"|x|x 1|id|no|number|index|level \d|row( ?(names?|id|number))?")
is_numbering = _test("(input|output|cand|candidate|row) ?(id|number|num|no|index)")
is_constraint = _test(r"(\*|(max|dep|ident|agree|align|faith|ocp|onset|no ?coda)(?![a-z])).*")

_RESULT = (
    "pred|predicted|predictions?|expected|generated|likelihood|loglik|loglikelihood|lnp|logp|exph|eharmony|"
    "prob|probability|probabilities|proportion|sse|objective"
)
_HARMONY = "h|harmony|score|penalty|total|totals|sum|weighted|violations"
_FILLER = (
    "e|eh|exp|z|p|pr|n|x|ln|log|neg|ll|lik|maxent|max ent|value|val|model|target|obs|observed|gen|fr|freq|frequency|"
    "frequencies|count|number|percent|prop|input|output|cand|candidate|surface|of|in|from|file|times|error|squared|diff|"
    "conditional|normed|normalized|absolute"
)
is_calculation = _test(f"(({_RESULT}|{_HARMONY}|{_FILLER})s?( |$))+")
"""Made only of the words of a MaxEnt calculation. Some of these, such as H and Harmony, also name constraints."""
_has_result = _test(rf"(.* )?(({_RESULT})s?|(e|exp) (h|harmony)|(ln|log) p|gen (fr|freq|number))( .*)?")
is_harmony = _test(f"(({_HARMONY}|neg|of)( |$))+")
_is_prediction = _test("(.* )?(pred|predicted|expected|generated|log|ln)( .*)?")
is_parameter = _test("weights?|mu|sigma|mean|prior")


@lru_cache(_CACHED_NAMES)
def is_result(name: str) -> bool:
    """Named as something calculated, in words that name no constraint."""
    return (is_calculation(name) and _has_result(name)) or bool(_PROBABILITY_OF.match(name))


def may_be_frequency(name: str) -> bool:
    return not name or says_frequency(name)


def says_frequency(name: str) -> bool:
    """Whether the name says frequency, given that the column stands where the frequency belongs."""
    is_named = is_observation(name) or is_probability(name) or _hints_at_frequency(name)
    return is_named and not is_scale(name) and not is_constraint(name) and not _is_prediction(name)


def names_input_and_output(names: Iterable[str]) -> bool:
    names = list(names)
    return any(is_input(name) or is_underlying(name) for name in names) and any(
        is_output(name) or is_candidate(name) or is_surface(name) for name in names
    )


@lru_cache(_CACHED_NAMES)
def own_name(name: str) -> str:
    """A column's name, or "" if its author gave it none."""
    return "" if _UNNAMED.fullmatch(name) else name


@lru_cache(_CACHED_NAMES)
def reserved_name(name: str) -> str | None:
    """The proper spelling of a reserved column's name, which may come in any letter case."""
    return _RESERVED_BY_LOWER_CASE.get(name.strip().lower())
