"""What depends on one scan alone: computed once, in parallel, through the cache."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from neurocause.cohort.cohort import Cohort, Scan
from neurocause.cohort.series import missing_regions
from neurocause.cohort.volumes import READERS
from neurocause.connectivity.base import Connectivity, Network
from neurocause.connectivity.tangent import Tangent
from neurocause.errors import InputError
from neurocause.imaging.grid import PAPER_SHAPE, Grid
from neurocause.settings import Settings
from neurocause.study.cache import Arrays, Cache, read_entry, write_entry
from neurocause.study.parallel import run_tasks

_SCANS_PER_GPU_TASK = 256


def grid_for(cohort: Cohort, settings: Settings) -> Grid | None:
    if (view := cohort.schema.field_of_view) is None:
        return None
    return Grid(view, PAPER_SHAPE) if settings.preset == "paper" else Grid.for_laptop(view)


def volumes(cohort: Cohort, column: str, grid: Grid, settings: Settings) -> np.ndarray:
    """(rows, *grid.shape); all zero for a row with no volume."""
    stack = np.zeros((len(cohort.rows), *grid.shape), dtype=np.float16)
    entries = _cached(
        cohort, column, partial(_resample, column, grid), Cache(settings, "imaging"), asdict(grid), "Volumes", settings
    )
    for row, entry in entries.items():
        stack[row] = entry["volume"]
    return stack


def networks(cohort: Cohort, estimator: Connectivity, settings: Settings) -> dict[int, Network]:
    """By row position. Weights are NaN for a missing region; for `tangent` they are the covariances."""
    key = type(estimator).__name__, estimator.get_params()
    on_gpu = getattr(estimator, "device", "cpu") != "cpu"
    if on_gpu:
        settings = settings.model_copy(update={"jobs": 1})
    cache, size = Cache(settings, "connectivity"), _SCANS_PER_GPU_TASK if on_gpu else 1
    entries = _cached(
        cohort, "timeseries", partial(_connect, estimator), cache, key, f"Networks, {key[0]}", settings, size
    )
    return {row: Network(**entry) for row, entry in entries.items()}


def matrices(cohort: Cohort, estimator: Connectivity, regions: int, settings: Settings) -> np.ndarray:
    """(rows, regions, regions); all NaN for a row with no series."""
    stack = np.full((len(cohort.rows), regions, regions), np.nan, dtype=np.float32)
    for row, network in networks(cohort, estimator, settings).items():
        stack[row] = network.weights
    return stack


def _cached(
    cohort: Cohort,
    column: str,
    compute: Callable[[Sequence[Scan]], list[Arrays]],
    cache: Cache,
    key: Any,
    label: str,
    settings: Settings,
    scans_per_task: int = 1,
) -> dict[int, Arrays]:
    scans = {int(row): cohort.rows[column].iloc[row] for row in np.flatnonzero(cohort.has(column))}
    paths = {row: cache.path(key, scan.digest) for row, scan in scans.items()}
    entries = {row: entry for row, path in paths.items() if (entry := read_entry(path))}
    waiting = [row for row in scans if row not in entries]
    batches = [waiting[start : start + scans_per_task] for start in range(0, len(waiting), scans_per_task)]
    tasks = ((compute, [scans[row] for row in batch], [paths[row] for row in batch]) for batch in batches)
    for batch, computed in zip(batches, run_tasks(_compute, tasks, len(batches), label, settings), strict=True):
        entries.update(zip(batch, computed, strict=True))
    return dict(sorted(entries.items()))


def _compute(compute: Callable[[Sequence[Scan]], list[Arrays]], scans: list[Scan], paths: list[Path]) -> list[Arrays]:
    try:
        entries = compute(scans)
    except InputError as error:
        raise InputError(f"{scans[0].path}: {error}") from None
    for path, entry in zip(paths, entries, strict=True):
        write_entry(path, entry)
    return entries


def _resample(column: str, grid: Grid, scans: Sequence[Scan]) -> list[Arrays]:
    return [{"volume": grid.resample(*READERS[column](scan.path))} for scan in scans]


def _connect(estimator: Connectivity, scans: Sequence[Scan]) -> list[Arrays]:
    series = [scan.series() for scan in scans]
    if isinstance(estimator, Tangent):
        found = [Network.undirected(matrix, np.zeros(matrix.shape, bool)) for matrix in estimator.covariances(series)]
    else:
        found = estimator.estimate(series)
    return [
        {
            "weights": np.where(missing | missing[:, None], np.nan, network.weights).astype(np.float32),
            "edges": network.edges,
            "confidence": network.confidence.astype(np.float32),
        }
        for network, missing in zip(found, map(missing_regions, series), strict=True)
    ]
