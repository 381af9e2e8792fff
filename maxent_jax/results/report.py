"""How results show themselves: at a prompt, in a notebook and in a paper."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import pandas as pd

from maxent_jax.display.cells import label
from maxent_jax.display.export import Exportable
from maxent_jax.display.formats.html import page_html
from maxent_jax.display.formats.text import page_text
from maxent_jax.display.grid import Page
from maxent_jax.display.tables import screen_grid
from maxent_jax.results.frames import titled


@dataclass(frozen=True, repr=False, eq=False)
class Report(Exportable):
    """A title, a table and notes.

    ``print`` gives all of it, and a prompt or a notebook cuts a long table short; these use the table's own column
    names. `to_latex`, `to_word`, `to_html`, `to_markdown` and `to_text` give it as a paper prints it.
    """

    title: str
    table: pd.DataFrame
    """The numbers, unrounded."""
    notes: Sequence[str] = ()
    _: KW_ONLY
    paper_title: str | None = None
    """What a paper prints, if `title` speaks of code. A `display.cells.phrase` can have italics and symbols."""
    paper_notes: Sequence[str] = ()
    """Notes that only a paper has. They come first."""
    screen_only: Collection[str] = ()
    """Those of `notes` that a paper leaves out."""
    headings: Mapping[Any, str | None] = field(default_factory=dict)
    """A paper's headings, beyond those in `display.headings`. None leaves a column out; "lower" names an interval."""
    as_typed: Collection[Any] = ()
    """The columns that users named, such as constraints, whose headings are never translated."""

    def __post_init__(self) -> None:
        notes = [*self.paper_notes, *(note for note in self.notes if note not in self.screen_only)]
        table = titled(
            self.table, self.paper_title or self.title, notes, headings=self.headings, as_typed=self.as_typed
        )
        object.__setattr__(self, "table", table)

    def __str__(self) -> str:
        return page_text(self._screen(is_cut=False))

    def __repr__(self) -> str:
        return page_text(self._screen(is_cut=True))

    def __contains__(self, text: str) -> bool:
        return text in str(self)

    def _repr_html_(self) -> str:
        return page_html(self._screen(is_cut=True))

    def _screen(self, *, is_cut: bool) -> Page:
        grid, size = screen_grid(self.table, is_cut=is_cut)
        return Page([grid], label(self.title), [*size, *map(label, self.notes)])

    def _page(self, digits: int) -> Page:
        return self.table._page(digits)


class Reported(Exportable):
    """A result that shows itself, and is exported, as its `report`."""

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

    def _page(self, digits: int) -> Page:
        return self.report()._page(digits)
