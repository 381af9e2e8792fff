"""Tables as HTML. The styles are inline, since notebooks strip style sheets from output that they do not trust."""

import html

from maxent_jax.display.cells import Phrase, runs
from maxent_jax.display.grid import Column, Grid, Page

_WIDTH = 105
_SIDES = {"l": "left", "c": "center", "r": "right"}
_HEAVY, _LIGHT = "2px solid", "1px solid #999"
_TURNED = "display:inline-block;writing-mode:vertical-rl;transform:rotate(180deg)"
_HEADING, _CELL = '<th style="{};vertical-align:bottom">{}</th>', '<td style="{}">{}</td>'
_CLOSING = "</tbody>\n</table>"


def page_html(page: Page) -> str:
    """A fragment. The two classes keep MathJax 2 and 3 from reading labels such as ``$a$`` as formulas."""
    parts = ['<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto;margin-bottom:1em">']
    if page.title:
        parts.append(f'<p style="white-space:pre-wrap"><strong>{_markup(page.title)}</strong></p>')
    parts += map(_table, page.fitted(_WIDTH, is_typeset=True))
    parts += [f'<p style="font-size:90%;margin:0.2em 0;max-width:55em">{_markup(note)}</p>' for note in page.notes]
    return "\n".join([*parts, "</div>"])


def html_document(page: Page) -> str:
    """A whole page. Without its declared encoding, a browser may garble the IPA."""
    title = html.escape(page.title or "Results")
    return f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>{title}</title>\n{page_html(page)}'


def _markup(text: str) -> str:
    if not isinstance(text, Phrase):
        return html.escape(text)
    return "".join(("<i>{}</i>" if style == "italic" else "{}").format(html.escape(run)) for run, style in runs(text))


def _style(column: Column) -> str:
    style = f"text-align:{_SIDES[column.align]};padding:0.2em 0.5em"
    style += f";border-left:{_LIGHT}" * column.is_ruled
    return style + (f";white-space:pre-wrap;max-width:{column.wrap}ch" if column.wrap else "")


def _table(grid: Grid) -> str:
    styles = list(map(_style, grid.columns))
    head, body = [], []
    for at, row in enumerate(grid.head):
        cells = (
            f'<span style="{_TURNED}">{_markup(cell)}</span>' if column.is_turned and not at else _markup(cell)
            for column, cell in zip(grid.columns, row, strict=True)
        )
        head.append(f"<tr>{''.join(map(_HEADING.format, styles, cells))}</tr>")
    for at, row in enumerate(grid.body):
        rule = f";border-top:{_LIGHT}" * (at in grid.breaks)
        body.append(
            f'<tr style="vertical-align:top{rule}">{"".join(map(_CELL.format, styles, map(_markup, row)))}</tr>'
        )
    frame = f"border-collapse:collapse;border-top:{_HEAVY};border-bottom:{_HEAVY}"
    opening = f'<table style="{frame};table-layout:auto;white-space:pre;margin:0 0 0.8em 0">'
    return "\n".join([opening, f'<thead style="border-bottom:{_LIGHT}">', *head, "</thead>\n<tbody>", *body, _CLOSING])
