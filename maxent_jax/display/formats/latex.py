"""Tables as LaTeX. Labels stay in Unicode, but the library's own symbols are ones that any TeX has."""

import re
from collections.abc import Iterator
from dataclasses import replace

from maxent_jax.display.cells import runs
from maxent_jax.display.grid import Column, Grid, Page
from maxent_jax.errors import InputError

_WIDTH = 102  # Characters. In a narrower line, a table is shrunk to fit.
_PAGE_LINES = 36
_LONG_NOTES = 600  # Characters. More might overfill the table's page, so they follow it as ordinary text.

# The first of these that is installed is used. Each has the IPA letters; LaTeX's own font does not.
_IPA_FONTS = ("Charis SIL", "Charis", "Doulos SIL", "DejaVu Serif", "Noto Serif")
_LAST_FONT = "Times New Roman"

_ESCAPES = str.maketrans(
    {
        **{special: "\\" + special for special in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        # Braces keep these from being read as options of the line break before them.
        "[": "{[}",
        "*": "{*}",
        # TeX would join or curl these, and in a transcription each is a symbol of its own.
        "'": r"\textquotesingle{}",
        "`": r"\textasciigrave{}",
        '"': r"\textquotedbl{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # These are missing from many fonts.
        "☞": r"$\rightarrow$",
        "−": "$-$",
        "∞": r"$\infty$",
    }
)
# In the library's own words these are mathematics. In a label they may be IPA, and stay as they are.
_SYMBOLS = _ESCAPES | str.maketrans(
    {"'": "'", "χ": r"$\chi$", "Δ": r"$\Delta$", "σ": r"$\sigma$", "μ": r"$\mu$"}
    | {raised: rf"\textsuperscript{{{plain}}}" for raised, plain in zip("²ᵃᵇᶜᵈᵉᶠ", "2abcdef", strict=True)}
)
_LIGATURE = re.compile(r"([-,])(?=\1)")  # TeX would make a dash of -- and a quotation mark of ,,


def page_latex(page: Page, *, is_numbered: bool = False, label: str | None = None) -> str:
    """A fragment. If `is_numbered`, the title is a caption, and a table that fits one page floats.

    Otherwise nothing floats, so that the fragment can go inside a writer's own table or example.
    """
    if label is not None and not (isinstance(label, str) and re.fullmatch(r"[\w:.+/ -]+", label)):
        raise InputError(f"label may have letters, digits and : . - _ only, as in 'tab:weights', not {label!r:.80}.")
    grids = [piece for grid in page.fitted(_WIDTH, is_typeset=True) for piece in _paged(grid)]
    notes = [r"\footnotesize\raggedright", *(rf"{_markup(note)}\par" for note in page.notes), "}"]
    rows = len(grids[-1].columns[0].body) if grids else 0
    are_notes_long = sum(len(note) + 30 for note in page.notes) > _LONG_NOTES + 60 * max(0, _PAGE_LINES - rows)
    floats = is_numbered and len(grids) == 1 and not are_notes_long
    top = [rf"{_markup(page.title)}\par\smallskip"] if page.title else []
    if is_numbered:
        top = [rf"\caption{{{_markup(page.title)}}}" + (rf"\label{{{label}}}" if label else "") + r"\smallskip"]
        top[:0] = [] if floats else [r"\expandafter\def\csname @captype\endcsname{table}% A caption without a float."]
    space = r"\par\addvspace{\bigskipamount}"
    opening, closing = rf"{space}\noindent\begin{{minipage}}{{\linewidth}}", r"\end{minipage}"
    if floats:
        opening, closing = r"\begin{table}[htbp]", r"\end{table}"

    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for grid in grids:
        lines += [opening, *[r"\centering"] * (not grid.is_ruled or floats)]
        lines += top if grid is grids[0] else [r"\textit{(continued)}\par\smallskip"] * (not grid.is_ruled)
        lines += [r"\sbox0{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%", *_tabular(grid)]
        lines.append(r"\usebox0")
        if page.notes and grid is grids[-1] and not are_notes_long:
            lines += [r"\par\smallskip\parbox{\ifdim\wd0<.6\linewidth.6\linewidth\else\wd0\fi}{%", *notes]
        lines.append(closing)
    lines += [r"\par\smallskip{%", *notes] * are_notes_long + [space] * (not floats)
    return "\n".join(lines) + "\n"


def latex_document(fragment: str) -> str:
    """A whole document, which picks a font with the IPA from those installed."""
    font = rf"\setmainfont{{{_LAST_FONT}}}"
    for name in reversed(_IPA_FONTS):
        font = f"\\IfFontExistsTF{{{name}}}{{\\setmainfont{{{name}}}}}{{%\n{font}}}"
    preamble = [
        "% Compile with xelatex or lualatex.",
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{booktabs}",
        r"\usepackage{graphicx}",
        r"\usepackage{fontspec}",
        font,
        r"\pagestyle{empty}",
    ]
    return "\n".join([*preamble, r"\begin{document}", fragment + r"\end{document}", ""])


def _markup(text: str) -> str:
    pieces = []
    for run, style in runs(text):
        escaped = _LIGATURE.sub(r"\1\\kern0pt{}", run.translate(_ESCAPES if style == "typed" else _SYMBOLS))
        pieces.append(rf"\textit{{{escaped}}}" if style == "italic" else escaped)
    return "".join(pieces)


def _cell(text: str, column: Column) -> str:
    if column.wrap is None:
        return _markup(text)
    return rf"\parbox[t]{{{column.wrap / 2:g}em}}{{\raggedright\strut {_markup(text)}\strut}}"


def _tabular(grid: Grid) -> list[str]:
    """Tableaux are ruled, as linguists draw them. Other tables follow booktabs."""
    layout = "".join("|" * column.is_ruled + column.align for column in grid.columns)
    top, middle, bottom = r"\toprule", r"\midrule", r"\bottomrule"
    lines = []
    if grid.is_ruled:
        layout, top, middle, bottom = f"|{layout}|", r"\hline", r"\hline\hline", r"\hline"
        lines.append(r"\renewcommand{\arraystretch}{1.25}\setlength{\tabcolsep}{4pt}%")
    head = [list(map(_markup, row)) for row in grid.head]
    for at, column in enumerate(grid.columns):
        if column.is_turned:
            head[0][at] = rf"\rotatebox{{90}}{{{head[0][at]}\enspace}}"
    lines += [rf"\begin{{tabular}}{{{layout}}}", top, *(" & ".join(row) + r" \\" for row in head), middle]
    for at, row in enumerate(grid.body):
        lines += [*[middle] * (at in grid.breaks), " & ".join(map(_cell, row, grid.columns)) + r" \\"]
    return [*lines, bottom, r"\end{tabular}}}%"]


def _paged(grid: Grid) -> Iterator[Grid]:
    """A long table in pieces of about equal length, each of which fits a page."""
    count = len(grid.columns[0].body)
    tallest = max(
        (len(cell) // column.wrap for column in grid.columns if column.wrap for cell in column.body), default=0
    )
    heading = max((len(column.head[0]) // 3 for column in grid.columns if column.is_turned), default=0)
    most = max(1, (_PAGE_LINES - min(heading, _PAGE_LINES // 2)) // (1 + tallest))
    pages = max(1, -(-count // most))
    for start, stop in ((count * page // pages, count * (page + 1) // pages) for page in range(pages)):
        columns = [replace(column, body=column.body[start:stop]) for column in grid.columns]
        yield Grid(columns, grid.stub, frozenset(row - start for row in grid.breaks if row > start))
