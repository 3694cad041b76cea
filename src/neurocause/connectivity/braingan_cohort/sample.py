"""A cohort's scans, read one at a time and summed in parts, so that memory does not grow with their number."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neurocause.connectivity.arrows import site_numbers
from neurocause.connectivity.braingan_cohort.spectra import BandedScan, Spectra
from neurocause.errors import InputError
from neurocause.participants import participant_weights

_PARTS_PER_SITE = 64


@dataclass(frozen=True)
class Sample:
    """`series` yields (time, `regions`) arrays, as often as it is asked. `weights` and `parts` are (scans,).

    A part holds whole participants of one site; `sites` are (parts,).
    """

    series: Any
    regions: int
    weights: np.ndarray
    parts: np.ndarray
    sites: np.ndarray

    @classmethod
    def of(cls, series: Any, participants: ArrayLike | None, sites: ArrayLike | None) -> Self:
        owners = np.arange(len(series)) if participants is None else np.asarray(participants)
        for name, values in (("participants", participants), ("sites", sites)):
            if values is not None and np.shape(values) != (len(series),):
                raise InputError(f"{name} needs one value for each of the {len(series)} scans.")
        owners = pd.factorize(owners, use_na_sentinel=False)[0]
        home = pd.Series(site_numbers(sites, len(owners))).groupby(owners).first()
        places = home * _PARTS_PER_SITE + home.groupby(home).cumcount() % _PARTS_PER_SITE
        used, parts = np.unique(places.to_numpy()[owners], return_inverse=True)
        regions = np.shape(next(iter(series)))[-1]
        return cls(series, regions, participant_weights(owners), parts, used // _PARTS_PER_SITE)

    @property
    def people(self) -> np.ndarray:
        """(parts,)."""
        return np.bincount(self.parts, self.weights, len(self.sites))

    def scans(self, parts: np.ndarray | None = None) -> Iterator[tuple[BandedScan, float, int]]:
        """Each scan with its weight and its part; only those of the masked `parts`, if given."""
        for position, (series, weight, part) in enumerate(zip(self.series, self.weights, self.parts, strict=True)):
            if parts is None or parts[part]:
                yield BandedScan.of(series, f"Scan {position}", self.regions), weight, part

    def spectra(self, parts: np.ndarray | None = None) -> Spectra:
        return Spectra.of(((scan, weight) for scan, weight, _ in self.scans(parts)), self.regions)

    def sums(self, measure: Callable[[BandedScan], np.ndarray]) -> "PartSums":
        """Of a `measure` of each scan, in which NaN is unknown."""
        sums: dict[int, np.ndarray] = {}
        people: dict[int, np.ndarray] = {}
        for scan, weight, part in self.scans():
            values = measure(scan)
            sums[part] = sums.get(part, 0) + weight * np.nan_to_num(values)
            people[part] = people.get(part, 0) + weight * ~np.isnan(values)
        return PartSums(*(np.array([each[part] for part in range(len(self.sites))]) for each in (sums, people)))


@dataclass(frozen=True)
class PartSums:
    """(parts, ...) `sums` of some values over so many `people`. Indexing skips the first axis."""

    sums: np.ndarray
    people: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return self.sums.sum(axis=0) / self._everyone

    @property
    def influences(self) -> np.ndarray:
        """(parts, ...): how far each part pulls the mean. They add up to zero."""
        return (self.sums - self.people * self.mean) / self._everyone

    @property
    def variance(self) -> np.ndarray:
        """Of the mean."""
        parts = (self.people > 0).sum(axis=0)
        return np.sum(self.influences**2, axis=0) * parts / np.maximum(parts - 1, 1)

    def __getitem__(self, index: Any) -> "PartSums":
        return PartSums(self.sums[:, index], self.people[:, index])

    @property
    def _everyone(self) -> np.ndarray:
        return np.maximum(self.people.sum(axis=0), 1e-12)
