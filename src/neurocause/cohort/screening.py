"""Opening every scan once, before any long computation."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from neurocause.cohort import series as formats
from neurocause.cohort.cohort import Scan, Schema
from neurocause.cohort.volumes import READERS, FieldOfView
from neurocause.errors import InputError, some
from neurocause.settings import Settings

T = TypeVar("T")
_AAL = 116
_ATLAS_SIZES = {90, _AAL, 166, 246, 264, 268, 333, 360}


@dataclass
class Screening:
    """What was found in one column of files; `scans` and `exclusions` are keyed by row number."""

    table: Path
    column: str
    scans: dict[int, Scan] = field(default_factory=dict)
    exclusions: dict[int, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def complain(self, row: int, path: Path, text: str) -> None:
        self.problems.append(f"{self.table}, row {row}, column {self.column}: {path}: {text}.")

    def read_all(self, cells: pd.Series, read: Callable[[Path], T]) -> Iterator[tuple[int, Path, T]]:
        for row, cell in zip(cells.index, cells, strict=True):
            path = (self.table.parent / cell.replace("\\", "/")).absolute()
            try:
                if not path.is_file():
                    raise InputError("no such file. Paths are relative to the table; correct or empty the cell")
                content = read(path)
            except InputError as error:
                self.complain(row, path, str(error).removeprefix(f"{path}: ").rstrip("."))
            except Exception as error:  # each format's library has its own ways to fail on a damaged file
                cause = " ".join(str(error).split())[:120]
                self.complain(row, path, f"cannot be read ({cause}). Replace the file, or empty the cell")
            else:
                yield row, path, content


def screen_volumes(table: Path, cells: pd.Series, like: Schema | None) -> tuple[Screening, FieldOfView | None]:
    found = Screening(table, str(cells.name))
    views = {}
    for row, path, (voxels, affine) in found.read_all(cells, READERS[found.column]):
        if np.ptp(voxels) == 0 or not (voxels > 0).any():
            found.exclusions[row] = f"{found.column}: the volume is blank"
        else:
            views[row] = FieldOfView.of(voxels.shape, affine)
            found.scans[row] = Scan(path, _digest(voxels, affine))
    expected = like.field_of_view if like and like.field_of_view else _commonest(list(views.values()))
    for row, view in views.items():
        if expected and not view.matches(expected):
            whose = "the training volumes" if like else "most volumes"
            found.complain(
                row, found.scans[row].path, f"it covers {view}, but {whose} cover {expected}. Align it to them"
            )
    return found, expected


def screen_series(
    table: Path, cells: pd.Series, like: Schema | None, settings: Settings
) -> tuple[Screening, list[str], bool]:
    """Also returns the cohort's region names, and whether they came from a header."""
    found = Screening(table, "timeseries")
    stored = {row: (s.values.shape, s.names) for row, _, s in found.read_all(cells, formats.read_series)}
    if not stored:
        return found, [], False
    known = like if like and like.regions else None
    transposed = _transposed(table, stored, len(known.regions) if known else None, settings.series_layout)
    if transposed:
        found.remarks.append(
            f"{len(transposed)} series files were read as region by time; series_layout overrides that."
        )
    widths = {row: shape[0 if row in transposed else 1] for row, (shape, _) in stored.items()}
    count = len(known.regions) if known else _commonest(list(widths.values())) or 0
    header = _commonest([tuple(names) for _, names in stored.values() if names and len(names) == count])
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

    gaps = Counter[str]()
    for row, path, series in found.read_all(cells[list(stored)], formats.read_series):
        values = series.values.T if row in transposed else series.values
        if problem := _mismatch(values, series.names, count, expected_names, "the model has" if known else "most have"):
            found.complain(row, path, problem)
            continue
        order = [series.names.index(name) for name in expected_names] if series.names else list(range(count))
        values = values[:, order]
        if reason := _unusable(values, regions, settings.max_missing_regions):
            found.exclusions[row] = f"timeseries: {reason}"
            continue
        found.scans[row] = Scan(path, _digest(values), row in transposed, tuple(order))
        gaps.update(np.array(regions)[formats.missing_regions(values)].tolist())
    if gaps:
        listing = some(f"{region} in {number}" for region, number in gaps.most_common())
        found.remarks.append(f"Flat or empty regions count as missing for that scan: {listing}.")
    return found, regions, named


def _transposed(
    table: Path, stored: dict[int, tuple[tuple[int, ...], list[str] | None]], regions: int | None, layout: str
) -> set[int]:
    """The rows whose files hold region by time. A header always means time by region."""
    bare = {row: shape for row, (shape, names) in stored.items() if not names}
    if layout != "auto" or not bare:
        return set(bare) if layout == "region-by-time" else set()
    regions = regions or _commonest([len(names) for _, names in stored.values() if names])
    if regions is None:
        heights, widths = ([shape[axis] for shape in bare.values()] for axis in (0, 1))
        if len(set(heights)) == 1:
            too_short = heights[0] < formats.MIN_TIME_POINTS <= max(widths)
            # Scans of one study differ in length by more than an atlas loses regions.
            lengths_vary = max(Counter(widths).values()) <= len(widths) / 2 and max(widths) > 1.1 * min(widths)
            fits_atlas = heights[0] in _ATLAS_SIZES and not set(widths) & _ATLAS_SIZES and max(widths) > heights[0]
            if too_short or (lengths_vary and len(widths) > 2) or (fits_atlas and heights[0] == _AAL):
                return set(bare)
            if fits_atlas:
                raise InputError(
                    f"{table}, column timeseries: the files have {heights[0]} rows, as an atlas has regions, and no "
                    'header. In a config file, set series_layout to "time-by-region" or "region-by-time".'
                )
        regions = _commonest(widths)
    return {row for row, shape in bare.items() if shape[0] == regions != shape[1]}


def _mismatch(values: np.ndarray, names: list[str] | None, count: int, expected: list[str], whose: str) -> str:
    if values.shape[1] != count:
        return (
            f"it has {values.shape[1]} regions where {whose} {count}. Use one atlas for everyone, "
            "or set series_layout if rows are regions"
        )
    if not 2 <= count <= formats.MAX_REGIONS:
        return f"it has {count} regions, outside the limits of 2 to {formats.MAX_REGIONS}"
    if len(values) > formats.MAX_TIME_POINTS:
        return f"it has {len(values)} time points, above the limit of {formats.MAX_TIME_POINTS}. Shorten it"
    if names and (strangers := [name for name in names if name not in expected]):
        return f"its regions {some(strangers, 3)} are not among those that {whose}. Use one atlas for everyone"
    return ""


def _unusable(values: np.ndarray, regions: list[str], max_missing: float) -> str:
    frames = int((~formats.censored_frames(values)).sum())
    missing = int(formats.missing_regions(values).sum())
    if frames < formats.MIN_TIME_POINTS:
        return f"{frames} usable time points; at least {formats.MIN_TIME_POINTS} are needed"
    if missing > max_missing * len(regions) or len(regions) - missing < 2:
        return f"{missing} of {len(regions)} regions are flat or empty (the limit is {max_missing:.0%})"
    if pair := formats.identical_regions(values):
        return f"regions {regions[pair[0]]} and {regions[pair[1]]} are collinear: one is a copy of the other"
    return ""


def _commonest(items: list[T]) -> T | None:
    return Counter(items).most_common(1)[0][0] if items else None


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode() + array.tobytes())
    return digest.hexdigest()
