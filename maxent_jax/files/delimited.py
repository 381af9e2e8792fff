"""Text separated by tabs, semicolons or commas. pandas and the csv module split the cells."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.files import limits
from maxent_jax.files.formulas import may_be_escaped
from maxent_jax.files.grid import HEAD_ROWS, Grid, Row
from maxent_jax.files.numerals import is_number
from maxent_jax.tableaux.vocabulary import names_input_and_output

_QUOTE, _NEWLINE = b'"\n'
_SAMPLE_BYTES = 200_000
_SAMPLE_CELLS = 50
_BLOCK_BYTES = 100_000
# Before 3.1, pandas rounds the last digit of a float unless it is asked not to; from then on, asking is deprecated.
_EXACT_FLOATS = {"float_precision": "round_trip"} if re.match(r"2\.|3\.0\.", pd.__version__) else {}


class TextGrid(Grid):
    unit = "line"

    def __init__(self, data: bytes, source: str) -> None:
        self.source = source
        self._separator = separator = _find_separator(data)
        self.decimal = "," if separator == ";" else "."
        self.has_escapes = separator == "," and may_be_escaped(data)
        data = data if data.endswith(b"\n") else data + b"\n"
        ends, ends_row, separators, has_stress_marks = _measure(data, separator, source)
        if has_stress_marks:
            data = _requote(data.decode(), separator).encode()
            ends, ends_row, separators, _ = _measure(data, separator, source)
        self._data, last_lines = data, np.flatnonzero(ends_row)
        self._ends = ends[last_lines]
        self._starts = np.append(0, self._ends[:-1] + 1)
        self._numbers = np.append(0, last_lines[:-1] + 1) + 1
        self._widths = np.diff(np.cumsum(separators)[last_lines], prepend=0) + 1
        self._filled = np.flatnonzero(self._ends - self._starts >= self._widths)
        limits.require(source, len(self._filled) - HEAD_ROWS, limits.CANDIDATES, "candidates")

    def rows(self) -> Iterator[Row]:
        for index in self._filled:
            line = self._data[self._starts[index] : self._ends[index]].decode().rstrip(self._separator)
            limits.require_shape(self.source, 1, min(int(self._widths[index]), line.count(self._separator)))
            try:
                cells = next(csv.reader([line], delimiter=self._separator))
            except csv.Error as error:
                raise InputError(f"{self.source}, line {self._numbers[index]}: {error}. Is this a table?") from None
            if filled := {column: bare for column, cell in enumerate(cells) if (bare := cell.strip())}:
                yield Row(int(self._numbers[index]), filled)

    def _rows_from(self, first: int) -> np.ndarray:
        return self._filled[np.searchsorted(self._filled, np.searchsorted(self._numbers, first)) :]

    def even_width(self, first: int) -> int | None:
        widths = self._widths[self._rows_from(first)]
        return None if self._separator == "\t" or np.ptp(widths) else int(widths[0])

    def body(self, first: int, *, inputs: int, text: Collection[int], decimal: str) -> pd.DataFrame:
        kept = self._rows_from(first)
        stream, width = self._rectangle(kept, max(text) + 1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Columns of numbers and text are expected.
            frame = pd.read_csv(
                stream,
                sep=self._separator,
                header=None,
                nrows=len(kept),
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

    def _rectangle(self, kept: np.ndarray, least_width: int) -> tuple[io.BytesIO, int]:
        """The given rows with equally many cells, since pandas' parser can fail on very ragged rows."""
        widths = self._widths[kept]
        width = int(widths[0])
        if (widths == width).all() and least_width <= width <= limits.CONSTRAINTS and np.ptp(kept) < len(kept):
            limits.require_shape(self.source, len(kept), width)
            stream = io.BytesIO(self._data)
            stream.seek(self._starts[kept[0]])
            return stream, width
        separator = self._separator.encode()
        spans = zip(self._starts[kept].tolist(), self._ends[kept].tolist(), strict=True)
        lines = [self._data[start:end].rstrip(separator) for start, end in spans]
        widths = widths - (self._ends[kept] - self._starts[kept] - np.fromiter(map(len, lines), int))
        width = max(int(widths.max()), least_width)
        limits.require_shape(self.source, len(kept), width)
        padded = [line + separator * short for line, short in zip(lines, (width - widths).tolist(), strict=True)]
        return io.BytesIO(b"\n".join([*padded, b""])), width


def _find_separator(data: bytes) -> str:
    """The separator that reveals a header with Input and Output, or else the most rows with numbers in them."""
    lines = list(islice(filter(str.strip, data[:_SAMPLE_BYTES].decode(errors="ignore").split("\n")), HEAD_ROWS))

    def score(separator: str) -> tuple[bool, int, bool, int]:
        rows = [
            [cell.strip('" ') for cell in line.split(separator)[:_SAMPLE_CELLS]] for line in lines if separator in line
        ]
        numbers = [sum(map(is_number, row[2:])) for row in rows if len(row) > 2]
        is_named = any(names_input_and_output(row) for row in rows[:10] if len(row) > 2)
        # Labels and numbers may hold commas and semicolons, but not tabs.
        return (
            is_named,
            len(numbers) + sum(map(bool, numbers)),
            separator == "\t" and bool(rows),
            sum(numbers) or len(rows),
        )

    return max("\t;,", key=score)


def _measure(data: bytes, separator: str, source: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Measure the lines, which pandas does not report, for the limits and for the line numbers in messages.

    This gives each line's end, whether that ends a row, and its separators outside quotes; and whether any quote may
    do other than wrap a whole cell. It takes a block at a time, so as to stay in the processor's cache.
    """
    blocks, start, lines, is_open, has_marks, has_quotes = [], 0, 0, False, False, b'"' in data
    while start < len(data):
        stop = data.index(b"\n", min(start + _BLOCK_BYTES, len(data) - 1)) + 1
        block = np.frombuffer(data, np.uint8, stop - start, start)
        is_newline, is_separator = block == _NEWLINE, block == ord(separator)
        newlines = np.flatnonzero(is_newline)
        limits.require_shape(source, lines := lines + len(newlines), 1)
        ends_row = np.ones(len(newlines), bool)
        if has_quotes:
            is_quote = block == _QUOTE
            is_quoted = np.logical_xor.accumulate(is_quote) ^ is_open  # From an opening quote up to the closing one.
            is_inner = ~(is_quote | is_newline | is_separator)
            has_marks = has_marks or bool(
                is_quoted[newlines].any()
                or (separator == "\t" and (is_quoted & is_separator).any())
                or ((is_quote & is_quoted)[1:] & is_inner[:-1]).any()
                or ((is_quote & ~is_quoted)[:-1] & is_inner[1:]).any()
            )
            is_separator &= ~is_quoted
            ends_row, is_open = ~is_quoted[newlines], bool(is_quoted[-1])
        starts = np.append(0, newlines[:-1] + 1)
        smallest = np.min_scalar_type((newlines - starts).max())  # Adding bytes as bytes is much the fastest.
        counts = np.add.reduceat(is_separator.view(np.uint8), starts, dtype=smallest).astype(np.int32)
        blocks.append((start + newlines, ends_row, counts))
        start = stop
    ends, ends_row, counts = map(np.concatenate, zip(*blocks, strict=True))
    return ends, ends_row, counts, has_marks


def _requote(text: str, separator: str) -> str:
    """Quote properly each cell in which a double quote is an ordinary character, as X-SAMPA's stress mark is."""
    plain = f"[^{separator}\n]"
    # Two stress marks on different rows must not be taken for the ends of one long cell. Such a "cell" would hold a
    # tab, or a line end and at least three other separators.
    run = f'(?:[^"{separator}]|"")*+'
    inside = run if separator == "\t" else f'(?:[^"\n]|"")*+|{run}(?:{separator}{run}){{0,2}}'
    cell = re.compile(f'(?<!{plain})(?: *+("(?:{inside})") *+(?!{plain})|([^"{separator}\n]*+"{plain}*+))')
    return cell.sub(lambda match: match[1] or '"' + match[2].replace('"', '""') + '"', text)
