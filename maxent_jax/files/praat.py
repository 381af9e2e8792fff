"""Read Praat's OTGrammar and PairDistribution text files, alone or in a Collection.

Such a file is a stream of quoted strings and numbers; all other words, and comments after `!`, are decoration.
Here it is read as records, each a string with the numbers that follow it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.files import limits
from maxent_jax.tableaux.cells import Origin, whole_if_possible
from maxent_jax.tableaux.table import LEADING, RESERVED

_HEADING = re.compile(r'\s*(?:File type *= *)?"?ooTextFile(?: short)?"?\s+(?:Object class *= *)?"?(\w+)(?: \d+)?"?')
_BARE_START = re.compile(r"\s*(?:<\w+>\s+(?:\S+ *! *leak\s+)?)?\d+[ \t]+(constraints|pairs):?\s+[^,;\n]*\"")
"""Some learners that borrow Praat's format leave out its heading."""
_DECIMAL = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
_NUMBER = rf"{_DECIMAL}(?:%|/{_DECIMAL})?+(?![^\s!])"
_TOKEN = re.compile(rf'"((?:[^"]|"")*+)"|((?:{_NUMBER}\s*+)++)|![^\n]*+|[^\s=]++')
_CLASS = re.compile(
    r"(?:OTGrammar|OTMulti|OTHistory|PairDistribution|Distributions|Strings|Table|TableOfReal)(?: \d+)?"
)
_ARROW = " \\-> "
"""Praat's own metrical grammars write a candidate as its overt form, this arrow, and its full structure."""

Pairs = dict[tuple[str, str], list[tuple[float, int]]]
"""For each input and output, its weights with their lines."""


class _Record(NamedTuple):
    text: str
    numbers: list[str]
    line: int


def is_praat(data: bytes) -> bool:
    return _praat_class(data[:1000].decode(errors="ignore")) is not None


def _praat_class(text: str) -> str | None:
    """The kind of Praat object in the text, if it is one."""
    if heading := _HEADING.match(text):
        return heading[1]
    start = _BARE_START.match(text)
    return start and ("OTGrammar" if start[1] == "constraints" else "PairDistribution")


def _value(number: str) -> float:
    """Praat also reads 1/3 and 30%."""
    top, _, bottom = number.replace("%", "/100").partition("/")
    return float(top) / (float(bottom or 1) or np.nan)


def _object(text: str, kind: str, source: str) -> Iterator[_Record] | None:
    """The records of the one object of this kind, if the text is one or is a Collection that holds one."""
    if _praat_class(text) != "Collection":
        return _records(text) if _praat_class(text) == kind else None
    # In a Collection, an object starts with its class and its name, which the object's first numbers follow.
    records = list(_records(text))
    starts = [
        index for index, record in enumerate(records[:-1]) if _CLASS.fullmatch(record.text) and not record.numbers
    ]
    found = [index for index in starts if records[index].text.split()[0] == kind]
    if len(found) > 1:
        raise InputError(f"{source} is a Praat Collection with {len(found)} {kind}s. Save the one you mean by itself.")
    if not found:
        return None
    return islice(records, found[0] + 1, next((index for index in starts if index > found[0]), None))


def _records(text: str) -> Iterator[_Record]:
    """The first record has no string: it holds the numbers at the top of the file."""
    heading = _HEADING.match(text)
    record, position = _Record("", [], 1), 0
    for token in _TOKEN.finditer(text, heading.end() if heading else 0):
        if token.lastindex == 2:
            record.numbers.extend(token[2].split())
        elif token.lastindex == 1:
            yield record
            line, position = record.line + text.count("\n", position, token.start()), token.start()
            record = _Record(token[1].replace('""', '"').strip(), [], line)
    yield record


def _count(record: _Record, source: str, what: str) -> int:
    if not record.numbers or not re.fullmatch("[0-9]{1,18}", record.numbers[-1]):
        raise InputError(f"{source}, line {record.line}: the number of {what} should follow here.")
    return int(record.numbers[-1])


def read_pairs(text: str, source: str) -> Pairs:
    if (records := _object(text, "PairDistribution", source)) is None:
        raise InputError(f"{source} is not a Praat PairDistribution text file, which `frequencies` must name.")
    return _read_pairs(records, source)


def _read_pairs(records: Iterator[_Record], source: str) -> Pairs:
    previous = next(records)
    expected = _count(previous, source, "pairs")
    limits.require(source, expected, limits.CANDIDATES, "candidates")
    pairs: Pairs = defaultdict(list)
    for record in records:
        if record.numbers and not previous.numbers:  # Any further numbers are Jarosz's extra fields.
            weight = _value(record.numbers[0])
            if not 0 <= weight < np.inf:
                raise InputError(f"{source}, line {record.line}: {record.numbers[0]} is no frequency. Give 0 or more.")
            pairs[previous.text, record.text].append((weight, record.line))
        previous = record
    if (found := sum(map(len, pairs.values()))) != expected:
        raise InputError(
            f"{source} announces {expected} pairs but has {found}. Each is two quoted strings and then a number."
        )
    return pairs


def grammar_frame(text: str, source: str, pairs: Pairs | None, pairs_source: str) -> tuple[pd.DataFrame, Origin]:
    """The tableaux of an OTGrammar, with a Tableau column for its blocks. A Collection may bring its own pairs."""
    if (records := _object(text, "OTGrammar", source)) is None:
        kind = _praat_class(text)
        cure = "Pass it as `frequencies`, beside the OTGrammar" if kind == "PairDistribution" else "Give an OTGrammar"
        raise InputError(f"{source} is a Praat {kind}, which holds no tableaux. {cure}.")
    if pairs is None:
        own = _object(text, "PairDistribution", source)
        pairs, pairs_source = _read_pairs(own, source) if own else {}, source
    listed = (
        len(re.findall(r"^[ \t]*constraint\s*\[\d+\]", text, re.MULTILINE)) if _praat_class(text) == "OTGrammar" else 0
    )
    names, blocks, inputs, candidates = _read_grammar(records, listed, source)
    outputs = [candidate.text for candidate in candidates]
    hidden = None
    if all(_ARROW in f"{output} " for output in outputs) and pairs.keys().isdisjoint(zip(inputs, outputs, strict=True)):
        parts = [f"{output} ".partition(_ARROW) for output in outputs]
        outputs, hidden = [part[0].strip() for part in parts], [part[2].strip() for part in parts]
    frame = pd.DataFrame({"Input": inputs, "Output": outputs, "Tableau": list(map(str, blocks))}, dtype="str")
    frame.insert(2, "Frequency", whole_if_possible(_frequencies(blocks, inputs, outputs, pairs, pairs_source)))
    if hidden is None and (parse := frame.groupby(["Tableau", "Output"], sort=False).cumcount()).any():
        hidden = [f"parse {number}" for number in parse + 1]
    if hidden is not None:
        frame["Hidden"] = pd.Series(hidden, dtype="str")
    marks = [candidate.numbers for candidate in candidates]
    try:
        violations = np.array(marks, float)
    except ValueError:
        violations = np.array([list(map(_value, row)) for row in marks])
        violations[np.isnan(violations)] = np.inf  # A division by 0, which must not pass for a blank.
    frame = pd.concat([frame, pd.DataFrame(whole_if_possible(violations), columns=names)], axis=1)
    frame.attrs["constraints"] = names
    lines = [candidate.line for candidate in candidates]
    return frame, Origin(source, lambda row: f"line {lines[row]}")


def _read_grammar(
    records: Iterator[_Record], listed: int, source: str
) -> tuple[list[str], list[int], list[str], list[_Record]]:
    """The constraints, and for each candidate its block, its input and its record.

    `listed` is how many lines are labelled as constraints, or 0 if the file has no such labels.
    """

    def take(what: str) -> _Record:
        if (record := next(records, None)) is None:
            raise InputError(f"{source} ends where {what} should be. Check the counts that it announces.")
        return record

    last = take("its heading")
    size = _count(last, source, "constraints")
    limits.require(source, size, limits.CONSTRAINTS, "constraints")
    if listed not in (0, size):
        raise InputError(f"{source} announces {size} constraints but lists {listed}. Correct the count.")
    names = []
    for _ in range(size):
        last = take("a constraint")
        if last.text in ("", *LEADING, *RESERVED):
            raise InputError(f"{source}, line {last.line}: a constraint cannot be named '{last.text}'. Rename it.")
        names.append(last.text)
    blocks, inputs = [], []
    candidates: list[_Record] = []
    for block in range(1, _count(last, source, "tableaux") + 1):
        heading = take("an input")
        count = _count(heading, source, "candidates")
        if len(heading.numbers) > 1 or not heading.text:
            raise InputError(
                f"{source}, line {heading.line}: expected an input and its number of candidates. Check the counts "
                f"above it, starting with the {size} constraints that the file announces."
            )
        limits.require(source, count, limits.TABLEAU_CANDIDATES, "candidates in one tableau")
        limits.require(source, len(candidates) + count, limits.CANDIDATES, "candidates")
        limits.require_shape(source, len(candidates) + count, size)
        for _ in range(count):
            candidate = take(f"a candidate for '{heading.text}'")
            if len(candidate.numbers) != size:
                raise InputError(
                    f"{source}, line {candidate.line}: candidate '{candidate.text}' needs a number for each of "
                    f"{size} constraints, but has {len(candidate.numbers)}."
                )
            blocks.append(block)
            inputs.append(heading.text)
            candidates.append(candidate)
    if extra := next(records, None):
        raise InputError(
            f"{source}, line {extra.line}: '{extra.text}' lies beyond the announced tableaux. Check that count, "
            f"and the {size} constraints that the file announces."
        )
    if not candidates:
        raise InputError(f"{source} has no candidates.")
    return names, blocks, inputs, candidates


def _frequencies(blocks: list[int], inputs: list[str], outputs: list[str], pairs: Pairs, source: str) -> np.ndarray:
    """Repeated pairs add up, unless the grammar repeats their tableau too: then they are dealt out in order."""
    homes: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for block, pair in zip(blocks, zip(inputs, outputs, strict=True), strict=True):
        homes[pair][block] = 0.0
    for pair, entries in pairs.items():
        weights = [weight for weight, _ in entries]
        home = homes.get(pair, {})
        if len(home) in (1, len(weights)):
            home.update(zip(list(home), weights if len(home) > 1 else [sum(weights)], strict=True))
        elif any(weights):
            problem = (
                f"is in {len(home)} tableaux of the grammar. Give one pair for each, in their order"
                if home
                else "is not a candidate in the grammar. Add it there, or correct its spelling"
            )
            raise InputError(f"{source}, line {entries[0][1]}: output '{pair[1]}' of input '{pair[0]}' {problem}.")
    return np.array([homes[key[1:]][key[0]] for key in zip(blocks, inputs, outputs, strict=True)])
