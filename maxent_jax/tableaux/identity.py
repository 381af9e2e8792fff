"""Numbers that identify rows by their labels, whatever their order, on every machine and in every release."""

import hashlib
import zlib
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.tableaux.cells import label_codes
from maxent_jax.tableaux.merge import scramble
from maxent_jax.tableaux.table import Table


def row_keys(table: Table, rows: np.ndarray) -> np.ndarray:
    """A 32-bit hash of the input and output of each of `rows`."""
    return _hash(table.inputs.array[rows].tolist(), table.outputs.array[rows].tolist())


def parse_keys(table: Table, rows: np.ndarray) -> np.ndarray:
    """As `row_keys`, but different for the parses of one output."""
    keys = row_keys(table, rows)
    if table.first_parse is None:
        return keys
    return _hash(keys.tolist(), table.extras["Hidden"].to_numpy(object, na_value="")[rows].tolist())


def probe(keys: np.ndarray, number: int) -> np.ndarray:
    """A number from -0.5 to 0.5 for each key, as good as random. Saved models depend on these never changing."""
    return scramble(scramble(keys.astype(np.uint64) + np.uint64((number + 1) << 32))) / 2.0**64 - 0.5


def label_ranks(column: pd.Series) -> np.ndarray:
    """Number the distinct labels of a column without blanks in alphabetical order."""
    _, first, codes = np.unique(label_codes(column), return_index=True, return_inverse=True)
    labels = np.array([str(label).strip() for label in column.array[first].tolist()], object)
    return np.unique(labels, return_inverse=True)[1][codes]


def _hash(first: list[Any], second: list[Any]) -> np.ndarray:
    pairs = zip(first, second, strict=True)
    keys = np.array([zlib.crc32(f"{a}\0{b}".encode(errors="surrogatepass")) for a, b in pairs], np.uint64)
    # A CRC is linear, so sums of the CRCs of similar labels would collide.
    keys = (keys * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)
    return keys.astype(np.int64)


def observations_digest(table: Table) -> str:
    """Equal for tables that observe each mapping of an input to an output equally often."""
    counts = table.counts
    rows = np.flatnonzero(counts)
    keys, which = np.unique(row_keys(table, rows), return_inverse=True)
    # Single precision forgives a sum taken in another order; the tokens are compared separately.
    return hashlib.sha256(
        keys.astype("<i8").tobytes() + np.bincount(which, counts[rows]).astype("<f4").tobytes()
    ).hexdigest()


def column_probe(table: Table) -> np.ndarray:
    """(row,): a vector whose product with a column of violations identifies it, up to a constant in each tableau."""
    keys = parse_keys(table, np.arange(len(table.tableau)))
    totals = np.bincount(table.tableau, table.counts)[table.tableau]
    # Tableaux with the same labels differ in their frequencies. What each has above their common share sums to 0
    # over copies with equal violations, so pooling those changes nothing.
    _, alike = np.unique(keys, return_inverse=True)
    pooled = np.bincount(alike, totals)
    share = np.bincount(alike, table.frequencies) / np.where(pooled > 0, pooled, 1)
    values = keys / 2**32 * (totals + (table.frequencies - share[alike] * totals))
    return values - (np.bincount(table.tableau, values) / np.bincount(table.tableau))[table.tableau]
