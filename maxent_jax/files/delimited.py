"""Text separated by tabs, semicolons or commas. pandas and the csv module split the cells."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Final, NamedTuple

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.files import limits
from maxent_jax.files.formulas import may_be_escaped
from maxent_jax.files.grid import HEAD_ROWS, Grid, Row
from maxent_jax.files.numerals import is_number

_QUOTE, _NEWLINE = b'"\n'
_SAMPLE_BYTES = 200_000
_BLOCK_BYTES = 100_000
# Before 3.1, pandas rounds the last digit of a float unless it is asked not to; from then on, asking is deprecated.
_EXACT_FLOATS = {"float_precision": "round_trip"} if re.match(r"2\.|3\.0\.", pd.__version__) else {}


class _Lines(NamedTuple):
    ends: np.ndarray
    ends_row: np.ndarray
    """False where the line ends inside a quoted cell."""
    separators: np.ndarray
    """How many each line has outside quotes."""
    has_regular_quotes: bool
    """Whether quotes only ever wrap whole cells, each within a line, which leaves `_requote` nothing to do."""


class TextGrid(Grid):
    unit = "line"

    def __init__(self, data: bytes, source: str) -> None:
        self.source = source
        self._separator = separator = _find_separator(data)
        self.decimal = "," if separator == ";" else "."
        self.has_escapes = separator == "," and may_be_escaped(data)
        self._data = data if data.endswith(b"\n") else data + b"\n"
        # With no quote at the end of a cell, all quotes are stress marks or the like.
        has_quoting = b'"' in data and bool(re.search(f'" *[{separator}\n]'.encode(), self._data))
        self._quoting: Final = csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE
        lines = _scan(self._data, separator, source, has_quoting)
        if not lines.has_regular_quotes:
            self._data = _requote(self._data.decode(), separator).encode()
            lines = _scan(self._data, separator, source, has_quoting)
        last_lines = np.flatnonzero(lines.ends_row)
        self._ends = lines.ends[last_lines]
        self._starts = np.append(0, self._ends[:-1] + 1)
        self._numbers = np.append(0, last_lines[:-1] + 1) + 1
        self._widths = np.diff(np.cumsum(lines.separators)[last_lines], prepend=0) + 1
        self._has_text = self._ends - self._starts >= self._widths
        limits.require(source, int(self._has_text.sum()) - HEAD_ROWS, limits.CANDIDATES, "candidates")

    def rows(self) -> Iterator[Row]:
        for index in np.flatnonzero(self._has_text):
            line = self._data[self._starts[index] : self._ends[index]].decode().rstrip(self._separator)
            limits.require_shape(self.source, 1, min(int(self._widths[index]), line.count(self._separator)))
            try:
                cells = next(csv.reader([line], delimiter=self._separator, quoting=self._quoting))
            except csv.Error as error:
                raise InputError(f"{self.source}, line {self._numbers[index]}: {error}. Is this a table?") from None
            if filled := {column: bare for column, cell in enumerate(cells) if (bare := cell.strip())}:
                yield Row(int(self._numbers[index]), filled)

    def body(self, first: int, *, inputs: int, text: Collection[int], decimal: str) -> pd.DataFrame:
        kept = np.flatnonzero(self._has_text & (self._numbers >= first))
        data, width = self._rectangle(kept, max(text) + 1)
        # The line of column numbers keeps pandas from taking a width, or a byte-order mark, from the first row.
        heading = self._separator.join(map(str, range(width))).encode() + b"\n"
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Columns of numbers and text are expected.
            frame = pd.read_csv(
                io.BytesIO(heading + data),
                sep=self._separator,
                quoting=self._quoting,
                header=0,
                names=range(width),
                dtype=dict.fromkeys(text, object),
                keep_default_na=False,
                na_values={column: [""] for column in range(width) if column not in text},
                decimal=decimal,
                skip_blank_lines=False,
                **_EXACT_FLOATS,
            )
        frame.index = pd.Index(self._numbers[kept])
        return frame

    def _rectangle(self, kept: np.ndarray, least_width: int) -> tuple[bytes | memoryview, int]:
        """The given rows with equally many cells, since pandas' parser can fail on very ragged rows."""
        widths = self._widths[kept]
        width = int(widths[0])
        if (widths == width).all() and least_width <= width <= limits.CONSTRAINTS and np.ptp(kept) < len(kept):
            limits.require_shape(self.source, len(kept), width)
            return memoryview(self._data)[self._starts[kept[0]] : self._ends[kept[-1]] + 1], width
        separator = self._separator.encode()
        spans = zip(self._starts[kept].tolist(), self._ends[kept].tolist(), strict=True)
        lines = [self._data[start:end].rstrip(separator) for start, end in spans]
        widths = widths - (self._ends[kept] - self._starts[kept] - np.fromiter(map(len, lines), int))
        width = max(int(widths.max()), least_width)
        limits.require_shape(self.source, len(kept), width)
        padded = [line + separator * short for line, short in zip(lines, (width - widths).tolist(), strict=True)]
        return b"\n".join(padded) + b"\n", width


def _find_separator(data: bytes) -> str:
    """The separator under which most lines look like rows of a table. Labels and numbers may hold the others."""
    lines = list(islice(filter(str.strip, data[:_SAMPLE_BYTES].decode(errors="ignore").split("\n")), HEAD_ROWS))

    def score(separator: str) -> int:
        rows = [line.split(separator)[2:50] for line in lines]
        return sum(1 + any(is_number(cell.strip('" ')) for cell in row) for row in rows if row)

    return max("\t;,", key=score)


def _scan(data: bytes, separator: str, source: str, has_quoting: bool) -> _Lines:
    """Measure the lines of text that ends in a line end, a block at a time so as to stay in the processor's cache."""
    ends, ends_row, separators = [], [], []
    start, lines, is_open, is_regular = 0, 0, False, True
    while start < len(data):
        stop = data.index(b"\n", min(start + _BLOCK_BYTES, len(data) - 1)) + 1
        block = np.frombuffer(data, np.uint8, stop - start, start)
        is_newline, is_separator = block == _NEWLINE, block == ord(separator)
        newlines = np.flatnonzero(is_newline)
        limits.require_shape(source, lines := lines + len(newlines), 1)
        ends_row.append(np.ones(len(newlines), bool))
        if has_quoting:
            is_quote = block == _QUOTE
            is_quoted = np.logical_xor.accumulate(is_quote) ^ is_open  # From an opening quote up to the closing one.
            is_inner = ~(is_quote | is_newline | is_separator)
            is_regular = is_regular and not (
                is_quoted[newlines].any()
                or (separator == "\t" and (is_quoted & is_separator).any())
                or ((is_quote & is_quoted)[1:] & is_inner[:-1]).any()
                or ((is_quote & ~is_quoted)[:-1] & is_inner[1:]).any()
            )
            is_separator &= ~is_quoted
            ends_row[-1], is_open = ~is_quoted[newlines], bool(is_quoted[-1])
        ends.append(start + newlines)
        separators.append(np.add.reduceat(is_separator.view(np.uint8), np.append(0, newlines[:-1] + 1), dtype=np.int32))
        start = stop
    return _Lines(np.concatenate(ends), np.concatenate(ends_row), np.concatenate(separators), is_regular)


def _requote(text: str, separator: str) -> str:
    """Quote properly each cell in which a double quote is an ordinary character, as X-SAMPA's stress mark is."""
    plain = f"[^{separator}\n]"
    # Two stress marks on different rows must not be taken for the ends of one long cell. Such a "cell" would hold a
    # tab, or a line end and at least three other separators.
    run = f'(?:[^"{separator}]|"")*+'
    inside = run if separator == "\t" else f'(?:[^"\n]|"")*+|{run}(?:{separator}{run}){{0,2}}'
    cell = re.compile(f'(?<!{plain})(?: *+("(?:{inside})") *+(?!{plain})|([^"{separator}\n]*+"{plain}*+))')
    return cell.sub(lambda match: match[1] or '"' + match[2].replace('"', '""') + '"', text)
