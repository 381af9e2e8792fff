"""Read many data sets. Checking a small table costs more than fitting it, so like ones are checked together."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.fitting.options import FitOptions
from maxent_jax.fitting.problem import read_table
from maxent_jax.tableaux.cells import label_codes, last_written
from maxent_jax.tableaux.parts import number_parts, rows_of_parts
from maxent_jax.tableaux.shapes import SMALL
from maxent_jax.tableaux.table import Table

_MEMBER = "Number of the data set"
_FEW = 4
"""A group this small is read one by one."""


class Stack(NamedTuple):
    """Some data sets in one table."""

    table: Table
    rows: dict[int, np.ndarray]
    """By the data set's number."""


class DataSets:
    """The data sets of one call, numbered in order."""

    def __init__(self, tableaux: Any, by: str | None, options: FitOptions) -> None:
        self._options, self._by = options, by
        self._whole: Stack | None = None
        self.errors: dict[int, str] = {}
        """Why some could not be used."""
        is_one = isinstance(tableaux, pd.DataFrame | str | os.PathLike)
        if is_one and isinstance(by, str):
            self.keys, self._sources = self._split(tableaux, by)
        elif is_one or by is not None or not np.iterable(tableaux):
            raise InputError(
                "Give one table with the name of a column, as in by='Speaker', or a dict or list of data sets alone."
            )
        else:
            named = tableaux if isinstance(tableaux, Mapping) else dict(enumerate(tableaux))
            self.keys, self._sources = list(named), list(named.values())
        if not self.keys:
            raise InputError("There are no data sets. Give at least one.")

    def _split(self, tableaux: Any, by: str) -> tuple[list[Any], list[Any]]:
        """The column's values; and, only if the table cannot be read whole, a frame for each."""
        try:
            table = read_table(tableaux, self._options, within=by)
        except InputError:
            if not isinstance(tableaux, pd.DataFrame) or list(tableaux.columns).count(by) != 1 or not len(tableaux):
                raise
            codes = label_codes(tableaux[by])
            if (part := codes[last_written(codes >= 0)]).min() < 0:
                raise
            parts = rows_of_parts(part)
            return tableaux[by].iloc[[rows[0] for rows in parts]].tolist(), [tableaux.iloc[rows] for rows in parts]
        part, values = number_parts(table, by)
        self._whole = Stack(table, dict(enumerate(rows_of_parts(part))))
        return values, []

    def __iter__(self) -> Iterator[Stack]:
        """Read them, a few at a time."""
        if self._whole is not None:
            yield self._whole
        groups: dict[Any, list[int]] = {}
        for number, source in enumerate(self._sources):
            is_small = isinstance(source, pd.DataFrame) and 0 < len(source) <= SMALL
            key = (*source.columns.tolist(), repr(source.attrs)) if is_small else number
            groups.setdefault(key, []).append(number)
        for numbers in groups.values():
            yield from self._read(numbers)

    def _read(self, numbers: list[int]) -> Iterator[Stack]:
        """Halve a group that cannot be read together, until its faults are found."""
        if len(numbers) > _FEW:
            if (stack := self._together(numbers)) is not None:
                yield stack
            else:
                yield from self._read(numbers[: len(numbers) // 2])
                yield from self._read(numbers[len(numbers) // 2 :])
            return
        for number in numbers:
            try:
                if isinstance(source := self._sources[number], InputError):  # The caller could not read it.
                    raise source
                table = read_table(source, self._options, labels=[self._by] if self._by else [])
            except InputError as error:
                self.errors[number] = str(error)
            else:
                yield Stack(table, {number: np.arange(len(table.tableau))})

    def _together(self, numbers: list[int]) -> Stack | None:
        frames = [self._sources[number] for number in numbers]
        part = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
        frame = pd.concat(frames, ignore_index=True)
        frame[_MEMBER] = part
        try:
            table = read_table(frame, self._options, labels=[self._by] if self._by else [], within=_MEMBER)
        except InputError:
            return None
        # What a blank input means depends on the style of the whole data set, and on the row above.
        if table.inputs.name not in frame or label_codes(frame[table.inputs.name]).min() < 0:
            return None
        return Stack(table, dict(zip(numbers, rows_of_parts(part), strict=True)))
