"""Numbers that identify rows by their labels, whatever their order, on every machine and in every release."""

import hashlib
import zlib

import numpy as np

from maxent_jax.tableaux.table import Table


def row_keys(table: Table, rows: np.ndarray) -> np.ndarray:
    """A 32-bit hash of the input and output of each of `rows`."""
    pairs = zip(table.inputs.array[rows].tolist(), table.outputs.array[rows].tolist(), strict=True)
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
    probe = row_keys(table, np.arange(len(table.tableau))) / 2**32
    probe -= (np.bincount(table.tableau, probe) / np.bincount(table.tableau))[table.tableau]
    return probe * np.bincount(table.tableau, table.counts)[table.tableau]
