"""Read tableaux from files."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from maxent_jax.tableaux.check import check_tableaux
from maxent_jax.tableaux.table import Table

FilePath = str | os.PathLike[str]


def read_tableaux(path: FilePath) -> pd.DataFrame:
    """Read a clean CSV or OTSoft file."""
    is_otsoft = Path(path).read_bytes().startswith(b"\t")
    options = {"sep": "\t", "skiprows": [1]} if is_otsoft else {}
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""], **options)
    frame = frame.set_axis(["Input", "Output", "Frequency", *frame.columns[3:]], axis=1)
    return frame.assign(Input=frame["Input"].ffill()).fillna(0)


def otsoft_tableaux_to_df(path: FilePath) -> pd.DataFrame:
    """Read OTSoft tableaux."""
    return read_tableaux(path)


def otsoft_bias_to_df(path: FilePath) -> pd.DataFrame:
    """Read a headerless bias file."""
    return pd.read_csv(path, sep="\t", names=["Constraint", "Mu", "Sigma"])


def load_table(
    source: pd.DataFrame | FilePath, *, constraints: Iterable[str] | None = None, labels: Iterable[str] = ()
) -> Table:
    """Check tableaux given as a DataFrame or a path."""
    frame = read_tableaux(source) if isinstance(source, str | os.PathLike) else source
    return check_tableaux(frame, constraints=constraints, labels=labels)
