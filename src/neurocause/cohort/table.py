"""A table file as a frame of trimmed text, indexed by the row numbers that its author sees."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import openpyxl
import pandas as pd

from neurocause.errors import InputError, raise_problems
from neurocause.files import read_text

ID = "participant_id"
MAX_BYTES = 500_000_000
_HEADER_SEARCH_ROWS = 50
_Rows = list[list[str]]


def column_key(name: str) -> str:
    """The name under which a column is known: `Participant ID` is `participant_id`."""
    return re.sub(r"[\s\-]+", "_", name.strip().casefold())


def read_table(path: Path, renames: Mapping[str, str]) -> tuple[pd.DataFrame, list[str]]:
    """The table and its rows' problems. `renames` maps the user's column keys to ours."""
    if not path.is_file():
        remedy = "Name the table inside it." if path.is_dir() else "Check the path."
        raise InputError(f"{path}: {'this is a folder' if path.is_dir() else 'no such file'}. {remedy}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB. Drop unused columns.")
    id_names = {ID} | {theirs for theirs, ours in renames.items() if ours == ID}
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    rows = _workbook_rows(path, id_names) if is_workbook else _text_rows(path, id_names)
    start = _header_position(rows, id_names)
    if start is None:
        raise InputError(
            f"{path}: no header row with a participant_id column. Add one, or name your own id column in "
            'a config file: [columns] participant_id = "RID".'
        )
    header = [renames.get(column_key(name), column_key(name)) for name in rows[start]]
    if ID not in header:
        raise InputError(f"{path}: the config file renames participant_id to something else. Correct [columns].")
    raise_problems(
        f"{path}, row {start + 1}: {count} columns are called {name}. Rename all but one."
        for name, count in Counter(header).items()
        if name and count > 1
    )
    while not header[-1]:
        header.pop()

    body, problems = {}, []
    for number, row in enumerate(rows[start + 1 :], start + 2):
        cells = [cell.strip().strip("\0\u200b\ufeff") for cell in row]
        if any(cells[len(header) :]):
            problems.append(
                f"{path}, row {number}: more cells than the header has. Quote text that holds the separator."
            )
        elif row != rows[start] and not _is_decoration(cells, header.index(ID)):
            body[number] = (cells + [""] * len(header))[: len(header)]
    if not body and not problems:
        raise InputError(f"{path}: there are no rows under the header.")
    table = pd.DataFrame(list(body.values()), index=list(body), columns=header, dtype=object)
    # A column with no name is the row counter that R and pandas write.
    return table.loc[:, table.columns != ""], problems


def _is_decoration(cells: list[str], id_position: int) -> bool:
    """An empty row, a ruled line, or a row of totals."""
    name = cells[id_position].casefold().rstrip(":") if id_position < len(cells) else ""
    return not re.search(r"\w", "".join(cells)) or name in ("total", "sum", "mean", "average")


def _header_position(rows: _Rows, id_names: set[str]) -> int | None:
    for position, row in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        if id_names & {column_key(cell) for cell in row}:
            return position
    return None


def _text_rows(path: Path, id_names: set[str]) -> _Rows:
    text = read_text(path)
    top = text[:200_000].splitlines()[:_HEADER_SEARCH_ROWS]

    def header_width(separator: str) -> int:
        rows = [[cell.strip(' "') for cell in line.split(separator)] for line in top]
        position = _header_position(rows, id_names)
        return 0 if position is None else len(rows[position])

    separator = max("\t,;|", key=header_width)
    if not header_width(separator):
        return []
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    rows: _Rows = []
    try:
        rows.extend(reader)
    except csv.Error as error:
        raise InputError(
            f"{path}, row {len(rows) + 1}: {error}. Look for a quotation mark that is not closed, "
            "or that opens a cell without ending it."
        ) from None
    return rows


def _workbook_rows(path: Path, id_names: set[str]) -> _Rows:
    """The one sheet that has an id column."""
    try:
        sheets = {
            sheet.title: [[_shown(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows()]
            for sheet in openpyxl.load_workbook(path, data_only=True).worksheets
        }
    except Exception as error:  # openpyxl lets zip, XML and its own errors through
        raise InputError(f"{path}: cannot read this workbook ({error}). Save it again as .xlsx.") from None
    tables = [title for title, rows in sheets.items() if _header_position(rows, id_names) is not None]
    if len(tables) > 1:
        raise InputError(f"{path}: sheets {', '.join(tables)} each hold a table. Save one by itself.")
    return sheets[tables[0]] if tables else []


def _shown(value: object, number_format: str) -> str:
    """A cell's text; the number 7 formatted as `000` is the id 007."""
    if isinstance(value, int) and set(number_format) == {"0"}:
        return str(value).zfill(len(number_format))
    return "" if value is None else str(value)
