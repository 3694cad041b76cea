"""What depends on one scan alone: computed once, in parallel, through the cache."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.encoding import Arrays
from neurocause.errors import InputError
from neurocause.execution.cache import Cache, read_entry, write_entry
from neurocause.execution.parallel import run_tasks, using_threads
from neurocause.lazy_array import LazyArray
from neurocause.settings import Settings


@dataclass(frozen=True)
class Extraction:
    """The cache entries of one column's scans, by row position. One that is lost or damaged is made again.

    `compute` makes each scan's arrays, for some scans at a time. A scan has a `path` and a `digest`.
    """

    compute: Callable[[Sequence[Any]], list[Arrays]]
    scans: Mapping[int, Any]
    paths: Mapping[int, Path]
    rows: int
    threads: int

    @classmethod
    def of(cls, files: pd.Series, compute: Any, cache: Cache, key: Any) -> "Extraction":
        """`key` holds the settings of `compute`."""
        scans = {int(row): files.iloc[row] for row in np.flatnonzero(files.notna())}
        paths = {row: cache.path(key, scan.digest) for row, scan in scans.items()}
        return cls(compute, scans, paths, len(files), cache.threads)

    def __getitem__(self, row: int) -> Arrays:
        if entry := read_entry(self.paths[row]):
            return entry
        with using_threads(self.threads):
            return self._only([row])._computed()[0]

    def fill(self, label: str, settings: Settings, scans_per_task: int = 1) -> None:
        """Compute the entries that the cache lacks."""
        waiting = [row for row, path in self.paths.items() if not path.is_file()]
        starts = range(0, len(waiting), scans_per_task)
        tasks = ((self._only(waiting[start : start + scans_per_task]),) for start in starts)
        run_tasks(Extraction._store, tasks, len(starts), label, settings)

    def lazy(self, name: str, shape: tuple[int, ...], blank: float = 0) -> LazyArray:
        """(rows, *shape): one array of each entry, read as it is needed."""
        positions = np.full(self.rows, -1)
        positions[list(self.scans)] = list(self.scans)
        return LazyArray(partial(self._array, name), positions, shape, blank)

    def origins(self, *more: object) -> np.ndarray:
        """(rows,) hashes. An entry's name stands for its scan, its settings and its code."""
        names = [f"{self.paths[row].name}{more}" if row in self.paths else "" for row in range(self.rows)]
        return pd.util.hash_array(np.array(names, dtype=object))

    def _array(self, name: str, row: int) -> np.ndarray:
        return self[row][name]

    def _only(self, rows: list[int]) -> "Extraction":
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
