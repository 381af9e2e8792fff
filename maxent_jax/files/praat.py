"""Praat's OTGrammar and PairDistribution text files.

Such a file is a stream of quoted strings and numbers; all other words, and comments after `!`, are decoration.
Here it is read as records, each a string with the numbers that follow it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.files import limits
from maxent_jax.files.layout import whole_if_possible
from maxent_jax.tableaux.cells import Origin
from maxent_jax.tableaux.columns import LEADING

_HEADING = re.compile(r'\s*(?:File type *= *)?"?ooTextFile(?: short)?"?\s+(?:Object class *= *)?"?(\w+)(?: \d+)?"?')
_NUMBER = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+(?![^\s!])"
_TOKEN = re.compile(rf'"((?:[^"]|"")*+)"|((?:{_NUMBER}\s*+)++)|![^\n]*+|[^\s=]++')
_ARROW = " \\-> "
"""Praat's own metrical grammars write a candidate as its overt form, this arrow, and its full structure."""
_LARGEST_MARK = 32_767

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
    heading = _HEADING.match(text)
    return heading[1] if heading else None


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
    if _praat_class(text) != "PairDistribution":
        raise InputError(f"{source} is not a Praat PairDistribution text file, which `frequencies` must name.")
    records = _records(text)
    previous = next(records)
    expected = _count(previous, source, "pairs")
    limits.require(source, expected, limits.CANDIDATES, "candidates")
    pairs: Pairs = defaultdict(list)
    for record in records:
        if record.numbers and not previous.numbers:  # Any further numbers are Jarosz's extra fields.
            weight = float(record.numbers[0])
            if not 0 <= weight < np.inf:
                raise InputError(f"{source}, line {record.line}: {record.numbers[0]} is no frequency. Give 0 or more.")
            pairs[previous.text, record.text].append((weight, record.line))
        previous = record
    if (found := sum(map(len, pairs.values()))) != expected:
        raise InputError(
            f"{source} announces {expected} pairs but has {found}. Each is two quoted strings and then a number."
        )
    return pairs


def grammar_frame(text: str, source: str, pairs: Pairs, pairs_source: str) -> tuple[pd.DataFrame, Origin]:
    """The tableaux of an OTGrammar, with a Tableau column for its blocks."""
    if (kind := _praat_class(text)) != "OTGrammar":
        cure = "Pass it as `frequencies`, beside the OTGrammar" if kind == "PairDistribution" else "Give an OTGrammar"
        raise InputError(f"{source} is a Praat {kind}, which holds no tableaux. {cure}.")
    names, blocks, inputs, candidates = _read_grammar(text, source)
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
    violations = np.array([candidate.numbers for candidate in candidates], float)
    frame = pd.concat([frame, pd.DataFrame(whole_if_possible(violations), columns=names)], axis=1)
    lines = [candidate.line for candidate in candidates]
    return frame, Origin(source, lambda row: f"line {lines[row]}")


def _read_grammar(text: str, source: str) -> tuple[list[str], list[int], list[str], list[_Record]]:
    """The constraints, and for each candidate its block, its input and its record."""
    records = _records(text)

    def take(what: str) -> _Record:
        if (record := next(records, None)) is None:
            raise InputError(f"{source} ends where {what} should be. Check the counts that it announces.")
        return record

    last = take("its heading")
    size = _count(last, source, "constraints")
    limits.require(source, size, limits.CONSTRAINTS, "constraints")
    names = []
    for _ in range(size):
        last = take("a constraint")
        if last.text in ("", *LEADING, "Tableau", "Hidden", "Group"):
            raise InputError(f"{source}, line {last.line}: a constraint cannot be named '{last.text}'. Rename it.")
        names.append(last.text)
    blocks, inputs = [], []
    candidates: list[_Record] = []
    for block in range(1, _count(last, source, "tableaux") + 1):
        heading = take("an input")
        count = _count(heading, source, "candidates")
        if len(heading.numbers) > 1 or not heading.text:
            raise InputError(f"{source}, line {heading.line}: expected an input and its number of candidates.")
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
            f"{source}, line {extra.line}: '{extra.text}' lies beyond the announced tableaux. Count again."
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


def praat_files(frame: pd.DataFrame, tableau: np.ndarray, constraints: tuple[str, ...]) -> tuple[bytes, bytes]:
    """An OTGrammar and its PairDistribution, from rows in which each tableau is adjacent."""
    marks = frame[list(constraints)].to_numpy(float)
    if not constraints:
        raise InputError("A Praat grammar needs at least one constraint.")
    if (is_bad := (marks != np.trunc(marks)) | (np.abs(marks) > _LARGEST_MARK)).any():
        row, column = np.argwhere(is_bad)[0]
        raise InputError(
            f"Praat holds only whole numbers of violations up to {_LARGEST_MARK:,}, but '{constraints[column]}' has "
            f"{marks[row, column]:g} for output '{frame['Output'].iloc[row]}'. Write another format."
        )
    outputs = frame["Output"].tolist()
    candidates = outputs
    if "Hidden" in frame:
        if any(_ARROW in f"{output} " for output in outputs):
            raise InputError(f"In Praat, '{_ARROW.strip()}' leads to the Hidden parse, so no output may contain it.")
        candidates = [output + _ARROW + parse for output, parse in zip(outputs, frame["Hidden"], strict=True)]

    sizes = Counter(tableau.tolist())
    grammar = ["<MaximumEntropy>", "0 ! leak", f"{len(constraints)} constraints"]
    grammar += [f"constraint [{n}]: {_quote(name)} 100 100 1" for n, name in enumerate(constraints, 1)]
    grammar += ["", "0 fixed rankings", "", f"{len(sizes)} tableaus"]
    pairs: dict[tuple[int, str], str] = {}
    written: Counter[int] = Counter()
    rows = zip(
        tableau.tolist(), frame["Input"], outputs, candidates, frame["Frequency"], marks.astype(int), strict=True
    )
    for block, source, output, candidate, frequency, violations in rows:
        if not written[block]:
            grammar.append(f"input [{block + 1}]: {_quote(source)} {sizes[block]}")
        written[block] += 1
        numbers = " ".join(map(str, violations.tolist()))
        grammar.append(f"   candidate [{written[block]}]: {_quote(candidate)} {numbers}")
        pairs[block, output] = f"{_quote(source)} {_quote(output)} {frequency}"
    return _file("OTGrammar 2", grammar), _file("PairDistribution", [f"{len(pairs)} pairs", *pairs.values()])


def _quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _file(kind: str, lines: list[str]) -> bytes:
    text = "\n".join(['File type = "ooTextFile"', f'Object class = "{kind}"', "", *lines, ""])
    # With a byte-order mark, Praat reads the text aright whatever its encoding preferences are.
    return text.encode("ascii" if text.isascii() else "utf-16")
