"""Saved models: strict JSON with a format version."""

import json
import math
from pathlib import Path
from typing import Any

from maxent_jax.errors import InputError
from maxent_jax.files.atomic import write_atomically
from maxent_jax.files.text import FilePath, read_bytes

FORMAT = "maxent_jax model"
VERSION = 2
POSTERIOR_FORMAT = "maxent_jax posterior"


def _strict(value: Any) -> Any:
    """JSON has no infinity or NaN, so they become the strings that `float` reads."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def json_text(value: Any) -> str:
    """Plain dicts and lists as JSON that any parser reads."""
    return json.dumps(_strict(value), indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def check_model_path(path: FilePath) -> None:
    """Refuse the name of a table: it is either the data, which would be lost, or a wish for a table of weights."""
    if Path(path).suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".otgrammar", ".pairdistribution"):
        raise InputError(
            f"A model is saved as JSON, but {path} names a table. End the name in .json. "
            "For a table of weights, use --output in the shell, or model.intervals().to_csv in Python."
        )


def write_model(path: FilePath, record: dict[str, Any]) -> None:
    """Save a model's record."""
    check_model_path(path)
    write_atomically(path, json_text({"format": FORMAT, "format_version": VERSION} | record).encode())


def read_json(path: FilePath) -> Any:
    """What a file holds, or None if that is not JSON."""
    try:
        return json.loads(read_bytes(path))
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
        return None


def read_model(path: FilePath) -> dict[str, Any]:
    """A model's record, in the current format."""
    return current_model(path, read_json(path))


def current_model(path: FilePath, record: Any) -> dict[str, Any]:
    """The same, from what was read from the file."""
    if isinstance(record, dict) and record.get("format") == POSTERIOR_FORMAT:
        raise InputError(f"{path} holds a posterior, not a model. Open it with load_posterior; its .mode is a model.")
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved model, or is cut short. Give a file that `save` or `--save` wrote.")
    version = record.get("format_version")
    if version == 1 and version is not True:
        return _from_version_1(path, record)
    if version != VERSION:
        raise InputError(
            f"{path} has model format version {version}, but this release reads versions 1 to {VERSION}. "
            "Upgrade maxent_jax."
        )
    return record


def _from_version_1(path: FilePath, record: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has no sketch, and no list of constraints: its lists follow the order of the keys of its weights."""
    written = ["format", "format_version", "name", "grammar", "loglik"]
    if [key for key in record if key in written] != [key for key in written if key in record]:
        raise InputError(
            f"The keys in {path} have been put in another order, as `jq -S` does, so its bounds, errors and prior can "
            "no longer be matched to its constraints. Use the file as it was saved, or fit and save it again."
        )
    weights = record.get("weights")
    added: dict[str, Any] = {"sketch": None, "terms": [], "indexed_prior": None, "random": None}
    return record | added | {"constraints": list(weights) if isinstance(weights, dict) else None}
