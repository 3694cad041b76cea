"""A text file of series: which of its columns are regions, and what its labels say of its layout."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from neurocause.cohort.formats import afni, conn, fsl
from neurocause.cohort.formats.axis_labels import FRAME_WORD, jumps, meaning
from neurocause.cohort.formats.series_cells import Rows, numbers_in, read_cells
from neurocause.cohort.formats.series_margins import COMPARED, are_names, are_numeric_labels, has_header
from neurocause.cohort.formats.stored_series import REGION_BY_TIME, TIME_BY_REGION, Layout, Series, with_gaps
from neurocause.cohort.series import MIN_TIME_POINTS
from neurocause.errors import InputError

Columns = Mapping[int, str]  # titles by position
_RUN = re.compile(r"(session|ses|run)[ _]?(number|id)?", re.IGNORECASE)
_PERSON = re.compile(r"(participant|subject|subj|sub)[ _]?(number|id)?|id", re.IGNORECASE)
_COUNTER = re.compile(r"index|idx|onsets?|row|sample|timestamp|unnamed: \d+(\.\d+)?", re.IGNORECASE)
_MAX_LABEL_COLUMNS = 2  # a number and a name
_LONG_WIDTH = 3  # two keys and a value
# fMRIPrep's names for confounds. Its tissues could be an atlas's regions, so they go only beside the others.
_CONFOUND = re.compile(
    r"(global_signal|(trans|rot)_[xyz])(_derivative1)?(_power2)?|framewise_displacement|(std_)?dvars|rmsd"
    r"|([acwt]_comp_cor_|cosine_?|(motion|non_steady_state)_outlier_?)\d+"
)
_TISSUE = re.compile(r"(csf|white_matter|csf_wm)(_derivative1)?(_power2)?")


def read_delimited(path: Path) -> Series:
    """The series in a text file, without the columns that are not regions."""
    rows = read_cells(path)
    if path.suffix.lower() == ".netts":
        return _read_netts(rows)
    if voxels := _read_voxels(rows):
        return voxels
    header = None
    if has_header(list(rows.values())):
        header = [cell.lstrip("# ") for cell in rows.pop(next(iter(rows)))]
    if not rows:
        raise InputError("it holds no table of numbers")
    if header and (averages := afni.average_columns(header)):
        starts = afni.run_starts([cells[: averages[0]] for cells in rows.values()])
        return Series(
            with_gaps(numbers_in(rows, averages), starts), [header[n] for n in averages], layout=TIME_BY_REGION
        )
    _require_no_pairs(rows)
    if header and _is_second_header(list(rows.values())):
        del rows[next(iter(rows))]
    return _read_table(rows, header)


def _require_no_pairs(rows: Rows) -> None:
    """A long table's first two columns run through the frames and the regions, or through the regions twice."""
    if _width(rows) != _LONG_WIDTH or len(rows) < MIN_TIME_POINTS:
        return
    keys = [_column(rows, position) for position in range(_LONG_WIDTH - 1)]
    is_repeated = all(len(set(cells)) <= len(rows) / 2 for cells in keys)
    is_grid = len(set(keys[0])) * len(set(keys[1])) <= 2 * len(rows)  # a matrix's triangle fills half
    if is_repeated and is_grid and len(set(zip(*keys, strict=True))) >= len(rows) - 1:
        raise InputError(
            "it has a row for each pair, of a frame and a region or of two regions. Put each region's series in a "
            "column of its own"
        )


def _is_second_header(lines: list[list[str]]) -> bool:
    """The regions' codes or sizes, under their names."""
    if len(lines) <= COMPARED or len(lines[0]) <= COMPARED:
        return False
    return are_numeric_labels(lines[0][1:], [cells[1:] for cells in lines[1 :: len(lines) // COMPARED]])


def _read_netts(rows: Rows) -> Series:
    """3dNetCorr writes values with an exponent, after each region's label if it was given -ts_label."""
    first = _column(rows, 0)
    if all(cell.isdecimal() for cell in first) and len(set(first)) == len(first):
        return Series(numbers_in(rows, range(1, _width(rows))), row_names=first, layout=REGION_BY_TIME)
    return Series(numbers_in(rows, range(_width(rows))), layout=REGION_BY_TIME)


def _read_voxels(rows: Rows) -> Series | None:
    lines = list(rows.values())
    if names := fsl.voxel_names(lines):
        return Series(numbers_in(rows, range(_width(rows)))[fsl.COORDINATES :], names, layout=TIME_BY_REGION)
    if names := fsl.voxel_names([_column(rows, position) for position in range(min(_width(rows), COMPARED))]):
        return Series(numbers_in(rows, range(fsl.COORDINATES, _width(rows))), row_names=names, layout=REGION_BY_TIME)
    return None


def _read_table(rows: Rows, header: list[str] | None) -> Series:
    titles = header or [""] * _width(rows)
    columns = _without_margins(rows, titles)
    is_indented = 0 not in columns
    runs = [position for position, title in columns.items() if _RUN.fullmatch(title)]
    people = [n for n, title in columns.items() if _PERSON.fullmatch(title) and len(set(_column(rows, n))) == 1]
    columns = _without(columns, runs + people)
    labels = _label_columns(rows, columns)
    columns = _without(columns, labels)
    if header:
        columns = _without(columns, _confounds(columns) + _facts_of_regions(rows, columns, labels))
    if is_conn := conn.is_export(titles):
        columns = conn.exported_regions(columns)
    if not columns:
        raise InputError("it holds no table of numbers")

    values, names = numbers_in(rows, list(columns)), list(columns.values()) if header else None
    if is_indented and not header:  # as 3dROIstats -quiet is
        values = afni.without_nonzero_means(values)
    row_names, title = None, ""
    if labels:
        position = next((each for each in labels if are_names(_column(rows, each))), labels[0])
        row_names, title = [cell.lstrip("# ") for cell in _column(rows, position)], titles[position]
    if (starts := _run_starts(rows, runs)) or is_conn:
        starts = sorted({*starts, *jumps(row_names or [])})
        return Series(with_gaps(values, np.array(starts, dtype=int)), names, layout=TIME_BY_REGION)
    return Series(values, names, row_names, _layout(names, row_names, title))


def _without_margins(rows: Rows, titles: list[str]) -> Columns:
    """A separator at the start or the end of each line leaves an empty column."""
    filled = [position for position, title in enumerate(titles) if title or any(c[position] for c in rows.values())]
    return {position: titles[position] for position in range(filled[0], filled[-1] + 1)}


def _without(columns: Columns, positions: Sequence[int]) -> Columns:
    return {position: title for position, title in columns.items() if position not in positions}


def _label_columns(rows: Rows, columns: Columns) -> list[int]:
    """The leading columns of names or numbers, and a column of times wherever it stands."""
    positions = list(columns)
    measured = positions[_MAX_LABEL_COLUMNS:] or positions[1:]
    others = [_column(rows, position) for position in measured[:: max(1, len(measured) // COMPARED)]]
    labels = []
    for position in positions[: min(_MAX_LABEL_COLUMNS, len(positions) - 1)]:
        cells = _column(rows, position)
        if not are_names(cells) and not are_numeric_labels(cells, others):
            break
        labels.append(position)
    titled = [position for position in positions[len(labels) :] if _is_title_of_frames(columns[position])]
    return labels + [position for position in titled if are_numeric_labels(_column(rows, position), [])]


def _is_title_of_frames(title: str) -> bool:
    return bool(FRAME_WORD.fullmatch(title) or _COUNTER.fullmatch(title))


def _confounds(columns: Columns) -> list[int]:
    found = [position for position, title in columns.items() if _CONFOUND.fullmatch(title)]
    if not found:
        return []
    found += [position for position, title in columns.items() if _TISSUE.fullmatch(title)]
    if len(found) == len(columns):
        raise InputError("it holds confounds, not regions. Name the file of region series")
    return found


def _facts_of_regions(rows: Rows, columns: Columns, labels: Sequence[int]) -> list[int]:
    """Where rows are named regions and frames are numbered, columns such as x, y, z or voxels are no frames."""
    worded = [position for position, title in columns.items() if not re.search(r"\d", title)]
    frames = list(_without(columns, worded).values())
    has_regions = any(are_names(cells := _column(rows, each)) and meaning(cells) == "regions" for each in labels)
    return worded if has_regions and len(frames) >= MIN_TIME_POINTS and meaning(frames) != "regions" else []


def _run_starts(rows: Rows, runs: Sequence[int]) -> list[int]:
    """A row of empty cells is a gap already."""
    run_of = [[cells[position] for position in runs] for cells in rows.values()]
    return [row for row in range(1, len(run_of)) if run_of[row] != run_of[row - 1] and any(run_of[row])]


def _layout(names: list[str] | None, row_names: list[str] | None, title: str) -> Layout | None:
    across, down = meaning(names), meaning(row_names, title)
    if across == down:
        return None
    return TIME_BY_REGION if across == "regions" or down == "frames" else REGION_BY_TIME


def _width(rows: Rows) -> int:
    return len(next(iter(rows.values())))


def _column(rows: Rows, position: int) -> list[str]:
    return [cells[position] for cells in rows.values()]
