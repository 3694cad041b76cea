"""Tissue fractions as MediAD takes them: the brain's core, less whatever a change of scanner would explain."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, ndimage

from neurocause.features.tissue_fractions import CHANGED, CHANGES, CORE, OWN, Tissues
from neurocause.lazy_array import LazyArray
from neurocause.models.fields import MIN_PARTICIPANTS
from neurocause.models.visits import Visits
from neurocause.participants import evenly

_CORE_SHARE = 0.9  # of the training scans, in whose core a place must lie
_SHADING_MM = 15.0
_MAX_ROWS = 200  # behind the directions; more would cost memory and add little
_LOADING = 2.0  # how little the anatomy's covariance is trusted, in units of its total variance over the rows


@dataclass(frozen=True)
class ScannerDirections:
    """What changes of scanner do to tissue fractions, and how to read their size from one scan.

    `brightening` (2, x, y, z) is the effect of a brighter image. Shading is that effect times a smooth field, so it is
    fitted place by place, over `sigmas` voxels. The other `effects` (changes, features) act on the whole brain.
    `readers` has their shape: R = (S Σ⁻¹ Sᵀ)⁻¹ S Σ⁻¹, for effects S and the training scans' covariance Σ. Plain
    least squares would take a shrunken brain for a blurred one, and subtract the disease.
    """

    brightening: np.ndarray
    sigmas: tuple[float, ...]
    effects: np.ndarray
    readers: np.ndarray

    @classmethod
    def fit(cls, own: np.ndarray, changed: np.ndarray, tissues: Tissues) -> "ScannerDirections":
        """From standardised (rows, 2, x, y, z) fractions: the scans' `own`, and those `changed` as `tissues` say."""
        effects = np.zeros((len(CHANGES), *own.shape[1:]), np.float32)
        for change in np.flatnonzero(np.bincount(tissues.changes) >= MIN_PARTICIPANTS):  # no one's own is stored
            rows = tissues.changes == change
            effects[change] = changed[rows].mean(axis=0) - own[rows].mean(axis=0)
        nothing = np.zeros((0, effects[0].size), np.float32)
        local = cls(effects[0], tuple(_SHADING_MM / size for size in tissues.sizes), nothing, nothing)
        whole, scans = (np.stack([local.removed(each).ravel() for each in maps]) for maps in (effects[1:], own))
        gram = (scans @ scans.T).astype(float)
        gram += (_LOADING * gram.diagonal().mean() + 1e-6) * np.eye(len(gram))
        whitened = whole - linalg.solve(gram, scans @ whole.T, assume_a="pos").T.astype(np.float32) @ scans
        readers = np.linalg.pinv((whitened @ whole.T).astype(float), 1e-4) @ whitened
        return replace(local, effects=whole, readers=readers.astype(np.float32))

    def _overlap(self, maps: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter((self.brightening * maps).sum(axis=0), self.sigmas, truncate=3)

    @cached_property
    def _own_overlap(self) -> np.ndarray:
        size = self._overlap(self.brightening)
        return size + 0.1 * size.mean() + 1e-12

    def removed(self, maps: np.ndarray) -> np.ndarray:
        """One scan's (2, x, y, z) `maps`, as the training scans' average scanner would have given them."""
        maps = maps - self.brightening * (self._overlap(maps) / self._own_overlap)
        return maps - (self.readers @ maps.ravel() @ self.effects).reshape(maps.shape)


@dataclass(frozen=True)
class TissueInputs:
    """Departures from the training `mean` (2, x, y, z), times a `scale` (x, y, z) that is zero outside the core."""

    mean: np.ndarray
    scale: np.ndarray
    scanners: ScannerDirections | None

    @classmethod
    def fit(cls, visits: Visits, weights: np.ndarray, ignore_scanners: bool) -> "TissueInputs":
        """`visits` must have their `tissues`."""
        assert visits.tissues is not None
        tissues, weights = visits.tissues[visits.has_volume], weights[visits.has_volume]
        first, second = np.zeros((2, *tissues.maps.row_shape))
        for row, weight in zip(tissues.maps, weights / weights.sum(), strict=True):
            first += weight * (values := row.astype(float))
            second += weight * values**2
        core = first[CORE] >= min(_CORE_SHARE, first[CORE].max())
        spread = np.sqrt(max((second - first**2)[OWN][:, core].mean(), 1e-6))
        plain = cls(first[OWN].astype(np.float32), (core / spread).astype(np.float32), None)
        if not ignore_scanners:
            return plain
        some = tissues[evenly(len(weights), _MAX_ROWS)]
        own, changed = (np.asarray(plain._read(some.maps, channels)) for channels in (OWN, CHANGED))
        return replace(plain, scanners=ScannerDirections.fit(own, changed, some))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mean.shape

    def __call__(self, visits: Visits, channels: slice = OWN) -> LazyArray:
        """(rows, 2, x, y, z) of fluid and grey matter, perhaps the `CHANGED` ones; zero for a row with no volume."""
        if visits.tissues is None:
            return LazyArray(np.zeros, np.full(len(visits), -1), self.shape)
        return self._read(visits.tissues.maps, channels).stored()

    def _read(self, maps: LazyArray, channels: slice) -> LazyArray:
        def standardised(row: np.ndarray) -> np.ndarray:
            departures = (row[channels] - self.mean) * self.scale
            return self.scanners.removed(departures) if self.scanners else departures

        return maps.mapped(standardised)
