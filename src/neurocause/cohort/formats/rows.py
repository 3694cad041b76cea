"""The rows of a text table or a workbook as lists of cells, within the limits of size, and the header among them."""

import csv
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from neurocause.errors import InputError
from neurocause.files import read_text

MAX_ROWS = 1_000_000
MAX_BYTES_OF_EXPORT = 2_000_000_000  # of which only some columns are kept
WORKBOOKS = (".xlsx", ".xlsm")
_HEADER_SEARCH_ROWS = 50
_HEADER_SEARCH_CHARACTERS = 200_000
UNCALCULATED = "a formula that was never calculated"  # stands in for its cell's text
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
Rows = Iterator[list[str]]


def column_key(name: str) -> str:
    """The name under which a column is known: `Participant ID` is `participant_id`."""
    return re.sub(r"[\s\-]+", "_", trimmed(name).casefold())


def header_keys(path: Path, id_names: Collection[str]) -> set[str]:
    """The column keys of a table, or none, without reading all of it. Only ASCII names are reliable."""
    if path.suffix.lower() in WORKBOOKS:
        rows = _workbook_rows(path, id_names)
    else:
        with path.open("rb") as file:
            top = file.read(_HEADER_SEARCH_CHARACTERS).replace(b"\0", b"").decode("ascii", "ignore")
        rows = _split(top, _separator(top, id_names))
    found = find_header(rows, id_names)
    return set(map(column_key, found[1])) if found else set()


def trimmed(cell: str) -> str:
    return cell.strip().strip("\0\u200b\ufeff")


def find_header(rows: Rows, id_names: Collection[str]) -> tuple[int, list[str]] | None:
    """The header's row number and cells. `rows` is left at the row after it."""
    for number, row in enumerate(islice(rows, _HEADER_SEARCH_ROWS), 1):
        if any(column_key(cell) in id_names for cell in row):
            return number, row
    return None


def read_rows(path: Path, id_names: Collection[str], max_bytes: int) -> Rows:
    require_table_file(path, max_bytes)
    return _workbook_rows(path, id_names) if path.suffix.lower() in WORKBOOKS else _text_rows(path, id_names)


def require_table_file(path: Path, max_bytes: int) -> None:
    if not path.is_file():
        remedy = "Name the table inside it." if path.is_dir() else "Check the path."
        raise InputError(f"{path}: {'this is a folder' if path.is_dir() else 'no such file'}. {remedy}")
    _limit_size(path, path.stat().st_size, max_bytes)


def _limit_size(path: Path, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes // 10**6:,} MB. Drop unused columns.")


def _limit_rows(path: Path, filled: Iterable[object]) -> None:
    """`filled` says of each row, the header included, whether it holds anything."""
    if any(islice(filter(None, filled), MAX_ROWS + 1, None)):
        raise InputError(f"{path}: more rows than the limit of {MAX_ROWS:,}. Keep one row per visit, or split it.")


def _split(top: str, separator: str) -> Rows:
    return ([cell.strip(' "') for cell in line.split(separator)] for line in top.splitlines())


def _separator(top: str, id_names: Collection[str]) -> str:
    def header_width(separator: str) -> int:
        found = find_header(_split(top, separator), id_names)
        return len(found[1]) if found else 0

    return max("\t,;|", key=header_width)


def _text_rows(path: Path, id_names: Collection[str]) -> Rows:
    with path.open(encoding="latin-1") as file:  # any bytes will do for counting lines
        _limit_rows(path, (line.strip(' \t,;|"\0\n') for line in file))
    text = read_text(path)
    top = text[:_HEADER_SEARCH_CHARACTERS]
    separator = _separator(top, id_names)
    if not find_header(_split(top, separator), id_names):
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


def _workbook_rows(path: Path, id_names: Collection[str]) -> Rows:
    """The one sheet that has an id column."""
    try:
        with zipfile.ZipFile(path) as archive:
            parts = [part for part in archive.namelist() if "worksheets/" in part]
            for part in parts:
                _limit_rows(path, (b"v>" in row or b"is>" in row for row in _raw_rows(archive, part)))
            _limit_size(path, sum(part.file_size for part in archive.infolist()), MAX_BYTES_OF_EXPORT)
            has_formulas = any(b"f>" in row for part in parts for row in _raw_rows(archive, part))
        with _workbook(path, data_only=True) as book:
            sheets = [sheet for sheet in book.worksheets if find_header(_sheet_rows(sheet), id_names)]
            if len(sheets) > 1:
                titles = ", ".join(sheet.title for sheet in sheets)
                raise InputError(f"{path}: sheets {titles} each hold a table. Save one by itself.")
            for sheet in sheets:
                yield from _rows_with_formulas(path, sheet) if has_formulas else _sheet_rows(sheet)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets zip, XML and its own errors through
        raise InputError(f"{path}: cannot read this workbook ({error}). Save it again as .xlsx.") from None


def _raw_rows(archive: zipfile.ZipFile, part: str) -> Iterator[bytes]:
    """A sheet's XML, row by row: parsing a million rows takes minutes, and the size a sheet declares may be wrong."""
    with archive.open(part) as file:
        rest = b""
        while chunk := file.read(2**20):
            *rows, rest = (rest[-(2**20) :] + chunk).split(b"row>")
            yield from rows


def _sheet_rows(sheet: Any) -> Rows:
    sheet.reset_dimensions()
    return ([_shown(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows())


def _workbook(path: Path, data_only: bool) -> closing[Any]:
    import openpyxl  # slow to import

    return closing(openpyxl.load_workbook(path, read_only=True, data_only=data_only))


def _rows_with_formulas(path: Path, sheet: Any) -> Rows:
    """A program that writes a formula stores no result for it, or a zero, and asks Excel to calculate on opening."""
    with _workbook(path, data_only=False) as book:
        formulas = book[sheet.title]
        formulas.reset_dimensions()
        no_result = (None, 0) if _asks_to_be_calculated(path) else (None,)
        for results, sources in zip(sheet.iter_rows(), formulas.iter_rows(), strict=True):
            yield [
                UNCALCULATED
                if source.data_type == "f" and cell.data_type == "n" and cell.value in no_result
                else _shown(cell.value, cell.number_format)
                for cell, source in zip(results, sources, strict=True)
            ]


def _asks_to_be_calculated(path: Path) -> bool:
    """openpyxl reports this as true where the file does not say."""
    with zipfile.ZipFile(path) as archive:
        return b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")


def _shown(value: object, number_format: str) -> str:
    """A cell's text; the number 7 formatted as `000` is the id 007."""
    if isinstance(value, int) and set(number_format) == {"0"}:
        return str(value).zfill(len(number_format))
    return "" if value is None else str(value)
