"""Tables as a Word document, through the optional python-docx."""

import io
from typing import Any

from maxent_jax.display.cells import runs
from maxent_jax.display.grid import PADDING, Grid, Page
from maxent_jax.errors import InputError

try:
    import docx
    from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn
    from docx.shared import Inches, Pt, RGBColor
except ImportError as error:
    raise InputError("Writing Word files needs one more package. Run: pip install python-docx") from error

_FONT, _POINTS = "Times New Roman", 10  # Every copy of Word has this font, and it has the IPA.
_CHARACTER_POINTS = 5.1
_WIDTH = 92  # Characters between the margins, on A4 or letter paper.
_SIDES = {"l": WD_ALIGN_PARAGRAPH.LEFT, "c": WD_ALIGN_PARAGRAPH.CENTER, "r": WD_ALIGN_PARAGRAPH.RIGHT}
_HEAVY, _LIGHT = 8, 4  # Eighths of a point.
_MARGIN = 70  # Twentieths of a point, on each side of a cell.
_MOST_SPARE = 1.5  # Characters.
_SHORT = 30  # A table of up to this many rows is kept on one page.


def page_word(page: Page) -> bytes:
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    document.sections[0].left_margin = document.sections[0].right_margin = Inches(1)
    normal, caption = document.styles["Normal"], document.styles["Caption"]
    normal.font.name, normal.font.size, normal.paragraph_format.line_spacing = _FONT, Pt(_POINTS), 1
    normal.paragraph_format.space_before = normal.paragraph_format.space_after = Pt(1.5)
    caption.font.size, caption.font.color.rgb = Pt(_POINTS), RGBColor(0, 0, 0)
    caption.paragraph_format.keep_with_next, caption.paragraph_format.space_after = True, Pt(6)

    if page.title:
        _write(document.add_paragraph(style=caption), page.title)
    for at, grid in enumerate(page.fitted(_WIDTH, is_typeset=True)):
        if at:
            document.add_paragraph()  # Word joins tables that touch.
        _add_table(document, grid)
    for note in page.notes:
        _write(document.add_paragraph(), note, Pt(_POINTS - 1))
    stream = io.BytesIO()
    document.save(stream)
    return stream.getvalue()


def _write(paragraph: Any, text: str, size: Any = None) -> None:
    for piece, style in runs(text):
        run = paragraph.add_run(piece)
        if style == "italic":
            run.italic = True
        if size:
            run.font.size = size


def _add_element(parent: Any, tag: str, **attributes: object) -> Any:
    """For what python-docx has no property for. Word insists on their order."""
    element = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
    parent.append(element)
    return element


def _empty_table(document: Any, grid: Grid) -> Any:
    table = document.add_table(0, 0)
    table.autofit = False
    margins = _add_element(table._tbl.tblPr, "tblCellMar")
    table._tbl.tblPr.find(qn("w:tblLook")).addprevious(margins)
    for side in ("left", "right"):
        _add_element(margins, side, w=_MARGIN, type="dxa")
    widths = [column.width + PADDING for column in grid.columns]
    # Digits fit exactly, but capitals do not, so any room that is left goes to the columns.
    spare = min(_MOST_SPARE, (_WIDTH - sum(widths)) / len(widths))
    for width in widths:
        table.add_column(Pt(_CHARACTER_POINTS * (width + spare if spare >= 0 else width * _WIDTH / sum(widths))))
    return table


def _add_table(document: Any, grid: Grid) -> None:
    table, rows, top = _empty_table(document, grid), [*grid.head, *grid.body], len(grid.head)
    rules = dict.fromkeys([top, *(top + row for row in grid.breaks)], _LIGHT) | {0: _HEAVY, len(rows): _HEAVY}
    for at, texts in enumerate(rows):
        row, is_last = table.add_row(), at == len(rows) - 1
        _add_element(row._tr.get_or_add_trPr(), "cantSplit")
        if at < top:
            _add_element(row._tr.trPr, "tblHeader")
        if not at and (turned := [len(column.head[0]) for column in grid.columns if column.is_turned]):
            row.height = Pt(1.25 * _CHARACTER_POINTS * (max(turned) + PADDING))
        for cell, text, column in zip(row.cells, texts, grid.columns, strict=True):
            is_turned, paragraph = column.is_turned and not at, cell.paragraphs[0]
            _write(paragraph, text)
            paragraph.alignment = _SIDES["l" if is_turned else column.align]
            if len(rows) <= _SHORT and not is_last:
                paragraph.paragraph_format.keep_with_next = True
            sides = {"top": rules.get(at), "left": _LIGHT * column.is_ruled, "bottom": _HEAVY * is_last}
            if any(sides.values()):
                borders = _add_element(cell._tc.get_or_add_tcPr(), "tcBorders")
                for side in filter(sides.get, sides):
                    _add_element(borders, side, val="single", sz=sides[side], color="auto")
            if is_turned:
                _add_element(cell._tc.get_or_add_tcPr(), "textDirection", val="btLr")
            if at < top:
                cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT["CENTER" if is_turned else "BOTTOM"]
