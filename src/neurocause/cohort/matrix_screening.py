"""Matching a cohort's ready-made matrices to one another: their regions, their direction and their scale."""

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import MatrixSchema, Scan, Schema
from neurocause.cohort.columns import MATRICES
from neurocause.cohort.formats.matrices import sign_of_matrix, triangles
from neurocause.cohort.formats.matrix import read_matrix
from neurocause.cohort.formats.stored_matrix import OTHER, series_error
from neurocause.cohort.formats.stored_series import Series
from neurocause.cohort.matrix_keys import COLUMNS, ROWS, SOURCE_AXIS, MatrixKeys
from neurocause.cohort.matrix_scale import Scales, Signs
from neurocause.cohort.matrix_values import DIRECTED, EMPTY, SYMMETRIC, TRIANGLE, Reading, symmetry, without_gaps
from neurocause.cohort.questions import Question
from neurocause.cohort.region_matching import CohortRegions, FileRegions, gap_remarks, order_problems, too_few_regions
from neurocause.cohort.region_naming import RegionList
from neurocause.cohort.region_order import MIN_REGIONS, pattern
from neurocause.cohort.screening import Screening
from neurocause.cohort.series import MIN_TIME_POINTS
from neurocause.errors import InputError
from neurocause.files import array_hash
from neurocause.settings import Settings


@dataclass(frozen=True)
class MatrixScan(Scan):
    """`digest` is of the network that the `reading` gives. `peak` shows its units, unless it holds correlations."""

    reading: Reading = field(kw_only=True)
    peak: float | None = None

    def matrix(self) -> np.ndarray:
        """(regions, regions) with row = source, in the cohort's order and on its scale. NaN is missing."""
        return self._as_screened(lambda path: self.reading.network(read_matrix(path).values), array_hash)

    def correlations(self) -> np.ndarray:
        return without_gaps(self.matrix())


@dataclass(frozen=True)
class _File:
    """All that is kept of a file until the cohort has shown how to read it."""

    path: Path
    regions: FileRegions
    symmetry: str
    signs: Signs

    @classmethod
    def read(cls, atlas: RegionList | None, may_be_directed: bool, path: Path) -> "_File":
        matrix = read_matrix(path)
        names, size, kind = tuple(map(sys.intern, matrix.names)), len(matrix.values), symmetry(matrix.values)
        could_be_series = kind == DIRECTED and size >= MIN_TIME_POINTS and not sign_of_matrix(Series(matrix.values))
        if could_be_series and not may_be_directed:
            raise InputError(
                f"{series_error('square, but not symmetric and with no even diagonal')}. If it is a directed matrix, "
                f'add "{MATRICES}": {{"{SOURCE_AXIS}": "{ROWS}"}} or "{COLUMNS}" to the JSON file'
            )
        return cls(path, FileRegions.of(names, size, atlas), kind, Signs.of(matrix))


def screen_matrices(
    table: Path, cells: pd.Series, keys: MatrixKeys, like: Schema | None, settings: Settings
) -> tuple[Screening, MatrixSchema | None, list[Question]]:
    """Open the files in `cells`. Also returns how they are read, and what must be asked before they are used."""
    found, trained = Screening(table, MATRICES), like.matrices if like else None
    atlas = RegionList.of(settings.atlas) if settings.atlas is not None else None
    read = partial(_File.read, atlas, bool(keys.source_axis or (trained and trained.directed)))
    files = {row: file for row, _, file in found.read_all(cells, read)}
    found.exclusions = {row: f"{MATRICES}: the matrix is empty" for row in files if files[row].symmetry == EMPTY}
    files = {row: file for row, file in files.items() if row not in found.exclusions}
    if not files:
        return found, None, []

    regions = CohortRegions.of(found, [file.regions for file in files.values()], like, atlas)
    source_axis = _source_axis(files, keys.source_axis, trained)
    for row, file in files.items():
        problem = regions.other_count(file.regions) or regions.other_names(file.regions)
        if problem := problem or _other_symmetry(file, bool(source_axis), regions.whose):
            found.complain(row, file.path, problem)
    if found.problems:
        return found, None, []

    signs = {row: file.signs for row, file in files.items()}
    try:
        scales = Scales.of(signs, keys.scale, bool(source_axis), trained)
    except InputError as error:
        raise InputError(f"{table}, column {MATRICES}: {error}.") from None
    shared: dict[Reading, Reading] = {}  # most scans can share one
    readings = {}
    for row, file in files.items():
        reading = Reading(file.regions.order(regions.expected), scales.stored[row], source_axis)
        readings[row] = shared.setdefault(reading, reading)
    patterns = _open_networks(found, files, readings, regions.names, settings.max_missing_regions)
    if not trained and MATRICES not in settings.allow_shift:
        found.problems += order_problems(found, patterns)
    found.remarks += _layout_remarks(files, source_axis)
    if not scales.question:
        found.remarks.append(scales.remark())
    schema = MatrixSchema(regions.names, regions.named, scales.common, source_axis, scales.looks(signs))
    return found, schema, [scales.question] if scales.question else []


def _source_axis(files: Mapping[int, _File], stated: str, trained: MatrixSchema | None) -> str:
    """Empty if the matrices are not directed. One triangle is half of a symmetric matrix, unless an axis is stated."""
    if trained:
        return (stated or trained.source_axis) if trained.directed else ""
    counts = Counter(file.symmetry for file in files.values())
    if stated:
        return stated if counts[DIRECTED] + counts[TRIANGLE] > counts[SYMMETRIC] else ""
    return ROWS if counts[DIRECTED] > counts[SYMMETRIC] + counts[TRIANGLE] else ""


def _other_symmetry(file: _File, is_directed: bool, whose: str) -> str:
    if is_directed and file.symmetry == SYMMETRIC:
        return f"it is symmetric, but {whose} directed matrices. Use one measure for everyone"
    if not is_directed and file.symmetry == DIRECTED:
        return f"it is not symmetric, but {whose} undirected matrices. Use one measure for everyone"
    return ""


def _open_networks(
    found: Screening,
    files: Mapping[int, _File],
    readings: Mapping[int, Reading],
    regions: list[str],
    max_missing: float,
) -> dict[int, np.ndarray]:
    """Adds the scans and exclusions to `found`, and returns the patterns by which the order of regions is checked."""
    gaps, patterns = Counter[str](), {}
    for row, path, matrix in found.read_all(pd.Series({row: file.path for row, file in files.items()}), read_matrix):
        reading = readings[row]
        network = reading.network(matrix.values)
        missing = np.isnan(np.diag(network))
        if reason := _unusable(network, missing, max_missing):
            found.exclusions[row] = f"{MATRICES}: {reason}"
            continue
        peak = files[row].signs.peak if reading.scale == OTHER else None
        found.scans[row] = MatrixScan(path, array_hash(network), reading=reading, peak=peak)
        if np.sum(~missing) >= MIN_REGIONS:
            patterns[row] = pattern(without_gaps(network))
        gaps.update(regions[position] for position in np.flatnonzero(missing))
    found.remarks += gap_remarks(gaps)
    return patterns


def _unusable(network: np.ndarray, missing: np.ndarray, max_missing: float) -> str:
    if reason := too_few_regions(missing, max_missing):
        return reason
    links = np.concatenate(triangles(network[np.ix_(~missing, ~missing)]))
    if np.isinf(links).any():
        return "it has an infinite value off its diagonal"
    if (share := np.isnan(links).mean()) > max_missing:
        return f"{share:.0%} of its connections have no value (the limit is {max_missing:.0%}); write 0 for no link"
    return ""


def _layout_remarks(files: Mapping[int, _File], source_axis: str) -> list[str]:
    if source_axis:
        other = COLUMNS if source_axis == ROWS else ROWS
        return [
            f"The matrices are directed, and their {source_axis} are read as the sources. "
            f'"{SOURCE_AXIS}": "{other}" in the JSON file turns that.'
        ]
    halves = sum(file.symmetry == TRIANGLE for file in files.values())
    return [f"{halves} matrices fill one triangle, and are read as symmetric."] if halves else []
