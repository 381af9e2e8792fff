"""Results that are DataFrames."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from inspect import signature
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from maxent_jax.display.export import Exportable
from maxent_jax.display.grid import Page
from maxent_jax.display.tables import MAX_COLUMNS, paper_grid
from maxent_jax.errors import InputError, flag


class About(NamedTuple):
    """What a paper prints with a table. The fields are those of `Report`."""

    title: str
    notes: Sequence[str]
    headings: Mapping[Any, str | None]
    as_typed: Collection[Any]


def _or_pandas(ours: Callable[..., Any]) -> Any:
    """A method of `Exportable` that pandas has too. It takes pandas' `index`; any other of its options goes to it."""
    known = signature(ours).parameters

    @wraps(ours)
    def export(self: "ResultFrame", path: Any = None, **options: Any) -> Any:
        path, theirs = options.pop("buf", path), sorted({*options} - {*known, "index"})
        if not theirs:
            frame = self if flag(options.pop("index", True), "index") else self.reset_index(drop=True)
            return ours(frame, path, **options)
        try:
            return getattr(pd.DataFrame(self), ours.__name__)(path, **options)
        except ImportError as error:
            own = ", ".join(list(known)[2:])
            raise InputError(
                f"{theirs[0]} is an option of pandas, which lacks a package: {error} Use {own}."
            ) from error

    return export


class ResultFrame(Exportable, pd.DataFrame):
    """A pandas DataFrame whose `to_latex`, `to_word`, `to_html`, `to_markdown` and `to_text` are fit for a paper.

    So are those of its slices and sorted or merged copies. ``pd.DataFrame(result)`` gives a plain one.
    """

    _metadata: ClassVar[list[str]] = ["_about"]
    _about = About("", (), {}, ())

    @property
    def _constructor(self) -> type:
        return type(self)

    def _page(self, digits: int) -> Page:
        title, notes, headings, as_typed = self._about
        grid, shared = paper_grid(self, digits, headings, as_typed)
        notes = [note for note in notes if getattr(note, "rows", None) in (None, len(self))]
        return Page([grid], title, list(dict.fromkeys([*notes, *shared])))

    def __repr__(self) -> str:
        """Where pandas would hide the middle columns to fit a terminal, a result's continue underneath."""
        with pd.option_context("display.max_columns", pd.get_option("display.max_columns") or MAX_COLUMNS):
            return super().__repr__()

    def describe(self, *arguments: Any, **options: Any) -> "ResultFrame":
        """As in pandas, whose own method would give a plain frame."""
        about = self._about
        return titled(super().describe(*arguments, **options), about.title, as_typed=about.as_typed)

    to_html = _or_pandas(Exportable.to_html)
    to_latex = _or_pandas(Exportable.to_latex)
    to_markdown = _or_pandas(Exportable.to_markdown)


def titled(
    frame: pd.DataFrame,
    title: str,
    notes: Sequence[str] = (),
    *,
    headings: Mapping[Any, str | None] | None = None,
    as_typed: Collection[Any] = (),
    kind: type[ResultFrame] = ResultFrame,
) -> Any:
    """A frame as a `ResultFrame`, or a `kind` of one. The other arguments are those of `Report`."""
    made = kind(frame, copy=False)
    made.attrs, made._about = frame.attrs, About(title, tuple(notes), headings or {}, tuple(as_typed))
    return made


def weight_frame(frame: pd.DataFrame, title: str, kind: type[ResultFrame] = ResultFrame) -> Any:
    """The same for a frame whose columns users named, as they do constraints."""
    return titled(frame, title, as_typed=frame.columns, kind=kind)
