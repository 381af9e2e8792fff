"""Count a table of responses into tableaux, one for each input and combination of labels."""

import unicodedata
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from maxent_jax.core.run.memory import require_memory
from maxent_jax.tableaux.cells import Origin, column_numbers, label_codes
from maxent_jax.tableaux.competition import combine, first_rows

_LEAST_REPEATS = 6
"""Real counts seldom equal the first count of their input on this many further rows, without one exception."""


class Tally(NamedTuple):
    """Each array has an entry for each row of the finished tableaux."""

    candidate: np.ndarray
    """Its row in the candidates."""
    response: np.ndarray
    """A row of the responses that has its labels."""
    frequency: np.ndarray
    tableau: np.ndarray


def tidy_text(column: pd.Series, origin: Origin, cure: str = "Fill it in.") -> np.ndarray:
    """A column as text, with accents composed and no spaces around it. A blank is an error."""
    try:
        codes, labels = pd.factorize(column)
    except TypeError:
        raise origin.general_error(f"Column '{column.name}' must hold labels, not lists or the like.") from None
    whole = (int(label) if isinstance(label, float) and label.is_integer() else label for label in labels.tolist())
    texts = np.array([*(unicodedata.normalize("NFC", str(label).strip()) for label in whole), ""], object)
    if (is_blank := (texts == "")[codes]).any():
        raise origin.error(int(is_blank.argmax()), f"the cell is blank. {cure}", str(column.name))
    return texts[codes]


def tally(
    candidates: pd.DataFrame, responses: pd.DataFrame, labels: Sequence[str], origins: tuple[Origin, Origin]
) -> Tally:
    """Match responses to candidates on the input, the output and any `labels` that both tables have.

    The other labels make copies of the tableaux, for the combinations that occur.
    """
    size, origin = len(candidates), origins[1]

    def joint_codes(name: str) -> np.ndarray:
        cure = "Fill it in, or remove the row." + " Write a null output as ∅." * (name == "Output")
        texts = tidy_text(candidates[name], origins[0], cure), tidy_text(responses[name], origin, cure)
        return pd.factorize(np.concatenate(texts))[0]

    # The candidates come first, so a code beyond theirs belongs to a response that matches none.
    keys = ["Input", *(name for name in labels if name in candidates)]
    lists = reduce(combine, map(joint_codes, keys))
    outputs = combine(lists, joint_codes("Output"))
    (own_list, heard_list), (own_output, heard_output) = np.split(lists, [size]), np.split(outputs, [size])
    refuse_repeats(candidates, own_output, origins[0])
    if len(strays := np.flatnonzero(heard_output > own_output.max())):
        row = int(strays[0])
        source = " and ".join(f"{name.lower()} '{responses[name].iloc[row]}'" for name in keys)
        known = candidates["Output"][own_list == heard_list[row]].unique()
        choices = (
            f"Its candidates are {', '.join(known[:12])}{', ...' * (len(known) > 12)}" if len(known) else "It has none"
        )
        more = f" Responses that match no candidate: {len(strays):,}." * (len(strays) > 1)
        problem = f"'{responses['Output'].iloc[row]}' is not a candidate for {source}. {choices}."
        raise origin.error(row, f"{problem} Add it to the candidates, or correct or remove the response.{more}")

    if copying := [name for name in labels if name not in candidates]:
        group = reduce(combine, (_complete_codes(responses[name], origin) for name in copying))
        pairs = group.astype(np.int64) * size + heard_list
        pairs, first, heard_tableau = np.unique(pairs, return_index=True, return_inverse=True)
        tableau_list = pairs % size
    else:
        tableau_list, heard_tableau = np.arange(own_list.max() + 1), heard_list
        first = np.zeros_like(tableau_list)

    by_list, list_sizes = np.argsort(own_list, kind="stable"), np.bincount(own_list)
    list_starts, sizes = np.cumsum(list_sizes) - list_sizes, list_sizes[tableau_list]
    needed = 16 * int(sizes.sum()) * (candidates.shape[1] + len(labels) + 4)
    require_memory(needed, f"{len(sizes):,} tableaux", "Keep fewer of the responses' columns, with `by`.")
    starts, tableau = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    candidate = by_list[list_starts[tableau_list[tableau]] + np.arange(len(tableau)) - starts[tableau]]

    # An output is counted on its first parse, and the count is then repeated on the others.
    place = np.argsort(by_list) - list_starts[own_list]
    output_place = place[np.unique(own_output, return_index=True)[1]]
    counts = np.bincount(starts[heard_tableau] + output_place[heard_output], _tokens(responses, origin), len(tableau))
    return Tally(candidate, first[tableau], counts[starts[tableau] + output_place[own_output[candidate]]], tableau)


def _tokens(responses: pd.DataFrame, origin: Origin) -> np.ndarray | None:
    if "Frequency" not in responses:
        return None
    tokens = column_numbers(responses["Frequency"], "Frequency", origin)
    if tokens.min() < 0:
        raise origin.error(int(tokens.argmin()), f"{tokens.min():g} is negative. Give 0 or more.", "Frequency")
    return tokens


def refuse_word_frequency(responses: pd.DataFrame, name: str, origin: Origin) -> None:
    """Refuse a Frequency column, which the user called `name`, if it describes the words and counts no responses."""
    inputs, values = label_codes(responses["Input"]), label_codes(responses["Frequency"])
    is_repeated = len(inputs) - len(np.unique(inputs)) >= _LEAST_REPEATS
    if is_repeated and np.ptp(values) and (values == values[first_rows(inputs)]).all():
        raise origin.general_error(
            f"'{name}' has one value for each input, as a word's frequency would, but a column of that name counts "
            "each row so many times. If it is the word's, rename it WordFrequency; if not, rename it Count."
        )


def _complete_codes(column: pd.Series, origin: Origin) -> np.ndarray:
    return pd.factorize(tidy_text(column, origin, "Fill it in, or list the columns to keep in `by`."))[0]


def refuse_repeats(candidates: pd.DataFrame, outputs: np.ndarray, origin: Origin) -> None:
    """Refuse two rows with the same code in `outputs`, unless they are different parses."""
    entries = combine(outputs, label_codes(candidates["Hidden"])) if "Hidden" in candidates else outputs
    if (is_repeat := (first := first_rows(entries)) != np.arange(len(entries))).any():
        row = int(is_repeat.argmax())
        source, output = candidates[["Input", "Output"]].iloc[row]
        raise origin.error(
            row,
            f"input '{source}' has the output '{output}' again (first on {origin.row(int(first[row]))}). Remove one, "
            "name each parse in a Hidden column, or tell the two apart by a column that the responses have too.",
        )
