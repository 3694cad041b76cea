"""Reading text, and writing files that are whole or absent."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from neurocause.errors import InputError

SCRATCH = ".scratch-"  # how the name of a temporary folder begins
_FORMULA = re.compile(r"\s*[=+\-@](?![\d.]*$)")


def read_text(path: Path) -> str:
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    if re.match(r"[^\n\0]*\0", text):
        raise InputError(f"{path}: this is not a text file. Save it as UTF-8 text.")
    return text


def beside(table: Path, name: Callable[[Path], Path]) -> Path:
    """The file that `name` gives for a table or, if that is absent and the table is a link, for what it leads to."""
    place = table
    while not name(place).exists() and place.is_symlink() and place.exists():
        place = place.parent / place.readlink()
    return name(place) if name(place).exists() else name(table)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def array_hash(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def json_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}-{uuid.uuid4().hex[:8]}{''.join(path.suffixes[-2:])}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_tsv(path: Path, table: pd.DataFrame) -> None:
    write_text(path, tsv_text(table))


def tsv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.rename(columns=_inert)
    for position, dtype in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, safe.iloc[:, position].map(_inert).to_numpy())
    return safe.to_csv(sep="\t", index=False, float_format="%.8g", lineterminator="\n")


def read_own_tsv(path: Path) -> pd.DataFrame:
    """A table that `write_tsv` wrote, as text, with its apostrophes taken off again."""
    cells = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
    return cells.map(lambda cell: cell[1:] if cell[:1] == "'" and _FORMULA.match(cell[1:]) else cell)


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
