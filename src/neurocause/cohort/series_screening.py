"""Matching a cohort's series to one another: their layout, their regions and their order."""

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Scan, Schema
from neurocause.cohort.formats.series import read_series
from neurocause.cohort.region_matching import CohortRegions, FileRegions, gap_remarks, order_problems, too_few_regions
from neurocause.cohort.region_naming import RegionList
from neurocause.cohort.region_order import MIN_REGIONS, correlations, pattern
from neurocause.cohort.screening import Screening
from neurocause.cohort.series import (
    MAX_REGIONS,
    MAX_TIME_POINTS,
    MIN_TIME_POINTS,
    censored_frames,
    copies_among,
    missing_regions,
    with_censored_frames,
)
from neurocause.cohort.series_layout import Stored, layout_remarks, transposed_files
from neurocause.errors import InputError
from neurocause.files import array_hash
from neurocause.settings import Settings


@dataclass(frozen=True)
class _Summary:
    """All that screening keeps of a series' numbers, so that memory does not grow with the cohort's files."""

    shape: tuple[int, ...]
    digest: str
    censored: tuple[int, ...]
    missing: np.ndarray
    copies: tuple[int, int] | None
    pattern: np.ndarray | None

    @classmethod
    def of(cls, values: np.ndarray) -> "_Summary":
        missing = missing_regions(values)
        present = np.flatnonzero(~missing)
        matrix = correlations(values, missing) if len(present) >= 2 and len(missing) <= MAX_REGIONS else None
        return cls(
            values.shape,
            array_hash(values),
            tuple(np.flatnonzero(censored_frames(values)).tolist()),
            missing,
            None if matrix is None else copies_among(matrix[present][:, present], present),
            None if matrix is None or len(present) < MIN_REGIONS else pattern(matrix),
        )


@dataclass(frozen=True)
class _File:
    """`labels` are those of the rows and of the columns. `summary` is for the layout that it seems to have."""

    stored: Stored
    labels: tuple[tuple[str, ...], ...]
    summary: _Summary

    @classmethod
    def read(cls, path: Path) -> "_File":
        series = read_series(path)
        if not series.values.size:
            raise InputError("it is empty")
        stored = Stored.of(series)
        labels = tuple(tuple(map(sys.intern, each or ())) for each in (series.row_names, series.names))
        return cls(stored, labels, _Summary.of(with_censored_frames(series.by_time(stored.seems_transposed))))


def screen_series(
    table: Path, cells: pd.Series, like: Schema | None, settings: Settings
) -> tuple[Screening, list[str], bool]:
    """Also returns the cohort's region names, and whether they came from a header or an atlas."""
    found = Screening(table, "timeseries")
    atlas = RegionList.of(settings.atlas) if settings.atlas is not None else None
    files = {row: file for row, _, file in found.read_all(cells, _File.read)}
    known = like if like and like.regions else None
    transposed = _transposed(found, files, known, atlas, settings.series_layout)
    held = {}
    for row, file in files.items():
        axis = 0 if row in transposed else 1
        try:
            held[row] = FileRegions.of(file.labels[axis], file.stored.shape[axis], atlas)
        except InputError as error:
            found.complain(row, found.locate(cells[row]), str(error))
    if not held:
        return found, [], False
    matched = CohortRegions.of(found, list(held.values()), known, atlas)
    regions = matched.names

    gaps, patterns, orders = Counter[str](), {}, dict[tuple[int, ...], tuple[int, ...]]()
    for row, own in held.items():
        path, file, is_transposed = found.locate(cells[row]), files[row], row in transposed
        frames = file.stored.shape[1 if is_transposed else 0]
        if problem := _mismatch(own, frames, matched):
            found.complain(row, path, problem)
            continue
        order, summary = own.order(matched.expected), file.summary
        scan = Scan(path, "", is_transposed, orders.setdefault(order, order))  # most scans can share one
        if is_transposed != file.stored.seems_transposed or order != tuple(range(summary.shape[1])):
            summary = _Summary.of(scan.arranged(read_series(path)))
        if reason := _unusable(summary, regions, settings.max_missing_regions):
            found.exclusions[row] = f"timeseries: {reason}"
            continue
        found.scans[row] = replace(scan, digest=summary.digest, time_points=summary.shape[0], censored=summary.censored)
        if summary.pattern is not None:
            patterns[row] = summary.pattern
        gaps.update(regions[position] for position in np.flatnonzero(summary.missing))
    found.remarks += gap_remarks(gaps)
    if not known and "timeseries" not in settings.allow_shift:
        found.problems += order_problems(found, patterns)
    return found, regions, matched.named


def _transposed(
    found: Screening, files: Mapping[int, _File], known: Schema | None, atlas: RegionList | None, setting: str
) -> set[int]:
    stored = {row: file.stored for row, file in files.items()}
    widths = atlas.widths if atlas else [len(known.regions)] if known else []
    try:
        transposed = transposed_files(stored, widths, setting)
    except InputError as question:
        raise InputError(*found.problems, f"{found.table}, column timeseries: {question}") from None
    found.remarks += layout_remarks(stored, transposed, setting)
    return transposed


def _mismatch(own: FileRegions, frames: int, regions: CohortRegions) -> str:
    if problem := regions.other_count(own):
        return f"{problem}, or set series_layout if rows are regions"
    count = len(regions.names)
    if count == 1:
        return (
            "it has 1 region. Put each region's series in a column of one file; a list of connections, such as a "
            "matrix's triangle, is not a series"
        )
    if count > MAX_REGIONS:
        return (
            f"it has {count} regions, outside the limits of 2 to {MAX_REGIONS}. If most are empty, as from "
            "fslmeants --label, give --atlas the image of labels"
        )
    if frames > MAX_TIME_POINTS:
        return f"it has {frames} time points, above the limit of {MAX_TIME_POINTS}. Shorten it"
    return regions.other_names(own)


def _unusable(series: _Summary, regions: list[str], max_missing: float) -> str:
    frames = series.shape[0] - len(series.censored)
    if frames < MIN_TIME_POINTS:
        return f"{frames} usable time points; at least {MIN_TIME_POINTS} are needed"
    if reason := too_few_regions(series.missing, max_missing):
        return reason
    if pair := series.copies:
        return f"regions {regions[pair[0]]} and {regions[pair[1]]} are collinear: one is a copy of the other"
    return ""
