"""Telling a series' header, and its columns of labels, from its measurements."""

import re
from collections.abc import Sequence

import numpy as np

from neurocause.cohort.formats.axis_labels import REGION_WORD, is_counter
from neurocause.cohort.formats.series_cells import are_whole, has_text, to_numbers
from neurocause.cohort.values import BLANKS

Lines = Sequence[Sequence[str]]  # rows, or columns
COMPARED = 10  # lines of measurements, against which a line of labels stands out
_MIN_CELLS = 10  # fewer measurements could rise steadily by chance
_BY_CHANCE = 1e-4
_DECIMAL = re.compile(r"[-+−]?\d*[.,]\d+(e[-+]?\d+)?", re.IGNORECASE)


def has_header(rows: Lines) -> bool:
    """Whether the first of these rows of cells labels the columns."""
    first, rest = rows[0], rows[1:]
    start = int(len(first) > 1 and are_names([cells[0] for cells in rest]))
    if start and (not first[0] or REGION_WORD.fullmatch(first[0])):
        return True
    sample = rest[:: max(1, len(rest) // COMPARED)]
    if not has_text(first[start:]):
        return are_numeric_labels(first[start:], [cells[start:] for cells in sample])
    if len(first) > _MIN_CELLS and are_numeric_labels(first[1:], [cells[1:] for cells in sample]):
        return True
    # A row of measurements with a bad cell is no header.
    return sum(bool(_DECIMAL.fullmatch(cell)) for cell in first[start:]) < len(first[start:]) / 2


def are_names(cells: Sequence[str]) -> bool:
    """A word or a time of day in each cell. `1,234.5` and `0.5 mV` are not numbers to us, but no names either."""
    filled = [cell for cell in cells if cell]
    return len(set(filled)) > 1 and all(map(_is_name, filled))


def _is_name(cell: str) -> bool:
    return has_text([cell]) and bool(re.search(r"[^\W\d_]|:|^#", cell)) and not _DECIMAL.match(cell)


def are_numeric_labels(cells: Sequence[str], others: Lines) -> bool:
    """Times or atlas codes: numbers that rise, or are whole, where those in the `others` do not."""
    filled = [cell for cell in cells if cell.casefold() not in BLANKS]
    if len(filled) <= len(cells) / 2 or has_text(filled):
        return False
    numbers = np.array(to_numbers(filled))
    are_codes = np.isfinite(numbers).all() and np.all(numbers == np.abs(numbers.round()))
    if not are_codes and not _rise(numbers):
        return False
    measured = [line for line in others if not has_text(line) and np.nan_to_num(to_numbers(line)).any()]
    if _rise(numbers) and sum(_rise(np.array(to_numbers(line))) for line in measured) <= len(measured) / 2:
        return True
    if not are_codes or len(set(numbers)) < len(numbers):
        return False
    if len(numbers) > 1 and numbers[0] <= 1 and np.all(np.diff(numbers) == 1):
        return True
    values = [(cell, n) for line in measured for cell, n in zip(line, to_numbers(line), strict=True) if abs(n) > 0]
    if are_whole(filled):
        return sum(not are_whole([cell]) for cell, _ in values) > len(values) / 2
    # With an exponent, rounded measurements are often whole too.
    share = (sum(number.is_integer() for _, number in values) + 1) / (len(values) + 1)
    return share ** len(numbers) < _BY_CHANCE


def _rise(numbers: np.ndarray) -> bool:
    if len(numbers) < _MIN_CELLS:
        return False
    return is_counter(numbers) or bool(np.all(np.diff(numbers) > 0) and np.all(numbers == numbers.round()))
