"""The cells of a text file of series or a matrix, within the limits of size, without titles, comments and totals."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurocause.cohort.formats import afni
from neurocause.cohort.formats.matrices import matrix_error
from neurocause.cohort.formats.stored_series import SPARE_LINES, require_within_limits
from neurocause.cohort.values import BLANKS
from neurocause.errors import InputError
from neurocause.files import read_text

Rows = dict[int, list[str]]  # by line number
_MAX_LINE = 4_000_000
_TOTAL = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)


@dataclass(frozen=True)
class TextFile:
    """All its `lines` by number, and the cells of those that are not empty as `rows`. `width` is a usual row's."""

    lines: dict[int, str]
    rows: Rows
    separator: str | None
    width: int

    @classmethod
    def of(cls, text: str) -> "TextFile":
        numbered = dict(enumerate(text.splitlines(), 1))
        lines = {number: line for number, line in numbered.items() if line.strip(' \t,;"')}
        if not lines:
            raise InputError("it is empty")
        uncommented = [line for line in lines.values() if not line.lstrip().startswith("#")] or list(lines.values())
        sample = uncommented[len(uncommented) // 2]
        separator = _separator(sample)
        if separator == "," and re.search(r"\d +[-+\d]", sample) and not re.search(r"\D,|,[^\d]", sample):
            separator = None  # columns set apart by spaces, with decimal commas
        rows = {number: _cells(line, separator) for number, line in lines.items()}
        return cls(numbered, rows, separator, len(_cells(sample, separator)))

    @property
    def is_triangle(self) -> bool:
        """Whether each row, after a first that may be a header, is one cell longer than the last, or one shorter."""
        widths = [len(cells) for cells in self.rows.values()]
        return len(widths) > 4 and set(np.diff(widths[1:])) in ({1}, {-1})

    def table(self) -> Rows:
        """Rows of equal width. The first may be a header."""
        width = self.width
        rows = _without_titles(self.rows, width)
        top = next(iter(rows))
        rows = {n: cells for n, cells in rows.items() if n == top or not _is_comment(self.lines[n], cells, width)}
        if len(rows) > 1 and _TOTAL.fullmatch(rows[max(rows)][0]):
            del rows[max(rows)]
        for number, cells in rows.items():
            if len(cells) != width:
                raise InputError(f"line {number} has {len(cells)} values where others have {width}")

        # A row of empty cells within the data is a censored frame or a missing region, as pandas writes it.
        bottom = max(rows)
        rows |= {number: cells for number, cells in self.empty_rows().items() if top < number < bottom}
        return dict(sorted(rows.items()))

    def empty_rows(self) -> Rows:
        """The lines that hold only separators."""
        return {
            number: [""] * self.width
            for number, line in self.lines.items()
            if self.separator and number not in self.rows and self.separator in line
        }


def read_cells(path: Path) -> Rows:
    """A series' rows, of equal width. The first may be a header."""
    file = TextFile.of(afni.as_table(limited_text(path)))
    if file.is_triangle:
        raise matrix_error("one triangle of a square")
    return file.table()


def limited_text(path: Path) -> str:
    """The text of a file that is within the limits of rows and columns."""
    _measure(path)
    return read_text(path)


def numbers_in(rows: Rows, columns: Sequence[int]) -> np.ndarray:
    """(rows, columns): the values at these positions of each row."""
    values = np.empty((len(rows), len(columns)))
    for position, (number, cells) in enumerate(rows.items()):
        try:
            values[position] = to_numbers(cells if len(cells) == len(columns) else [cells[n] for n in columns])
        except ValueError as error:
            raise InputError(f"line {number} is not all numbers ({error})") from None
    return values


def to_numbers(cells: Sequence[str]) -> list[float]:
    """Blank cells are NaN, and a comma is a decimal mark. Other text is a `ValueError`."""
    try:
        return list(map(float, cells))  # the usual case, several times faster
    except ValueError:
        return [_number(cell) for cell in cells]


def has_text(cells: Sequence[str]) -> bool:
    """Whether any cell is neither a number nor blank."""
    try:
        to_numbers(cells)
    except ValueError:
        return True
    return False


def are_whole(cells: Sequence[str]) -> bool:
    """As written: `2001` and `2001.0`, but not `2.001e+03`, which is a rounded measurement."""
    return all(re.fullmatch(r"(-?\d+([.,]0*)?)?", cell) for cell in cells)


def _number(cell: str) -> float:
    return np.nan if cell.casefold() in BLANKS else float(cell.replace(",", ".").replace("−", "-"))


def _measure(path: Path) -> None:
    """Stops at the first line that passes a limit, holding one line at a time."""
    rows = width = 0
    with path.open(encoding="latin-1") as file:
        while line := file.readline(_MAX_LINE):
            if line.strip("\0 \n"):
                rows += 1
            if rows <= SPARE_LINES:
                width = max(width, len(line.split(_separator(line))))
            require_within_limits(rows, width)


def _separator(line: str) -> str | None:
    """None stands for spaces."""
    return next((mark for mark in "\t;|," if mark in line), None)


def _cells(line: str, separator: str | None) -> list[str]:
    if '"' not in line:
        cells = list(map(str.strip, line.split(separator)))
    else:
        reader = csv.reader([line if separator else line.strip()], delimiter=separator or " ", skipinitialspace=True)
        cells = [cell.strip() for cell in next(reader)]
    return cells[1:] if cells[:1] == ["#"] and separator is None else cells


def _without_titles(rows: Rows, width: int) -> Rows:
    """Titles and comments stand above the header, and fill fewer cells than it does."""
    numbers = list(rows)
    for position, number in enumerate(numbers):
        cells = rows[number]
        below = [rows[each] for each in numbers[position + 1 : position + 4]]
        if len(cells) == width - 1 > 1 and all(cells) and _starts_with_labels(below, width):
            cells = ["", *cells]  # R leaves out the cell above the row names
        is_sparse = sum(map(bool, cells)) <= width / 2
        is_title = not cells or (has_text(cells) and (len(cells) != width or is_sparse))
        if not is_title:
            return {number: cells} | {each: rows[each] for each in numbers[position + 1 :]}
    raise InputError("it holds no table of numbers")


def _starts_with_labels(rows: list[list[str]], width: int) -> bool:
    if not rows or any(len(cells) != width or has_text(cells[1:]) for cells in rows):
        return False
    firsts = [cells[0] for cells in rows]
    return firsts == ["1", "2", "3"] or all(has_text([cell]) for cell in firsts)


def _is_comment(line: str, cells: list[str], width: int) -> bool:
    return line.lstrip().startswith("#") and (len(cells) != width or has_text(cells[1:]))
