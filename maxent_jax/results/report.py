"""How results show themselves at a prompt and in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from maxent_jax.display.tables import html_table, latex_table, text_table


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

    def to_html(self) -> str:
        """All of it as a fragment of HTML."""
        return html_table(self.table, title=self.title, notes=self.notes, max_rows=None, max_columns=None)

    def to_latex(self, *, standalone: bool = False) -> str:
        """The table as LaTeX, for XeLaTeX or LuaLaTeX. It needs graphicx, unless `standalone` makes it a document."""
        return latex_table(self.table, standalone=standalone)

    def _repr_html_(self) -> str:
        return html_table(self.table, title=self.title, notes=self.notes)


class Reported:
    """A result that shows itself as its `report`."""

    def report(self) -> Report:
        """The result's main table, with a title and any cautions."""
        raise NotImplementedError

    def __getitem__(self, name: str) -> Any:
        """``result["loglik"]`` is ``result.loglik``, as with a list in R."""
        if not isinstance(name, str):
            raise TypeError(f"A {type(self).__name__} is one result, not a sequence. Ask for its parts by name.")
        parts = [part for part in dir(self) if not part.startswith("_")]
        if name not in parts:
            raise KeyError(f"A {type(self).__name__} has no {name!r}. It has: {', '.join(parts)}.")
        return getattr(self, name)

    def __repr__(self) -> str:
        return repr(self.report())

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()
