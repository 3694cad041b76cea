"""Matching a cohort's series to one another: their layout, their regions and their order."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Scan, Schema
from neurocause.cohort.formats.atlas import AAL_REGIONS
from neurocause.cohort.formats.series import read_series
from neurocause.cohort.region_order import MIN_REGIONS, correlations, pattern, reordered_scans
from neurocause.cohort.screening import Screening, commonest
from neurocause.cohort.series import (
    MAX_REGIONS,
    MAX_TIME_POINTS,
    MIN_TIME_POINTS,
    censored_frames,
    identical_regions,
    missing_regions,
    with_censored_frames,
)
from neurocause.errors import InputError, some
from neurocause.files import array_hash
from neurocause.settings import Settings

_ATLAS_SIZES = {90, AAL_REGIONS, 166, 246, 264, 268, 333, 360}


@dataclass(frozen=True)
class _Summary:
    """All that screening keeps of a series, so that memory does not grow with the cohort's files."""

    shape: tuple[int, ...]
    names: tuple[str, ...]
    digest: str
    censored: tuple[int, ...]
    missing: np.ndarray
    copies: tuple[int, int] | None
    pattern: np.ndarray | None

    @classmethod
    def of(cls, values: np.ndarray, names: Sequence[str] | None = None) -> "_Summary":
        missing = missing_regions(values)
        has_pattern = MIN_REGIONS <= (~missing).sum() <= MAX_REGIONS
        return cls(
            values.shape,
            tuple(map(sys.intern, names or ())),
            array_hash(values),
            tuple(np.flatnonzero(censored_frames(values)).tolist()),
            missing,
            identical_regions(values) if values.shape[1] <= MAX_REGIONS else None,
            pattern(correlations(values)) if has_pattern else None,
        )


def screen_series(
    table: Path, cells: pd.Series, like: Schema | None, settings: Settings
) -> tuple[Screening, list[str], bool]:
    """Also returns the cohort's region names, and whether they came from a header."""
    found = Screening(table, "timeseries")
    summaries = {row: summary for row, _, summary in found.read_all(cells, _summarise_series)}
    stored = {row: (summary.shape, summary.names) for row, summary in summaries.items()}
    if not stored:
        return found, [], False
    known = like if like and like.regions else None
    transposed = _transposed(table, stored, len(known.regions) if known else None, settings.series_layout)
    if transposed:
        found.remarks.append(
            f"{len(transposed)} series files were read as region by time; series_layout overrides that."
        )
    widths = {row: shape[0 if row in transposed else 1] for row, (shape, _) in stored.items()}
    count = len(known.regions) if known else commonest(list(widths.values())) or 0
    header = commonest([tuple(names) for _, names in stored.values() if names and len(names) == count])
    if known:
        regions, named = known.regions, known.regions_named
    else:
        regions, named = list(header or (f"region_{n}" for n in range(1, count + 1))), header is not None
    if not named and len({tuple(names) for _, names in stored.values() if names}) > 1:
        raise InputError(
            f"{table}, column timeseries: the files' headers differ, and the training series had none to match them "
            "to. Put the regions of every file in the training order."
        )
    expected_names = regions if named else list(header or [])

    gaps, as_stored, patterns = Counter[str](), tuple(range(count)), {}
    for row, summary in summaries.items():
        path, shape = found.locate(cells[row]), summary.shape[:: -1 if row in transposed else 1]
        if problem := _mismatch(shape, summary.names, count, expected_names, "the model has" if known else "most have"):
            found.complain(row, path, problem)
            continue
        scan = Scan(path, summary.digest, row in transposed, as_stored)
        if summary.names and list(summary.names) != expected_names:
            scan = replace(scan, region_order=tuple(map(summary.names.index, expected_names)))
        if scan.transposed or scan.region_order != as_stored:
            summary = _Summary.of(scan.arranged(read_series(path).values))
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


def _summarise_series(path: Path) -> _Summary:
    series = read_series(path)
    return _Summary.of(with_censored_frames(series.values), series.names)


def _transposed(
    table: Path, stored: dict[int, tuple[tuple[int, ...], tuple[str, ...]]], regions: int | None, layout: str
) -> set[int]:
    """The rows whose files hold region by time. A header always means time by region."""
    bare = {row: shape for row, (shape, names) in stored.items() if not names}
    if layout != "auto" or not bare:
        return set(bare) if layout == "region-by-time" else set()
    regions = regions or commonest([len(names) for _, names in stored.values() if names])
    if regions is None:
        heights, widths = ([shape[axis] for shape in bare.values()] for axis in (0, 1))
        if len(set(heights)) == 1:
            too_short = heights[0] < MIN_TIME_POINTS <= max(widths)
            # Scans of one study differ in length by more than an atlas loses regions.
            lengths_vary = max(Counter(widths).values()) <= len(widths) / 2 and max(widths) > 1.1 * min(widths)
            fits_atlas = heights[0] in _ATLAS_SIZES and not set(widths) & _ATLAS_SIZES and max(widths) > heights[0]
            if too_short or (lengths_vary and len(widths) > 2) or (fits_atlas and heights[0] == AAL_REGIONS):
                return set(bare)
            if fits_atlas:
                raise InputError(
                    f"{table}, column timeseries: the files have {heights[0]} rows, as an atlas has regions, and no "
                    'header. In a config file, set series_layout to "time-by-region" or "region-by-time".'
                )
        regions = commonest(widths)
    return {row for row, shape in bare.items() if shape[0] == regions != shape[1]}


def _mismatch(shape: tuple[int, ...], names: tuple[str, ...], count: int, expected: list[str], whose: str) -> str:
    if shape[1] != count:
        return (
            f"it has {shape[1]} regions where {whose} {count}. Use one atlas for everyone, "
            "or set series_layout if rows are regions"
        )
    if not 2 <= count <= MAX_REGIONS:
        return f"it has {count} regions, outside the limits of 2 to {MAX_REGIONS}"
    if shape[0] > MAX_TIME_POINTS:
        return f"it has {shape[0]} time points, above the limit of {MAX_TIME_POINTS}. Shorten it"
    if strangers := sorted(set(names) - set(expected), key=names.index):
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
