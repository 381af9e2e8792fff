"""A table whose cells are already text, laid out as plain text or HTML."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Grid:
    """Rows of cells, not yet escaped. Every row has a cell for each column."""

    head: Sequence[Sequence[str]]
    body: Sequence[Sequence[str]]
    align: str
    """For each column: l, c or r."""
    rules: frozenset[int] = frozenset()
    """The columns that have a vertical rule on their left."""


def grid_text(grid: Grid) -> str:
    """Columns padded to their width on screen, where combining marks take no room."""
    gaps = [" | " if column in grid.rules else "  " if column else "" for column in range(len(grid.align))]
    widths, columns = [], []
    for gap, side, cells in zip(gaps, grid.align, zip(*grid.head, *grid.body, strict=True), strict=True):
        used = {cell: _width(cell) for cell in set(cells)}
        widths.append(max(used.values()))
        padded = {cell: gap + _pad(cell, widths[-1] - taken, side) for cell, taken in used.items()}
        columns.append(map(padded.__getitem__, cells))
    lines = ["".join(row).rstrip() for row in zip(*columns, strict=True)]
    rule = "".join(gap.replace(" | ", "-+-") + "-" * width for gap, width in zip(gaps, widths, strict=True))
    lines.insert(len(grid.head), rule.replace(" ", "-") if grid.rules else rule)
    return "\n".join(lines)


def grid_html(grid: Grid) -> str:
    """A ``<table>`` with inline styles, since notebooks strip style sheets from output that they do not trust."""
    sides = {"l": "left", "c": "center", "r": "right"}
    styles = [
        f"text-align:{sides[side]}" + (";border-left:1px solid #999" if column in grid.rules else "")
        for column, side in enumerate(grid.align)
    ]

    def section(rows: Sequence[Sequence[str]], tag: str) -> str:
        opening = [f'<{tag} style="{style};padding:0.2em 0.6em">' for style in styles]
        lines = (
            "".join(f"{start}{html.escape(cell)}</{tag}>" for start, cell in zip(opening, row, strict=True))
            for row in rows
        )
        return "\n".join(f"<tr>{line}</tr>" for line in lines)

    return (
        '<table style="border-collapse:collapse;white-space:pre;margin:0 0 1em 0">\n'
        f'<thead style="border-bottom:1px solid #999">\n{section(grid.head, "th")}\n</thead>\n'
        f"<tbody>\n{section(grid.body, 'td')}\n</tbody>\n</table>"
    )


def page_text(grids: Iterable[Grid], *, title: str | None = None, note: str | None = None) -> str:
    """Tables one under another, between an optional title and note."""
    return "\n".join(filter(None, [title, "\n\n".join(map(grid_text, grids)), note]))


def page_html(grids: Iterable[Grid], *, title: str | None = None, note: str | None = None) -> str:
    """As `page_text`. The two classes keep MathJax 2 and 3 from reading labels such as ``$a$`` as formulas."""
    parts = ['<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">']
    if title:
        parts.append(f'<p style="white-space:pre-wrap"><strong>{html.escape(title)}</strong></p>')
    parts.extend(map(grid_html, grids))
    if note:
        parts.append(f"<p>{html.escape(note)}</p>")
    return "\n".join([*parts, "</div>"])


def html_document(fragment: str) -> str:
    """A whole page. Without its declared encoding, a browser may garble the IPA."""
    return f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>Results</title>\n{fragment}'


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    from wcwidth import wcswidth

    return wcswidth(cell)


def _pad(cell: str, spare: int, side: str) -> str:
    before = {"l": 0, "c": spare // 2, "r": spare}[side]
    return " " * before + cell + " " * (spare - before)
