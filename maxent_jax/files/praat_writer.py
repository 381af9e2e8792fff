"""Write a Praat OTGrammar and its PairDistribution."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError

_LARGEST_MARK = 32_767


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
    _refuse_homophones(frame, tableau, marks)

    sizes = Counter(tableau.tolist())
    grammar = ["<MaximumEntropy>", "0 ! leak", f"{len(constraints)} constraints"]
    grammar += [f"constraint [{n}]: {_quote(name)} 100 100 1" for n, name in enumerate(constraints, 1)]
    grammar += ["", "0 fixed rankings", "", f"{len(sizes)} tableaus"]
    pairs = []
    written: Counter[int] = Counter()
    rows = zip(tableau.tolist(), frame["Input"], frame["Output"], frame["Frequency"], marks.astype(int), strict=True)
    for block, source, output, frequency, violations in rows:
        if not written[block]:
            grammar.append(f"input [{block + 1}]: {_quote(source)} {sizes[block]}")
        written[block] += 1
        numbers = " ".join(map(str, violations.tolist()))
        grammar.append(f"   candidate [{written[block]}]: {_quote(output)} {numbers}")
        pairs.append(f"{_quote(source)} {_quote(output)} {frequency}")
    return _file("OTGrammar 2", grammar), _file("PairDistribution", [f"{len(pairs)} pairs", *pairs])


def _refuse_homophones(frame: pd.DataFrame, tableau: np.ndarray, marks: np.ndarray) -> None:
    """Praat gives all of an input's pairs to its first tableau, which is right only if the others are copies of it."""
    blocks: dict[tuple[str, int], dict[str, list[float]]] = defaultdict(dict)
    for source, block, output, row in zip(
        frame["Input"], tableau.tolist(), frame["Output"], marks.tolist(), strict=True
    ):
        blocks[source, block][output] = row
    first: dict[str, dict[str, list[float]]] = {}
    for (source, _), candidates in blocks.items():
        if first.setdefault(source, candidates) != candidates:
            raise InputError(
                f"Input '{source}' has tableaux that differ, and Praat would use only the first. "
                "Give each its own input, or write another format."
            )


def _quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _file(kind: str, lines: list[str]) -> bytes:
    text = "\n".join(['File type = "ooTextFile"', f'Object class = "{kind}"', "", *lines, ""])
    # With a byte-order mark, Praat reads the text aright whatever its encoding preferences are.
    return text.encode("ascii" if text.isascii() else "utf-16")
