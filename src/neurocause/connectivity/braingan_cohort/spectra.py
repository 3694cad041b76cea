"""Scans as cross-spectra in a few frequency bands.

A region's haemodynamic delay turns its phase, and measurement noise weighs most at high frequencies. In bands, both
can be told from a link. Each band holds an equal share of its own scan's power, so no filter or TR need be known.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from neurocause.connectivity.base import standardise
from neurocause.connectivity.braingan_cohort.global_signal import regressed_sum, without_sum
from neurocause.errors import InputError

BANDS = 3
_MIN_FREQUENCIES = 3  # in a band
_SPIKE = 4.0  # times the usual frame's size
_REGIONS_FOR_SPIKES = 10  # among fewer, a burst of activity can be as large


@dataclass(frozen=True)
class BandedScan:
    """One scan's Fourier `coefficients`: for each band, (frequencies, regions), and zero where not `present`.

    They are scaled as `counts` independent draws of variance one. `centres` are the bands' cycles per time point.
    """

    coefficients: list[np.ndarray]
    counts: np.ndarray
    centres: np.ndarray
    present: np.ndarray
    length: int

    @classmethod
    def of(cls, series: np.ndarray, name: str, regions: int) -> "BandedScan":
        if np.ndim(series) != 2 or np.shape(series)[1] != regions:
            raise InputError(f"{name} has shape {np.shape(series)}, but should be time points by {regions} regions.")
        standardised, present = standardise(series, name)
        is_kept = ~np.isnan(standardised).any(axis=1)
        is_kept[is_kept] = ~_spikes(standardised[is_kept])
        kept = standardised[is_kept] - standardised[is_kept].mean(axis=0)
        kept /= np.maximum(kept.std(axis=0), 1e-6)
        # Frames that meet across a gap show no delay, so phases turn as they would at a lower frequency.
        unbroken = np.sum(is_kept[1:] & is_kept[:-1]) / (len(kept) - 1)
        whole = np.zeros((len(kept) // 2, len(present)), complex)
        whole[:, present] = fft.rfft(kept, axis=0)[1:]
        power, frequencies = np.mean(np.abs(whole[:, present]) ** 2, axis=1) + 1e-12, fft.rfftfreq(len(kept))[1:]
        coefficients, counts, centres = [], np.zeros(BANDS), np.zeros(BANDS)
        for band, own in enumerate(_equal_shares(power)):
            counts[band] = power[own].sum() ** 2 / np.sum(power[own] ** 2)
            centres[band] = np.average(frequencies[own], weights=power[own])
            coefficients.append(whole[own] * np.sqrt(counts[band] / power[own].sum()))
        return cls(coefficients, counts, centres * max(unbroken, 1e-3), present, len(kept))

    def filtered(self, filters: np.ndarray) -> np.ndarray:
        """(time, outputs): the series through (bands, outputs, regions) `filters`."""
        outputs = np.vstack([own @ matrix.T for own, matrix in zip(self.coefficients, filters, strict=True)])
        return fft.irfft(np.pad(outputs, ((1, 0), (0, 0))), self.length, axis=0)


@dataclass(frozen=True)
class Spectra:
    """A cohort's mean (bands, regions, regions) `matrices`, each worth `counts` independent draws.

    `people` is how many participants have each region, and `centres` are the bands' cycles per time point.
    `regressed` are the (regions,) weights of the global signal, if that was taken out.
    """

    matrices: np.ndarray
    counts: np.ndarray
    centres: np.ndarray
    people: np.ndarray
    regressed: np.ndarray | None = None

    @classmethod
    def of(cls, scans: Iterable[tuple[BandedScan, float]], regions: int) -> "Spectra":
        """From each scan with its weight. A pair's mean is over the scans that have both regions."""
        sums, seen = np.zeros((BANDS, regions, regions), complex), np.zeros((BANDS, regions, regions))
        counts, centres, people = np.zeros(BANDS), np.zeros(BANDS), np.zeros(regions)
        for scan, weight in scans:
            for band, own in enumerate(scan.coefficients):
                sums[band] += weight * own.T @ own.conj()
            seen += weight * scan.counts[:, None, None] * np.outer(scan.present, scan.present)
            counts += weight * scan.counts
            centres += weight * scan.counts * scan.centres
            people += weight * scan.present
        matrices = np.where(seen > 0, sums / np.maximum(seen, 1e-12), np.eye(regions))
        # Means over different scans need not make a covariance.
        values, vectors = np.linalg.eigh(matrices)
        matrices = (vectors * np.maximum(values, 0)[:, None]) @ vectors.conj().mT
        return cls(matrices, counts, centres / counts, people)

    def as_regressed(self) -> "Spectra":
        """With the global signal marked as lost, if the scans show that it was regressed out."""
        return self.without(regressed_sum(self.covariance, self.people >= self.people.max() / 2))

    def without(self, regressed: np.ndarray | None) -> "Spectra":
        return replace(self, matrices=without_sum(self.matrices, regressed), regressed=regressed)

    @property
    def covariance(self) -> np.ndarray:
        """(regions, regions), over all bands."""
        return np.average(self.matrices.real, axis=0, weights=self.counts)

    def deviance(self, expected: np.ndarray) -> float:
        """Whittle's negative log likelihood of the `expected` (bands, regions, regions) cross-spectra."""
        spread = np.einsum("bij,bji->b", np.linalg.inv(expected), self.matrices).real
        if self.regressed is not None:
            spread = spread - np.log((expected @ self.regressed @ self.regressed).real)
        return float(self.counts @ (np.linalg.slogdet(expected)[1] + spread))

    def lags(self, first: np.ndarray, second: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
        """By how many time points each `second` region trails its `first`: the slope of their phase over frequency.

        The (bands, regions, regions) `nuisance` hits both at once, and would hide their delay.
        """
        cross = (self.matrices - nuisance)[:, first, second]
        phases = np.angle(cross * np.sign(cross.real.sum(axis=0)))
        turn, weights = 2 * np.pi * self.centres[:, None], self.counts[:, None] * np.abs(cross) ** 2 + 1e-30
        return np.sum(weights * turn * phases, axis=0) / np.sum(weights * turn**2, axis=0)


def _spikes(series: np.ndarray) -> np.ndarray:
    """(time,). A few such frames hold most of a scan's power, and a few such scans would rewrite the cohort's graph."""
    if series.shape[1] < _REGIONS_FOR_SPIKES:
        return np.zeros(len(series), bool)
    sizes = np.linalg.norm(series - np.median(series, axis=0), axis=1)
    return sizes > _SPIKE * np.median(sizes) if np.median(sizes) else np.zeros(len(series), bool)


def _equal_shares(power: np.ndarray) -> list[slice]:
    starts = [0]
    for band in range(1, BANDS):
        start = int(np.searchsorted(power.cumsum(), power.sum() * band / BANDS))
        starts.append(min(max(start, starts[-1] + _MIN_FREQUENCIES), len(power) - (BANDS - band) * _MIN_FREQUENCIES))
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(power)], strict=True)]
