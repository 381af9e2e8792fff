"""Tableaux written as an outline, in which each input, each output and each parse has a row of its own."""

import numpy as np
import pandas as pd

from maxent_jax.tableaux.cells import Origin, last_written
from maxent_jax.tableaux.contents import Contents
from maxent_jax.tableaux.leading import Leading


def flatten(body: pd.DataFrame, leading: Leading, origin: Origin) -> pd.DataFrame:
    """Move inputs, outputs and frequencies down to the rows with violations. `origin` takes a row's number."""
    inputs, outputs = (body[column].to_numpy().copy() for column in leading[:2])
    frequencies, has_output = body[leading.frequency], outputs != ""
    if (
        "Hidden" in leading.reserved
        and ((has_parse := body[leading.reserved["Hidden"]].to_numpy() != "") > has_output).any()
    ):
        is_parent = has_output & ~has_parse
        if (is_childless := is_parent & ~np.append((has_parse & ~has_output)[1:], False)).any():
            row = int(is_childless.argmax())
            raise origin.error(body.index[row], f"output '{outputs[row]}' has no parse. Give it one, or remove it.")
        parent = last_written(has_output | (inputs != ""))
        outputs = np.where(has_parse, outputs[parent], "")
        is_written = ~np.isnan(Contents(frequencies.to_frame()).numbers(0))
        frequencies = frequencies.where(is_written | ~has_parse, frequencies.to_numpy()[parent])
        frequencies, has_output = frequencies.where(~is_parent), outputs != ""

    # An input alone on its row is a heading, unless the very first candidate needs it.
    candidates = np.flatnonzero(has_output)
    if len(candidates) and not inputs[candidates[0]]:
        parents = np.flatnonzero((inputs != "")[: candidates[-1]] & ~has_output[: candidates[-1]])
        children = candidates[np.searchsorted(candidates, parents)]
        is_nearest = (inputs[children] == "") & (np.diff(children, append=-1) != 0)
        parents, children = parents[is_nearest], children[is_nearest]
        inputs[children], inputs[parents] = inputs[parents], ""

    flat = body.copy(deep=False)
    flat[leading.input], flat[leading.output] = (
        pd.Series(cells, body.index, dtype=object) for cells in (inputs, outputs)
    )
    flat[leading.frequency] = frequencies
    return flat
