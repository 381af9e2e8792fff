"""Tables as aligned plain text."""

import textwrap
from collections.abc import Sequence
from itertools import zip_longest

from maxent_jax.display.grid import Column, Grid, Page, text_width

WIDTH = 120


def page_text(page: Page, width: int | None = WIDTH) -> str:
    tables = "\n\n".join(map(_table, page.fitted(width)))
    return "\n".join([*filter(None, [page.title, tables]), *page.notes])


def padded(cells: Sequence[str], width: int, side: str) -> list[str]:
    """Cells filled out with spaces to one width on screen."""
    distinct = {}
    for cell in set(cells):
        spare = width - text_width(cell)
        before = {"l": 0, "c": spare // 2, "r": spare}[side]
        distinct[cell] = " " * before + cell + " " * (spare - before)
    return list(map(distinct.__getitem__, cells))


def _table(grid: Grid) -> str:
    rows, top = [*grid.head, *grid.body], len(grid.head)
    rules = sorted({top, *(top + row for row in grid.breaks)})
    if any(column.wrap for column in grid.columns):
        broken = [list(zip_longest(*map(_lines, row, grid.columns), fillvalue="")) for row in rows]
        rows, rules = [line for row in broken for line in row], [sum(map(len, broken[:at])) for at in rules]
    columns, rule = [], ""
    for at, (column, cells) in enumerate(zip(grid.columns, zip(*rows, strict=True), strict=True)):
        gap, width = " | " if column.is_ruled else "  " if at else "", max(map(text_width, set(cells)))
        columns += [[gap] * len(cells), padded(cells, width, column.align)]
        rule += gap.replace("|", "+") + "-" * width
    lines = ["".join(row).rstrip() for row in zip(*columns, strict=True)]
    for at in reversed(rules):
        lines.insert(at, rule.replace(" ", "-") if grid.is_ruled else rule)
    return "\n".join(lines)


def _lines(cell: str, column: Column) -> list[str]:
    if column.wrap is None:
        return [cell]
    return textwrap.wrap(cell, column.wrap, break_long_words=False, break_on_hyphens=False) or [""]
