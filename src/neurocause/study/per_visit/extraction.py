"""What depends on one scan alone: computed once, in parallel, through the cache."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort, Scan
from neurocause.cohort.columns import VOLUME_COLUMNS
from neurocause.cohort.sampling import Sampling
from neurocause.cohort.volume_screening import VolumeScan
from neurocause.connectivity.base import Connectivity, Network, known_weights
from neurocause.connectivity.tangent import Tangent
from neurocause.devices import without_gpu_number
from neurocause.errors import InputError
from neurocause.evaluation.likeness import series_fingerprints, volume_fingerprint
from neurocause.files import array_hash
from neurocause.imaging.grid import PAPER_SHAPE, Grid
from neurocause.settings import Settings
from neurocause.stacks import Stack
from neurocause.study.execution.cache import Arrays, Cache, read_entry, write_entry
from neurocause.study.execution.parallel import one_per_gpu, run_tasks, using_threads

_SCANS_PER_GPU_TASK = 256


def grid_for(cohort: Cohort, settings: Settings) -> Grid | None:
    if (view := cohort.schema.field_of_view) is None:
        return None
    return Grid(view, PAPER_SHAPE) if settings.preset == "paper" else Grid.for_laptop(view)


def holds_maps(cohort: Cohort, column: str) -> bool:
    return column in cohort.schema.columns and cohort.schema.columns[column].described.map is not None


def volumes(cohort: Cohort, column: str, grid: Grid, settings: Settings) -> Stack:
    """(rows, *grid.shape), read from the cache as they are needed."""
    is_map = holds_maps(cohort, column)
    resample = partial(_resample, grid.resample_map if is_map else grid.resample)
    entries = _Entries.of(cohort, column, resample, Cache(settings, "imaging"), [asdict(grid), is_map])
    entries.fill("Volumes", settings)
    return Stack(partial(entries.array, "volume"), _positions(cohort, column), grid.shape)


def networks(cohort: Cohort, estimator: Connectivity, settings: Settings) -> Iterator[tuple[int, Network]]:
    """By row position. Weights are NaN for a missing region; for `tangent` they are the covariances."""
    entries = _network_entries(cohort, estimator, settings, Sampling())
    return ((row, Network(**entries[row])) for row in entries.scans)


def matrices(cohort: Cohort, estimator: Connectivity, regions: int, settings: Settings, sampling: Sampling) -> Stack:
    """The networks' (rows, regions, regions) weights, read from the cache as they are needed."""
    entries = _network_entries(cohort, estimator, settings, sampling)
    return Stack(partial(entries.array, "weights"), _positions(cohort, "timeseries"), (regions, regions), np.nan)


def fingerprints(cohort: Cohort, grid: Grid | None, settings: Settings) -> dict[str, np.ndarray]:
    """(rows, length) under each scan column's name, and a second kind for series; NaN for a row with no such scan."""
    found: dict[str, dict[int, np.ndarray]] = {}
    for column in VOLUME_COLUMNS:
        if grid and cohort.has(column).any():
            stack = volumes(cohort, column, grid, settings)
            found[column] = dict(
                zip(stack.rows[stack.present], map(volume_fingerprint, stack[stack.present]), strict=True)
            )
    if cohort.has("timeseries").any():
        entries = _Entries.of(cohort, "timeseries", _fingerprint, Cache(settings, "training"), "fingerprint")
        entries.fill("Fingerprints, in batches", settings, 64)
        both = {row: entries[row] for row in entries.scans}
        found["timeseries"], found["opening"] = (
            {r: e[k] for r, e in both.items()} for k in ("correlations", "opening")
        )
    stacks = {}
    for name, rows in found.items():
        stacks[name] = np.full((len(cohort.rows), len(next(iter(rows.values())))), np.nan, dtype=np.float32)
        stacks[name][list(rows)] = list(rows.values())
    return stacks


@dataclass(frozen=True)
class _Entries:
    """The cache entries of one column's scans, by row position. One that is lost or damaged is made again."""

    compute: Callable[[Sequence[Scan]], list[Arrays]]
    scans: dict[int, Scan]
    paths: dict[int, Path]
    threads: int

    @classmethod
    def of(cls, cohort: Cohort, column: str, compute: Any, cache: Cache, key: Any) -> "_Entries":
        scans = {int(row): cohort.rows[column].iloc[row] for row in np.flatnonzero(cohort.has(column))}
        return cls(compute, scans, {row: cache.path(key, scan.digest) for row, scan in scans.items()}, cache.threads)

    def __getitem__(self, row: int) -> Arrays:
        if entry := read_entry(self.paths[row]):
            return entry
        with using_threads(self.threads):
            return self._only([row])._computed()[0]

    def array(self, name: str, row: int) -> np.ndarray:
        return self[row][name]

    def fill(self, label: str, settings: Settings, scans_per_task: int = 1) -> None:
        waiting = [row for row, path in self.paths.items() if not path.is_file()]
        starts = range(0, len(waiting), scans_per_task)
        tasks = ((self._only(waiting[start : start + scans_per_task]),) for start in starts)
        run_tasks(_Entries._store, tasks, len(starts), label, settings)

    def _only(self, rows: list[int]) -> "_Entries":
        return replace(self, scans={r: self.scans[r] for r in rows}, paths={r: self.paths[r] for r in rows})

    def _store(self) -> None:
        self._computed()

    def _computed(self) -> list[Arrays]:
        try:
            entries = self.compute(list(self.scans.values()))
        except InputError as error:
            if len(self.scans) > 1:  # again one by one, to name the scan at fault
                return [self._only([row])._computed()[0] for row in self.scans]
            place = f"{next(iter(self.scans.values())).path}: "
            raise InputError(place + str(error).removeprefix(place)) from None
        for path, entry in zip(self.paths.values(), entries, strict=True):
            write_entry(path, entry)
        return entries


@dataclass(frozen=True)
class _CutScan:
    """Stands in for a scan of which some `points` are taken, of which some are censored."""

    scan: Scan
    points: np.ndarray
    is_usable: np.ndarray

    @classmethod
    def of(cls, scan: Scan, sampling: Sampling, tr: float) -> "Scan | _CutScan":
        points, is_usable = sampling.kept(scan.usable, tr)
        return scan if np.array_equal(is_usable, scan.usable) else cls(scan, points, is_usable)

    @property
    def path(self) -> Path:
        return self.scan.path

    @property
    def digest(self) -> str:
        return self.scan.digest + array_hash(self.points, self.is_usable)

    def series(self) -> np.ndarray:
        return np.where(self.is_usable[:, None], self.scan.series()[self.points], np.nan)


def _positions(cohort: Cohort, column: str) -> np.ndarray:
    return np.where(cohort.has(column), np.arange(len(cohort.rows)), -1)


def _network_entries(cohort: Cohort, estimator: Connectivity, settings: Settings, sampling: Sampling) -> _Entries:
    if sampling and cohort.has("timeseries").any():
        scans = zip(cohort.rows["timeseries"], cohort.repetition_times, cohort.has("timeseries"), strict=True)
        cut = [_CutScan.of(scan, sampling, tr) if has else np.nan for scan, tr, has in scans]
        cohort = replace(cohort, rows=cohort.rows.assign(timeseries=pd.Series(cut, cohort.rows.index, object)))
    key = type(estimator).__name__, without_gpu_number(estimator.get_params())
    entries = _Entries.of(cohort, "timeseries", partial(_connect, estimator), Cache(settings, "connectivity"), key)
    if getattr(estimator, "device", "cpu") == "cpu":
        entries.fill(f"Networks, {key[0]}", settings)
    else:
        entries.fill(f"Networks, {key[0]}", one_per_gpu(settings), _SCANS_PER_GPU_TASK)
    return entries


def _resample(resample: Callable[[np.ndarray, np.ndarray], np.ndarray], scans: Sequence[VolumeScan]) -> list[Arrays]:
    return [{"volume": resample(*scan.volume())} for scan in scans]


def _fingerprint(scans: Sequence[Scan]) -> list[Arrays]:
    return [series_fingerprints(scan.series()) for scan in scans]


def _connect(estimator: Connectivity, scans: Sequence[Scan]) -> list[Arrays]:
    series = [scan.series() for scan in scans]
    if isinstance(estimator, Tangent):
        found = [Network.undirected(matrix, np.zeros(matrix.shape, bool)) for matrix in estimator.covariances(series)]
    else:
        found = estimator.estimate(series)
    return [
        {
            "weights": known_weights(network, own).astype(np.float32),
            "edges": network.edges,
            "confidence": network.confidence.astype(np.float32),
        }
        for network, own in zip(found, series, strict=True)
    ]
