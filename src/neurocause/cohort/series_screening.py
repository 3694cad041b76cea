"""Matching a cohort's series to one another: their layout, their regions and their order."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Scan, Schema
from neurocause.cohort.formats.axis_labels import region_key
from neurocause.cohort.formats.series import read_series
from neurocause.cohort.region_naming import RegionList
from neurocause.cohort.region_order import MIN_REGIONS, correlations, pattern, reordered_scans
from neurocause.cohort.screening import Screening, commonest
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
from neurocause.errors import InputError, some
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


@dataclass(frozen=True)
class _Regions:
    """A file's regions, with their positions in it. Without names, they are taken as they stand."""

    names: tuple[str, ...]
    positions: tuple[int, ...]

    @classmethod
    def of(cls, labels: tuple[str, ...], width: int, atlas: RegionList | None) -> "_Regions":
        if len(set(map(region_key, labels))) < len(labels):
            raise InputError("two regions have the same name. Give each its own")
        if atlas is None:
            return cls(labels, tuple(range(width)))
        columns = atlas.columns(labels, width)
        return cls(tuple(columns), tuple(columns.values()))

    def order(self, expected: Sequence[str]) -> tuple[int, ...]:
        if not self.names or list(self.names) == expected:
            return self.positions
        by_key = dict(zip(map(region_key, self.names), self.positions, strict=True))
        return tuple(by_key[region_key(name)] for name in expected)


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
            held[row] = _Regions.of(file.labels[axis], file.stored.shape[axis], atlas)
        except InputError as error:
            found.complain(row, found.locate(cells[row]), str(error))
    if not held:
        return found, [], False
    regions, named, expected = _cohort_regions(table, list(held.values()), known, atlas)

    gaps, patterns, orders = Counter[str](), {}, dict[tuple[int, ...], tuple[int, ...]]()
    for row, own in held.items():
        path, file, is_transposed = found.locate(cells[row]), files[row], row in transposed
        frames = file.stored.shape[1 if is_transposed else 0]
        if problem := _mismatch(own, frames, len(regions), expected, "the model has" if known else "most have"):
            found.complain(row, path, problem)
            continue
        order, summary = own.order(expected), file.summary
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
    if gaps:
        listing = some(f"{region} in {number}" for region, number in gaps.most_common())
        found.remarks.append(f"Flat or empty regions count as missing for that scan: {listing}.")
    is_checked = not known and "timeseries" not in settings.allow_shift
    if is_checked and (rows := reordered_scans(patterns, lambda row: found.scans[row].series())):
        found.problems.append(
            f"{table}, rows {some(rows)}, column timeseries: by their correlations, these files have their regions in "
            "another order than the rest. Put them in one order, or give every file a header of region names. If "
            'the order is right, set allow_shift = ["timeseries"] in a config file.'
        )
    return found, regions, named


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


def _cohort_regions(
    table: Path, held: list[_Regions], known: Schema | None, atlas: RegionList | None
) -> tuple[list[str], bool, list[str]]:
    """The regions' names, whether they are more than numbers of ours, and the names to look for in the files."""
    count = len(known.regions) if known else commonest([len(own.positions) for own in held]) or 0
    header = list(commonest([own.names for own in held if len(own.names) == count]) or [])
    if header and atlas:
        header = sorted(header, key=atlas.names.index)
    if not known:
        return header or [f"region_{n}" for n in range(1, count + 1)], bool(header), header
    if known.regions_named:
        return known.regions, True, _as_in_atlas(known.regions, atlas) if atlas else known.regions
    if not atlas and len({own.names for own in held if own.names}) > 1:
        raise InputError(
            f"{table}, column timeseries: the files' headers differ, and the training series had none to match them "
            "to. Put the regions of every file in the training order."
        )
    return known.regions, False, header


def _as_in_atlas(regions: list[str], atlas: RegionList) -> list[str]:
    """A model may know its regions by their codes."""
    try:
        columns = atlas.columns(regions, len(regions))
    except InputError:
        return regions
    return sorted(columns, key=columns.__getitem__) if len(columns) == len(regions) else regions


def _mismatch(own: _Regions, frames: int, count: int, expected: list[str], whose: str) -> str:
    if len(own.positions) != count:
        return (
            f"it has {len(own.positions)} regions where {whose} {count}. Use one atlas for everyone, "
            "or set series_layout if rows are regions"
        )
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
    keys = set(map(region_key, expected))
    if strangers := [name for name in own.names if region_key(name) not in keys]:
        return f"its regions {some(strangers, 3)} are not among those that {whose}. Use one atlas for everyone"
    return ""


def _unusable(series: _Summary, regions: list[str], max_missing: float) -> str:
    frames, missing = series.shape[0] - len(series.censored), int(series.missing.sum())
    if frames < MIN_TIME_POINTS:
        return f"{frames} usable time points; at least {MIN_TIME_POINTS} are needed"
    if missing > max_missing * len(regions) or len(regions) - missing < 2:
        return f"{missing} of {len(regions)} regions are flat or empty (the limit is {max_missing:.0%})"
    if pair := series.copies:
        return f"regions {regions[pair[0]]} and {regions[pair[1]]} are collinear: one is a copy of the other"
    return ""
