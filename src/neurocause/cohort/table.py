"""A table file as a frame of trimmed text, indexed by the row numbers that its author sees."""

import csv
import functools
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd

from neurocause.errors import InputError, raise_problems
from neurocause.files import read_text

ID = "participant_id"
MAX_ROWS = 1_000_000
MAX_BYTES = 500_000_000
MAX_BYTES_OF_EXPORT = 2_000_000_000  # of which only some columns are kept
WORKBOOKS = (".xlsx", ".xlsm")
_HEADER_SEARCH_ROWS = 50
_HEADER_SEARCH_CHARACTERS = 200_000
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_Rows = Iterator[list[str]]


def column_key(name: str) -> str:
    """The name under which a column is known: `Participant ID` is `participant_id`."""
    return re.sub(r"[\s\-]+", "_", _trimmed(name).casefold())


def read_table(path: Path, renames: Mapping[str, str]) -> tuple[pd.DataFrame, list[str]]:
    """A cohort table and its rows' problems. `renames` maps the user's column keys to ours."""
    id_names = {ID} | {theirs for theirs, ours in renames.items() if ours == ID}
    rows = _rows(path, id_names, MAX_BYTES)
    if not (found := _find_header(rows, id_names)):
        raise InputError(
            f"{path}: no header row with a participant_id column. Add one, or name your own id column in "
            'a config file: [columns] participant_id = "RID".'
        )
    header = [renames.get(column_key(name), column_key(name)) for name in found[1]]
    if ID not in header:
        raise InputError(f"{path}: the config file renames participant_id to something else. Correct [columns].")
    return _body(path, rows, found, header, header.index(ID), None)


def read_columns(path: Path, id_names: Collection[str], keep: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """Those of the columns in `keep` that an export has. Its header is the first row with one of `id_names`."""
    rows = _rows(path, id_names, MAX_BYTES_OF_EXPORT)
    if not (found := _find_header(rows, id_names)):
        raise InputError(f"{path}: no header row with a column {' or '.join(id_names)}. Use the file as it came.")
    header = [column_key(name) for name in found[1]]
    return _body(path, rows, found, header, next(n for n, name in enumerate(header) if name in id_names), keep)


def header_keys(path: Path, id_names: Collection[str]) -> set[str]:
    """The column keys of a table, or none, without reading all of it. Only ASCII names are reliable."""
    if path.suffix.lower() in WORKBOOKS:
        rows = _workbook_rows(path, id_names)
    else:
        with path.open("rb") as file:
            top = file.read(_HEADER_SEARCH_CHARACTERS).replace(b"\0", b"").decode("ascii", "ignore")
        rows = _split(top, _separator(top, id_names))
    found = _find_header(rows, id_names)
    return set(map(column_key, found[1])) if found else set()


def _body(
    path: Path, rows: _Rows, found: tuple[int, list[str]], header: list[str], id_at: int, keep: Collection[str] | None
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
    trimmed = functools.cache(_trimmed)  # equal cells then share their memory
    body, short, problems = {}, [], []
    for number, row in enumerate(rows, start + 1):
        if any(map(trimmed, row[len(header) :])):
            problems.append(
                f"{path}, row {number}: more cells than the header has. Quote text that holds the separator."
            )
        elif row != typed_header and not _is_decoration(row, id_at):
            if len(row) < len(header):
                short.append(number)
                row += [""] * (len(header) - len(row))
            body[number] = [trimmed(row[position]) for position in kept]
    if not body and not problems:
        raise InputError(f"{path}: there are no rows under the header.")
    if keep is not None and path.suffix.lower() not in WORKBOOKS and short and short == [max(body)]:
        problems.append(f"{path}, row {short[0]}: the file ends in the middle of this row. Download it again.")
    return pd.DataFrame(list(body.values()), index=list(body), columns=names, dtype=object), problems


def _trimmed(cell: str) -> str:
    return cell.strip().strip("\0\u200b\ufeff")


def _is_decoration(cells: list[str], id_position: int) -> bool:
    """An empty row, a ruled line, or a row of totals."""
    name = _trimmed(cells[id_position]).casefold().rstrip(":") if id_position < len(cells) else ""
    return not any(re.search(r"\w", cell) for cell in cells) or name in ("total", "sum", "mean", "average")


def _find_header(rows: _Rows, id_names: Collection[str]) -> tuple[int, list[str]] | None:
    """The header's row number and cells. `rows` is left at the row after it."""
    for number, row in enumerate(islice(rows, _HEADER_SEARCH_ROWS), 1):
        if any(column_key(cell) in id_names for cell in row):
            return number, row
    return None


def _rows(path: Path, id_names: Collection[str], max_bytes: int) -> _Rows:
    if not path.is_file():
        remedy = "Name the table inside it." if path.is_dir() else "Check the path."
        raise InputError(f"{path}: {'this is a folder' if path.is_dir() else 'no such file'}. {remedy}")
    _limit_size(path, path.stat().st_size, max_bytes)
    return _workbook_rows(path, id_names) if path.suffix.lower() in WORKBOOKS else _text_rows(path, id_names)


def _limit_size(path: Path, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes // 10**6:,} MB. Drop unused columns.")


def _limit_rows(path: Path, filled: Iterable[object]) -> None:
    """`filled` says of each row, the header included, whether it holds anything."""
    if any(islice(filter(None, filled), MAX_ROWS + 1, None)):
        raise InputError(f"{path}: more rows than the limit of {MAX_ROWS:,}. Keep one row per visit, or split it.")


def _split(top: str, separator: str) -> _Rows:
    return ([cell.strip(' "') for cell in line.split(separator)] for line in top.splitlines())


def _separator(top: str, id_names: Collection[str]) -> str:
    def header_width(separator: str) -> int:
        found = _find_header(_split(top, separator), id_names)
        return len(found[1]) if found else 0

    return max("\t,;|", key=header_width)


def _text_rows(path: Path, id_names: Collection[str]) -> _Rows:
    with path.open(encoding="latin-1") as file:  # any bytes will do for counting lines
        _limit_rows(path, (line.strip(' \t,;|"\0\n') for line in file))
    text = read_text(path)
    top = text[:_HEADER_SEARCH_CHARACTERS]
    separator = _separator(top, id_names)
    if not _find_header(_split(top, separator), id_names):
        return
    lines = (line.group() for line in _LINE.finditer(text))  # a StringIO would take four bytes per character
    number = 1
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            yield row
            number += 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number}: {error}. Look for a quotation mark that is not closed, "
            "or that opens a cell without ending it."
        ) from None


def _workbook_rows(path: Path, id_names: Collection[str]) -> _Rows:
    """The one sheet that has an id column."""
    try:
        with zipfile.ZipFile(path) as archive:
            for part in archive.namelist():
                if "worksheets/" in part:
                    _limit_rows(path, _filled_rows(archive, part))
            _limit_size(path, sum(part.file_size for part in archive.infolist()), MAX_BYTES_OF_EXPORT)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            sheets = [sheet for sheet in book.worksheets if _find_header(_sheet_rows(sheet), id_names)]
            if len(sheets) > 1:
                titles = ", ".join(sheet.title for sheet in sheets)
                raise InputError(f"{path}: sheets {titles} each hold a table. Save one by itself.")
            for sheet in sheets:
                yield from _sheet_rows(sheet)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets zip, XML and its own errors through
        raise InputError(f"{path}: cannot read this workbook ({error}). Save it again as .xlsx.") from None


def _filled_rows(archive: zipfile.ZipFile, part: str) -> Iterator[bool]:
    """From a sheet's raw XML: parsing a million rows takes minutes, and the size a sheet declares may be wrong."""
    with archive.open(part) as file:
        rest = b""
        while chunk := file.read(2**20):
            *rows, rest = (rest[-(2**20) :] + chunk).split(b"row>")
            yield from (b"v>" in row or b"is>" in row for row in rows)


def _sheet_rows(sheet: Any) -> _Rows:
    sheet.reset_dimensions()
    return ([_shown(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows())


def _shown(value: object, number_format: str) -> str:
    """A cell's text; the number 7 formatted as `000` is the id 007."""
    if isinstance(value, int) and set(number_format) == {"0"}:
        return str(value).zfill(len(number_format))
    return "" if value is None else str(value)
