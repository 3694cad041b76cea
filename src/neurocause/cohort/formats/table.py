"""A table file as a frame of trimmed text, indexed by the row numbers that its author sees."""

import functools
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from neurocause.cohort.formats.frame import FRAME
from neurocause.cohort.formats.rows import (
    MAX_BYTES_OF_EXPORT,
    UNCALCULATED,
    WORKBOOKS,
    Rows,
    column_key,
    find_header,
    read_rows,
    require_table_file,
    trimmed,
)
from neurocause.cohort.formats.statistical import READERS, VariableLabels, read_statistical
from neurocause.errors import InputError, raise_problems, some

ID = "participant_id"
MAX_BYTES = 500_000_000
_MIN_ROWS_TO_COMPARE = 20
_SAMPLE_BYTES = 100_000


def read_table(path: Path, renames: Mapping[str, str]) -> tuple[pd.DataFrame, list[str]]:
    """A table and its rows' problems. `renames` maps the user's column keys to ours."""
    table, _, problems = read_labelled_table(path, renames)
    return table, problems


def read_labelled_table(
    path: Path, renames: Mapping[str, str]
) -> tuple[pd.DataFrame, dict[str, VariableLabels], list[str]]:
    """With the labels that an SPSS, Stata or SAS file has for each column."""
    id_names = {ID} | {theirs for theirs, ours in renames.items() if ours == ID}
    labels: list[VariableLabels] = []
    if path.suffix.lower() in READERS:
        require_table_file(path, MAX_BYTES)
        names, cases, labels = read_statistical(path)
        rows: Rows = iter(cases)
        found = (0, names) if id_names & set(map(column_key, names)) else None
    else:
        rows = read_rows(path, id_names, MAX_BYTES)
        found = find_header(rows, id_names)
    if not found:
        raise InputError(
            f"{path}: no header row with a participant_id column. Add one, or name your own id column in "
            'a config file: [columns] participant_id = "RID".'
        )
    header = [renames.get(column_key(name), column_key(name)) for name in found[1]]
    if ID not in header:
        raise InputError(f"{path}: the config file renames participant_id to something else. Correct [columns].")
    table, problems = _body(path, rows, found, header, header.index(ID), None)
    if path.suffix.lower() not in (*READERS, *WORKBOOKS) and _ends_in_a_cut_number(path, table):
        problems.append(
            f"{path}, row {table.index[-1]}: the file seems cut off within its last number, {table.iloc[-1, -1]}. "
            "Copy it again or, if the number is right, end that line with a line break."
        )
    return table, dict(zip(header, labels, strict=False)), problems


def table_of_rows(path: Path, rows: Rows, header: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """A table and its problems, from the `rows` under a `header` of column keys that is a file's first row."""
    return _body(path, rows, (1, header), list(header), header.index(ID), None)


def has_semicolons(path: Path) -> bool:
    """Whether a table is text whose cells are separated by semicolons."""
    if path == FRAME or path.suffix.lower() in (*READERS, *WORKBOOKS):
        return False
    with path.open("rb") as file:
        return max(b"\t,|;", key=file.read(_SAMPLE_BYTES).count) == ord(";")


def read_columns(path: Path, id_names: Collection[str], keep: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """Those of the columns in `keep` that an export has. Its header is the first row with one of `id_names`."""
    rows = read_rows(path, id_names, MAX_BYTES_OF_EXPORT)
    if not (found := find_header(rows, id_names)):
        raise InputError(f"{path}: no header row with a column {' or '.join(id_names)}. Use the file as it came.")
    header = [column_key(name) for name in found[1]]
    return _body(path, rows, found, header, next(n for n, name in enumerate(header) if name in id_names), keep)


def _body(
    path: Path, rows: Rows, found: tuple[int, list[str]], header: list[str], id_at: int, keep: Collection[str] | None
) -> tuple[pd.DataFrame, list[str]]:
    start, typed_header = found
    while not header[-1]:
        header.pop()
    # A column with no name is the row counter that R and pandas write.
    kept = [position for position, name in enumerate(header) if name and (keep is None or name in keep)]
    names = [header[position] for position in kept]
    raise_problems(
        f"{path}, row {start}: {count} columns are called {name}. Rename all but one."
        for name, count in Counter(names).items()
        if count > 1
    )
    shared = functools.cache(trimmed)  # equal cells then share their memory
    body, short, problems = {}, [], []
    for number, row in enumerate(rows, start + 1):
        if any(map(shared, row[len(header) :])):
            problems.append(
                f"{path}, row {number}: more cells than the header has. Quote text that holds the separator."
            )
        elif row != typed_header and not _is_decoration(row, id_at):
            if len(row) < len(header):
                short.append(number)
                row += [""] * (len(header) - len(row))
            body[number] = [shared(row[position]) for position in kept]
    if not body and not problems:
        raise InputError(f"{path}: there are no rows under the header.")
    if keep is not None and path.suffix.lower() not in WORKBOOKS and short and short == [max(body)]:
        problems.append(f"{path}, row {short[0]}: the file ends in the middle of this row. Download it again.")
    table = pd.DataFrame(list(body.values()), index=list(body), columns=names, dtype=object)
    if path.suffix.lower() in WORKBOOKS:
        problems += [
            f"{path}, column {name}, row {some(table.index[lacking])}: {UNCALCULATED}. Open the workbook in a "
            "spreadsheet program and save it."
            for name in names
            if (lacking := table[name] == UNCALCULATED).any()
        ]
    return table, problems


def _ends_in_a_cut_number(path: Path, table: pd.DataFrame) -> bool:
    """No line break follows the last cell, and it has fewer digits than any number above it."""
    if len(table) < _MIN_ROWS_TO_COMPARE or not (last := table.iloc[-1, -1]).isdecimal():
        return False
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        if not file.read().isdigit():
            return False
    digits = table.iloc[:-1, -1].astype(str).str.extract(r"^(\d+)")[0].dropna().str.len()
    return bool(len(digits) >= _MIN_ROWS_TO_COMPARE and len(last) < digits.min())


def _is_decoration(cells: list[str], id_position: int) -> bool:
    """An empty row, a ruled line, or a row of totals."""
    name = trimmed(cells[id_position]).casefold().rstrip(":") if id_position < len(cells) else ""
    return not any(re.search(r"\w", cell) for cell in cells) or name in ("total", "sum", "mean", "average")
