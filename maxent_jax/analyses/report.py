"""How results show themselves at a prompt and in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from maxent_jax.display.tables import html_table, text_table


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """A title, a table and notes. ``print`` gives all of it; a prompt or a notebook cuts a long table short."""

    title: str
    table: pd.DataFrame
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        return "\n".join([text_table(self.table, title=self.title, max_rows=None, max_columns=None), *self.notes])

    def __repr__(self) -> str:
        return "\n".join([text_table(self.table, title=self.title), *self.notes])

    def __contains__(self, text: str) -> bool:
        return text in str(self)

    def _repr_html_(self) -> str:
        return html_table(self.table, title=self.title, notes=self.notes)


class Reported:
    """A result that shows itself as its `report`."""

    def report(self) -> Report:
        """The result's main table, with a title and any cautions."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.report())

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()
