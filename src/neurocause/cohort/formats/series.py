"""Region series in the formats that fMRI tools write."""

import csv
import math
import re
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.io

from neurocause.cohort.series import MAX_REGIONS, MAX_TIME_POINTS
from neurocause.cohort.values import BLANKS
from neurocause.errors import InputError
from neurocause.files import read_text

SUFFIXES = (".tsv", ".csv", ".txt", ".1d", ".npy", ".mat")
MAX_BYTES = 500_000_000
_SPARE_LINES = 20  # for titles, a header and a column of row numbers
_COMPRESSED = 15  # MATLAB's miCOMPRESSED
_MAX_LINE = 4_000_000
_CONN_NUISANCE = re.compile(
    r"gr[ae]y matter|white matter|csf|realignment|scrubbing|qc_.*|effect of .*", flags=re.IGNORECASE
)


@dataclass(frozen=True)
class Series:
    """A matrix as stored, with its column names if the file has any."""

    values: np.ndarray
    names: list[str] | None = None


def read_series(path: Path) -> Series:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"the format is not known. Use one of {', '.join(SUFFIXES)}")
    _limit_bytes(path.stat().st_size)
    if suffix == ".npy":
        series = Series(np.load(path, mmap_mode="r"))
    else:
        series = _read_mat(path) if suffix == ".mat" else _read_delimited(path)
    if series.values.ndim != 2 or series.values.dtype.kind not in "fiu":
        raise InputError(f"it holds {series.values.dtype} of shape {series.values.shape}, not a matrix of numbers")
    _require_within_limits(*series.values.shape)
    if series.names and len(set(series.names)) < len(series.names):
        raise InputError("two regions have the same name. Give each its own")
    return Series(np.array(series.values, dtype=np.float64), series.names)


def _require_within_limits(*shape: int) -> None:
    """Whichever axis is time: that is decided later, from the whole cohort."""
    if min(shape) > MAX_REGIONS + _SPARE_LINES or max(shape) > MAX_TIME_POINTS + _SPARE_LINES:
        raise InputError(
            f"it is beyond the limits of {MAX_REGIONS:,} regions and {MAX_TIME_POINTS:,} time points. "
            "Supply region averages, or shorten it"
        )


def _limit_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB. Supply region averages")


def _unpacked_size(path: Path) -> int:
    """From the tags of a MATLAB file's compressed variables. A cell array's shape says nothing of its size."""
    with path.open("rb") as file:
        order, total = {b"IM": "<II", b"MI": ">II"}.get(file.read(128)[126:]), 0
        while order and len(tag := file.read(8)) == 8:
            (kind, size), start = struct.unpack(order, tag), file.tell()
            if kind == _COMPRESSED:
                total += struct.unpack(order, zlib.decompressobj().decompress(file.read(1024), 8))[1]
            file.seek(start + size)
    return total


def _measure_text(path: Path) -> None:
    """Stops at the first line that passes a limit, holding one line at a time."""
    rows = width = 0
    with path.open(encoding="latin-1") as file:
        while line := file.readline(_MAX_LINE):
            rows += bool(line.strip("\0 \n"))
            if rows <= _SPARE_LINES:
                separator = next((mark for mark in "\t;|," if mark in line), None)
                width = max(width, len(line.split(separator)))
            _require_within_limits(rows, width)


def _read_mat(path: Path) -> Series:
    try:
        for _, shape, _ in scipy.io.whosmat(path):
            _require_within_limits(shape[0] if shape else 1, math.prod(shape[1:]))
        _limit_bytes(_unpacked_size(path))
        variables = scipy.io.loadmat(path, squeeze_me=True)
    except NotImplementedError:
        raise InputError("it is a MATLAB v7.3 file. Save it with the option -v7") from None
    if "data" in variables and "names" in variables:
        signals = {
            str(name): cell
            for name, cell in zip(variables["names"], variables["data"], strict=True)
            if np.ndim(cell) == 1 and not _CONN_NUISANCE.fullmatch(str(name))
        }
        return Series(np.column_stack(list(signals.values())), list(signals))
    matrices = {name: value for name, value in variables.items() if np.ndim(value) == 2}
    if "ROISignals" not in matrices and len(matrices) != 1:
        raise InputError("it needs one matrix, or the variable ROISignals, or CONN's data and names")
    return Series(matrices.get("ROISignals", next(iter(matrices.values()))))


def _read_delimited(path: Path) -> Series:
    _measure_text(path)
    numbered = dict(enumerate(read_text(path).splitlines(), 1))
    lines = {number: line for number, line in numbered.items() if line.strip(' \t,;"')}
    if not lines:
        raise InputError("it is empty")
    sample = list(lines.values())[len(lines) // 2]
    separator = next((mark for mark in "\t;|," if mark in sample), None)
    if separator == "," and re.search(r"\d +[-+\d]", sample):
        separator = None  # columns set apart by spaces, with decimal commas
    rows = {number: _cells(line, separator) for number, line in lines.items()}
    width = len(_cells(sample, separator))
    # Titles and comments stand above the header, and fill fewer cells than it does.
    while rows and _is_title(first := rows[next(iter(rows))], width):
        del rows[next(iter(rows))]
    if not rows:
        raise InputError("it holds no table of numbers")
    names = [cell.lstrip("# ") for cell in rows.pop(next(iter(rows)))] if _is_header(first, rows) else None

    # A row of empty cells within the data is a censored frame, as pandas writes it.
    within = range(min(rows, default=0), max(rows, default=0))
    rows |= {n: [""] * width for n in within if n not in rows and separator and separator in numbered[n]}
    rows = dict(sorted(rows.items()))

    values = np.empty((len(rows), width))
    for position, (number, cells) in enumerate(rows.items()):
        if len(cells) != width:
            raise InputError(f"line {number} has {len(cells)} values where others have {width}")
        try:
            values[position] = _numbers(cells)
        except ValueError as error:
            raise InputError(f"line {number} is not all numbers ({error})") from None
    return _without_counters(values, names, [not any(cells) for cells in zip(*rows.values(), strict=True)])


def _cells(line: str, separator: str | None) -> list[str]:
    if separator and '"' not in line and " " not in line:
        return list(map(str.strip, line.split(separator)))
    cells = next(csv.reader([line if separator else line.strip()], delimiter=separator or " ", skipinitialspace=True))
    cells = [cell.strip() for cell in cells]
    return cells[1:] if cells[0] == "#" and separator is None else cells


def _numbers(cells: list[str]) -> list[float]:
    try:
        return list(map(float, cells))  # the usual case, several times faster
    except ValueError:
        return [_number(cell) for cell in cells]


def _number(cell: str) -> float:
    return np.nan if cell.casefold() in BLANKS else float(cell.replace(",", ".").replace("−", "-"))


def _has_text(cells: list[str]) -> bool:
    try:
        _numbers(cells)
    except ValueError:
        return True
    return False


def _is_title(cells: list[str], width: int) -> bool:
    return _has_text(cells) and (len(cells) != width or sum(map(bool, cells)) <= width / 2)


def _is_header(first: list[str], rows: dict[int, list[str]]) -> bool:
    """Text, or atlas codes: distinct whole numbers that count up, or stand above data with decimals."""

    def whole(cells: list[str]) -> bool:
        return all(re.fullmatch(r"(-?\d+([.,]0*)?)?", cell) for cell in cells)

    def codes(cells: list[str]) -> bool:
        filled = [cell for cell in cells if cell]
        return all(cell.isdecimal() for cell in filled) and len(set(filled)) == len(filled)

    if _has_text(first):  # a row of measurements with a bad cell is no header
        return sum(bool(re.fullmatch(r"[-+−]?\d*[.,]\d+(e[-+]?\d+)?", cell.lower())) for cell in first) < len(first) / 2
    first = [re.sub(r"[.,]0*$", "", cell) for cell in first]
    numbers = [int(cell) for cell in first if cell] if codes(first) else []
    counts_up = len(numbers) > 1 and numbers[0] <= 1 and bool(np.all(np.diff(numbers) == 1))
    return counts_up or (codes(first) and not all(map(whole, list(rows.values())[1:])))


def _without_counters(values: np.ndarray, names: list[str] | None, empty: list[bool]) -> Series:
    """Drop a leading column of row numbers or times, and what a trailing separator leaves."""
    keep = np.ones(values.shape[1], dtype=bool)
    steps = np.diff(values[:, 0])
    keep[0] = not (len(steps) > 2 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=1e-2))
    for position in reversed(range(len(empty))):
        if not empty[position] or (names and names[position]):
            break
        keep[position] = False
    return Series(values[:, keep], names and [name for name, kept in zip(names, keep, strict=True) if kept])
