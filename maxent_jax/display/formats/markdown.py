"""Tables as Markdown, in the pipe syntax that GitHub, Pandoc, Quarto and Jupyter read."""

import re

from maxent_jax.display.cells import runs
from maxent_jax.display.formats.text import padded
from maxent_jax.display.grid import Grid, Page, text_width

_WIDTH = 110
# After the plain markup: what Pandoc would curl or join, and what GitHub would make an emoji or a link of.
_SPECIAL = re.compile(r"""[\\`*_\[\]{}|~^$#@>"']|(?<=-)-|(?<=\.)\.|:(?=\S)|(?<=www)\.""")
_TAG_OR_ENTITY = re.compile(r"<(?! )|&(?! )")
_LIST_OR_RULE = re.compile(r"^(\(?\w+(?=[.)] )|(?=[-+=:%]))")


def page_markdown(page: Page) -> str:
    title = [f"**{_markup(page.title).strip()}**"] if page.title.strip() else []
    notes = [_LIST_OR_RULE.sub(r"\1\\", _markup(note).strip()) for note in page.notes]
    return "\n\n".join([*title, *map(_table, page.fitted(_WIDTH)), *notes]) + "\n"


def _markup(text: str) -> str:
    pieces = []
    for run, style in runs(text):
        escaped = _TAG_OR_ENTITY.sub(
            lambda match: "&lt;" if match[0] == "<" else "&amp;", _SPECIAL.sub(r"\\\g<0>", run)
        )
        pieces.append(f"*{escaped}*" if style == "italic" else escaped)
    return "".join(pieces)


def _table(grid: Grid) -> str:
    """Markdown has one row of headings, so any others start the body."""
    columns = []
    for column in grid.columns:
        cells = list(map(_markup, [*column.head, *column.body]))
        width = max(3, *map(text_width, set(cells)))
        cells = padded(cells, width, column.align)
        rule = {"l": ":{}-", "c": ":{}:", "r": "-{}:"}[column.align].format("-" * (width - 2))
        columns.append([cells[0], rule, *cells[1:]])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
