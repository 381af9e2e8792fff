"""How large a file may be. Each limit is over ten times the largest published data set that we know of."""

from maxent_jax.errors import InputError

TEXT_BYTES = 250_000_000
WORKBOOK_BYTES = 750_000_000
CANDIDATES = 1_000_000
CONSTRAINTS = 5_000
TABLEAU_CANDIDATES = 50_000
CELLS = 100_000_000

# Room for titles, label columns and empty rows, so that a grid can be refused before it is parsed.
_ROWS = 2 * CANDIDATES + 1_000
_COLUMNS = CONSTRAINTS + 100


def require(source: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise _too_large(source, limit, what)


def require_shape(source: str, rows: int, columns: int) -> None:
    if rows > _ROWS:
        raise _too_large(source, CANDIDATES, "candidates")
    if columns > _COLUMNS:
        raise _too_large(source, CONSTRAINTS, "constraints")
    require(source, rows * columns, CELLS, "cells")


def _too_large(source: str, limit: int, what: str) -> InputError:
    return InputError(
        f"{source} is over the limit of {limit:,} {what}. Cut it down, or pass the tableaux as a DataFrame."
    )
