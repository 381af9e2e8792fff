"""The methods by which any result goes into a paper."""

import os
from collections.abc import Sequence
from numbers import Integral
from typing import IO, Any

from maxent_jax.display.cells import phrase, rounded
from maxent_jax.display.formats.html import html_document, page_html
from maxent_jax.display.formats.latex import latex_document, page_latex
from maxent_jax.display.formats.markdown import page_markdown
from maxent_jax.display.formats.text import WIDTH, page_text
from maxent_jax.display.grid import Page
from maxent_jax.errors import InputError, flag

DIGITS = 3
_MOST_DIGITS = 15

Target = str | os.PathLike[str] | IO[str] | None
Notes = str | Sequence[str] | None


class Exportable:
    """A result that can be written as text, Markdown, HTML, LaTeX or Word, with a reader's headings."""

    def _page(self, digits: int) -> Page:
        """The result as a paper prints it."""
        raise NotImplementedError

    def to_text(
        self,
        path: Target = None,
        *,
        digits: int = DIGITS,
        caption: str | None = None,
        notes: Notes = None,
        width: int | None = WIDTH,
    ) -> Any:
        """As aligned text, which continues underneath past `width` characters. See `to_latex` for the rest."""
        if width is not None and (not isinstance(width, Integral) or width < 2):
            raise InputError(f"width must be a number of characters, such as 80, or None, not {width!r:.80}.")
        return _deliver(page_text(self._edited(digits, caption, notes), width), path)

    def to_markdown(
        self, path: Target = None, *, digits: int = DIGITS, caption: str | None = None, notes: Notes = None
    ) -> Any:
        """As a Markdown table. The options are those of `to_latex`."""
        return _deliver(page_markdown(self._edited(digits, caption, notes)), path)

    def to_html(
        self,
        path: Target = None,
        *,
        digits: int = DIGITS,
        caption: str | None = None,
        notes: Notes = None,
        standalone: bool | None = None,
    ) -> Any:
        """As HTML: by default a fragment if it is returned, and a whole page in a file. See `to_latex` for the rest."""
        page = self._edited(digits, caption, notes)
        is_whole = isinstance(path, str | os.PathLike) if standalone is None else flag(standalone, "standalone")
        return _deliver(html_document(page) if is_whole else page_html(page), path)

    def to_latex(
        self,
        path: Target = None,
        *,
        digits: int = DIGITS,
        caption: str | None = None,
        label: str | None = None,
        notes: Notes = None,
        standalone: bool = False,
    ) -> Any:
        r"""As LaTeX, which needs ``\usepackage{booktabs,graphicx}``, and XeLaTeX or LuaLaTeX if labels have IPA.

        Parameters
        ----------
        path
            The file to write. Without it, the text is returned.
        digits
            The decimals to print. A p value always has three.
        caption
            Plain text to stand in place of the title, which then becomes the first note.
        label
            For ``\ref``. With this or `caption`, the result is a numbered table.
        notes
            Notes to print in place of the result's own; ``[]`` for none.
        standalone
            Give a whole document, which picks a font with the IPA from those installed.
        """
        is_numbered = caption is not None or label is not None
        fragment = page_latex(self._edited(digits, caption, notes), is_numbered=is_numbered, label=label)
        return _deliver(latex_document(fragment) if flag(standalone, "standalone") else fragment, path)

    def to_word(
        self, path: str | os.PathLike[str], *, digits: int = DIGITS, caption: str | None = None, notes: Notes = None
    ) -> None:
        """Write a .docx file. It needs python-docx, which is the extra ``word``. See `to_latex` for the options."""
        if not isinstance(path, str | os.PathLike) or not os.fspath(path).lower().endswith(".docx"):
            raise InputError(f"A Word file's name must end in .docx, as in 'weights.docx', not be {path!r:.80}.")
        from maxent_jax.display.formats.word import page_word
        from maxent_jax.files.atomic import write_atomically

        write_atomically(path, page_word(self._edited(digits, caption, notes)))

    def _edited(self, digits: int, caption: str | None, notes: Notes) -> Page:
        if isinstance(digits, bool) or not isinstance(digits, Integral) or not 0 <= digits <= _MOST_DIGITS:
            raise InputError(f"digits must be a whole number from 0 to {_MOST_DIGITS}, not {digits!r:.80}.")
        if not isinstance(caption, str | None):
            raise InputError(f"caption must be text, as in caption='Fitted weights', not {caption!r:.80}.")
        if not isinstance(notes, str | list | tuple | None):
            raise InputError(f"notes must be text, a list of texts, or [] for none, not {notes!r:.80}.")
        grids, title, own = self._page(digits)
        if caption is not None and title:
            own = [phrase("{}.", rounded(title, digits)), *own]
        chosen = own if notes is None else [notes] if isinstance(notes, str) else notes
        heading = rounded(title if caption is None else caption, digits)
        return Page(grids, heading, [rounded(note, digits) for note in chosen if note])


def _deliver(text: str, path: Target) -> str | None:
    if path is None:
        return text
    text = text.rstrip("\n") + "\n"
    if isinstance(path, str | os.PathLike):
        from maxent_jax.files.atomic import write_atomically

        write_atomically(path, text.encode())
    elif hasattr(path, "write"):
        path.write(text)
    else:
        raise InputError(f"The first argument is a file's name, not {path!r:.80}. Name the others, as in digits=2.")
    return None
