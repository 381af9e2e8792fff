"""Tables as LaTeX, for XeLaTeX or LuaLaTeX."""

import re
from collections.abc import Iterable, Sequence

from maxent_jax.display.grid import Grid
from maxent_jax.errors import flag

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
        # The pointing hand is missing from most fonts.
        "☞": r"$\rightarrow$",
    }
)
_LIGATURE = re.compile(r"([-,])(?=\1)")  # TeX would make a dash of -- and a quotation mark of ,,


def escape(text: str) -> str:
    """Text that LaTeX prints as it stands."""
    return _LIGATURE.sub(r"\1\\kern0pt{}", text.translate(_ESCAPES))


def grid_latex(grid: Grid, *, upright: Sequence[int] = ()) -> str:
    """A ``tabular``, shrunk if it is wider than the line. The headings of the `upright` columns read upwards."""
    columns = "".join(("|" if column in grid.rules else "") + side for column, side in enumerate(grid.align))
    head, body = ([[escape(cell) for cell in row] for row in rows] for rows in (grid.head, grid.body))
    for column in upright:
        head[0][column] = rf"\rotatebox{{90}}{{{head[0][column]}\enspace}}"
    lines = [
        r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        r"\renewcommand{\arraystretch}{1.25}%",
        rf"\begin{{tabular}}{{|{columns}|}}",
        r"\hline",
        *(" & ".join(row) + r" \\" for row in head),
        r"\hline\hline",
        *(" & ".join(row) + r" \\" for row in body),
        r"\hline",
        r"\end{tabular}}",
    ]
    return "\n".join(lines)


def page_latex(tables: Iterable[str], *, standalone: bool) -> str:
    """Tables one under another, as a fragment or a whole document."""
    body = "\n\n\\bigskip\n".join(tables) + "\n"
    if not flag(standalone, "standalone"):
        return body
    font = rf"\setmainfont{{{_LAST_FONT}}}"
    for name in reversed(_IPA_FONTS):
        font = f"\\IfFontExistsTF{{{name}}}{{\\setmainfont{{{name}}}}}{{%\n{font}}}"
    preamble = [
        "% Compile with xelatex or lualatex.",
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{graphicx}",
        r"\usepackage{fontspec}",
        font,
        r"\pagestyle{empty}",
    ]
    return "\n".join([*preamble, r"\begin{document}", body + r"\end{document}", ""])
