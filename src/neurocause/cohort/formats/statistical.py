"""Tables that SPSS, Stata and SAS save, with the labels of their variables and values."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from neurocause.cohort.formats.rows import MAX_ROWS
from neurocause.errors import InputError

# The function of pyreadstat that reads each.
READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
MAX_CELLS = 100_000_000  # a compressed file's size says little
_TRANSPORT_RECORD = 80  # bytes
_STATA_START = b"<stata_dta>"  # since Stata 13


@dataclass(frozen=True)
class VariableLabels:
    """What a file says of one variable: its meaning, and that of its codes."""

    variable: str = ""
    values: dict[str, str] = field(default_factory=dict)


def read_statistical(path: Path) -> tuple[list[str], list[list[str]], list[VariableLabels]]:
    """The variables' names, each case's cells as text, and the variables' labels.

    A value that the file declares as missing is an empty cell.
    """
    import pyreadstat  # few tables need it

    read = getattr(pyreadstat, READERS[path.suffix.lower()])
    try:
        about = read(path, metadataonly=True)[1]
        most_rows = min(MAX_ROWS, MAX_CELLS // max(about.number_columns, 1))
        _require_few(path, about.number_rows or 0, most_rows)
        columns, about = read(path, output_format="dict", row_limit=most_rows + 1)
        formats = pyreadstat.read_sas7bcat(catalog)[1].value_labels if (catalog := _catalog(path)) else {}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(f"{path}: cannot read this file ({error}). Save it again, or export it as CSV.") from None
    if _is_cut_off(path):
        raise InputError(f"{path}: the file is cut off. Copy it again.")
    cells, labels = [], []
    for name in about.column_names:
        _require_few(path, len(columns[name]), most_rows)
        stored, shown = about.readstat_variable_types[name], about.original_variable_types.get(name) or ""
        cells.append([_text(value, stored, shown) for value in columns[name]])
        meanings = about.variable_value_labels.get(name) or formats.get(about.variable_to_label.get(name), {})
        codes = {_text(code, stored, shown): str(meaning).strip() for code, meaning in meanings.items()}
        labels.append(VariableLabels(about.column_names_to_labels.get(name) or "", codes))
    return about.column_names, [list(case) for case in zip(*cells, strict=True)], labels


def _is_cut_off(path: Path) -> bool:
    """pyreadstat does not mind if Stata's last part, the labels, or the last rows of a transport file are lost."""
    if path.suffix.lower() == ".xpt":
        return path.stat().st_size % _TRANSPORT_RECORD != 0
    with path.open("rb") as file:
        if file.read(len(_STATA_START)) != _STATA_START:
            return False
        file.seek(-2 * len(_STATA_START), os.SEEK_END)
        return b"</stata_dta>" not in file.read()


def _require_few(path: Path, rows: int, most: int) -> None:
    if rows > most:
        raise InputError(
            f"{path}: beyond the limits of {MAX_ROWS:,} rows and {MAX_CELLS:,} cells. Drop unused columns, or split it."
        )


def _catalog(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    if path.suffix.lower() != ".sas7bdat":
        return None
    return next(filter(Path.is_file, [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]), None)


def _text(value: Any, stored: str, shown: str) -> str:
    """As the program shows it, without rounding. The formats N3, Z3 and %03.0f make 7 the id 007."""
    if value is None or value != value:
        return ""
    if not isinstance(value, int | float | np.number):
        return str(value)
    if float(value).is_integer():
        return str(int(value)).zfill(_padded_width(shown))
    # Stata stores 70.1 in single precision by default.
    return str(np.float32(value)) if stored == "float" else repr(float(value))


def _padded_width(shown: str) -> int:
    for prefix in ("N", "Z", "%0"):
        width = shown.removeprefix(prefix).partition(".")[0]
        if shown.startswith(prefix) and width.isdecimal():
            return int(width)
    return 0
