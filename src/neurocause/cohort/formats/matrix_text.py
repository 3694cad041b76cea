"""A matrix in a text file: a square or a triangle of numbers, perhaps with names above it and beside it."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from neurocause.cohort.formats import afni
from neurocause.cohort.formats.axis_labels import numbering, region_key
from neurocause.cohort.formats.matrices import is_diagonal
from neurocause.cohort.formats.series_cells import Rows, TextFile, has_text, limited_text, numbers_in, to_numbers
from neurocause.cohort.formats.series_margins import COMPARED, Lines, are_names, are_numeric_labels, has_header
from neurocause.cohort.formats.stored_matrix import Matrix, series_error
from neurocause.errors import InputError, some

_MAX_LABEL_COLUMNS = 2  # a number and a name
_LONG_WIDTH = 3  # two regions and a value


def read_matrix_text(path: Path) -> Matrix:
    """Rows that have names are put in the order of the columns."""
    text = limited_text(path)
    if afni.is_netcc(text):
        return afni.read_netcc(text)
    file = TextFile.of(text)
    if file.is_triangle:
        return _triangle(file.rows)
    rows = file.table()
    # With no names, a first or last region that is missing leaves a line of empty cells.
    whole = dict(sorted((file.empty_rows() | rows).items()))
    height = file.width + 1 if _has_header(whole) else file.width
    return _square(whole if len(whole) == height else rows)


def _has_header(rows: Rows) -> bool:
    lines = list(rows.values())
    return len(lines) > 1 and any(lines[0]) and has_header(lines)


def _square(rows: Rows) -> Matrix:
    header: list[str] = []
    if _has_header(rows):
        top, *others = rows
        header, rows = [cell.lstrip("# ") for cell in rows[top]], {number: rows[number] for number in others}
    columns = list(zip(*rows.values(), strict=True))
    measured = columns[_MAX_LABEL_COLUMNS:][:COMPARED]
    width = len(rows) + 1 if _are_labels(columns[0], measured) else len(rows)
    if len(columns) > width and not any([*columns[-1], *header[-1:]]):  # a separator at the end of each line
        columns.pop()
    margin = len(columns) - len(rows)
    if len(columns) == _LONG_WIDTH < len(rows) and are_names(columns[0]) and are_names(columns[1]):
        raise InputError("it has a row for each pair of regions. Save it as a square, with a row for each region")
    if min(len(rows), len(columns)) == 1:
        return Matrix(numbers_in(rows, range(len(columns))))
    labels = [cells for cells in columns[: max(margin, 0)] if any(cells)]
    if not 0 <= margin <= _MAX_LABEL_COLUMNS or not all(_are_labels(cells, measured) for cells in labels):
        raise series_error(f"{len(rows)} rows and {len(columns)} columns")
    row_names = next((cells for cells in labels if are_names(cells)), labels[0] if labels else ())
    values = numbers_in(rows, range(margin, len(columns)))
    return _named(values, [cell.lstrip("# ") for cell in row_names], header[margin : len(columns)])


def _are_labels(cells: Sequence[str], measured: Lines) -> bool:
    return are_names(cells) or are_numeric_labels(cells, measured)


def _named(values: np.ndarray, row_names: Sequence[str], names: Sequence[str]) -> Matrix:
    if not row_names or not names:
        return Matrix(values, tuple(row_names or names))
    down, across = (list(map(_spelling, each)) for each in (row_names, names))
    if down == across:
        return Matrix(values, tuple(row_names))
    if set(down) == set(across) and len(set(down)) == len(down):
        order = [down.index(key) for key in across]
        return Matrix(values[order], tuple(row_names[position] for position in order))
    if _only_count(row_names) or _only_count(names):
        return Matrix(values, tuple(names if _only_count(row_names) else row_names))
    strangers = [name for name, key in zip(row_names, down, strict=True) if key not in across]
    raise InputError(f"its rows {some(strangers, 3)} are not among its columns. Name the same regions on both sides")


def _spelling(name: str) -> str:
    """R writes `Left Insula` as `Left.Insula` in a header, and `2001` as `X2001`."""
    return re.sub(r"^X(?=\d)|[\W_]", "", region_key(name))


def _only_count(labels: Sequence[str]) -> bool:
    found = numbering(labels)
    return found is not None and found[1][0] in (0, 1) and bool(np.all(np.diff(found[1]) == 1))


def _triangle(rows: Rows) -> Matrix:
    """Lines that grow or shrink by one value. Without the diagonal, there is one region more than there are lines."""
    lines = list(rows.values())
    header = [cell for cell in lines.pop(0) if cell] if has_text(lines[0][1:]) else []
    row_names = [cells[0] for cells in lines] if all(has_text(cells[:1]) for cells in lines) else []
    try:
        numbers = [to_numbers(cells[1:] if row_names else cells) for cells in lines]
    except ValueError as error:
        raise InputError(f"its triangle is not all numbers ({error})") from None
    numbers = [line for line in numbers if line]
    if sorted(map(len, numbers)) != list(range(1, len(numbers) + 1)):
        raise InputError("its lines are of unequal lengths, but form no triangle. Save the whole square")
    values = _filled(numbers, 0)
    if not is_diagonal(np.diag(values)) and not _could_be_covariances(values):
        values = _filled(numbers, 1)
    size = len(values)
    names = header[-size:] or row_names
    if names and len(names) != size:
        raise InputError(f"it has {len(names)} names for a triangle of {size} regions. Save the whole square")
    return Matrix(values, tuple(names))


def _filled(lines: list[list[float]], offset: int) -> np.ndarray:
    """A square with these lines in one triangle, `offset` away from its diagonal."""
    size = len(lines) + offset
    values = np.full((size, size), np.nan)
    is_lower = len(lines[0]) == 1
    values[np.tril_indices(size, -offset) if is_lower else np.triu_indices(size, offset)] = np.concatenate(lines)
    return values


def _could_be_covariances(values: np.ndarray) -> bool:
    variances = np.diag(values)
    return bool(np.all(variances > 0) and not np.any(values**2 > np.outer(variances, variances)))
