"""What every connectivity estimator takes, returns and promises."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from neurocause.cohort import series as rules
from neurocause.errors import InputError


@dataclass(frozen=True)
class Network:
    """One scan's network, as (regions, regions) matrices with row = source and an empty diagonal.

    `weights` is dense and signed. `edges` marks the selected links; a link with no known direction is
    marked once. `confidence` says how sure the arrow is, given that the two regions are linked.
    """

    weights: np.ndarray
    edges: np.ndarray
    confidence: np.ndarray

    @classmethod
    def undirected(cls, weights: np.ndarray, links: np.ndarray) -> "Network":
        """From symmetric (regions, regions) `weights`, and a mask of the selected `links`."""
        return cls(weights, np.triu(links, 1), np.full(weights.shape, 0.5))

    @classmethod
    def by_weight(cls, weights: np.ndarray, edges: np.ndarray) -> "Network":
        """From (regions, regions) `weights` and `edges`, for methods with no measure of certainty.

        An arrow's confidence is its share of its pair's weight.
        """
        size = np.abs(weights) + 1e-12
        return cls(weights, edges, size / (size + size.T))

    def among(self, present: np.ndarray) -> "Network":
        """This network in the full set of regions, of which it has the masked `present`. The others have no links."""

        def widen(matrix: np.ndarray, fill: float) -> np.ndarray:
            full = np.full((len(present), len(present)), fill, dtype=matrix.dtype)
            full[np.ix_(present, present)] = matrix
            np.fill_diagonal(full, fill)
            return full

        return Network(widen(self.weights, 0), widen(self.edges, False), widen(self.confidence, 0.5))


class Connectivity(TransformerMixin, BaseEstimator):
    """Takes a list of (time, regions) arrays of any lengths.

    A row of NaN or zeros is a censored frame or a boundary between runs. A flat or NaN region is missing.
    """

    directed: ClassVar[bool] = False
    reads_series: ClassVar[bool] = False  # whether it needs the series themselves in place of what `extract` gives

    def fit(self, X: Sequence[np.ndarray], y: Any = None) -> Self:
        """Learns nothing from the series `X`, unless the method compares scans. `y` is ignored."""
        return self

    def transform(self, X: Sequence[np.ndarray]) -> np.ndarray:
        """From the (time, regions) arrays of `X` to (scans, regions, regions) weights; NaN for a missing region."""
        return np.stack([known_weights(network, series) for network, series in zip(self.estimate(X), X, strict=True)])

    def estimate(self, X: Sequence[np.ndarray]) -> list[Network]:
        """From `X`, a list of (time, regions) arrays, to a `Network` for each."""
        prepared = standardise_all(X)
        networks = self._estimate_all([series for series, _ in prepared])
        return [network.among(present) for network, (_, present) in zip(networks, prepared, strict=True)]

    # A method that compares scans with their cohort overrides these three, so that it can be fitted inside a fold.

    def extract(self, X: Sequence[np.ndarray]) -> list[Network]:
        """As much of `estimate` as depends on each scan of `X` alone."""
        return self.estimate(X)

    def fit_extracted(self, extracted: Any, participants: np.ndarray, sites: np.ndarray | None) -> Self:
        """`fit`, from the `extracted` weights or series, with each scan's `participants` and `sites`."""
        return self

    def finish(self, extracted: np.ndarray) -> np.ndarray:
        """From one scan's `extracted` weights or series to its final (regions, regions) weights."""
        return extracted

    @property
    def cohort_links(self) -> np.ndarray | None:
        """If it has fitted one graph for everyone: a symmetric (regions, regions) mask of the linked pairs."""
        return None

    @property
    def cohort_arrows(self) -> np.ndarray | None:
        """And a mask of that graph's one-way arrows, with row = source."""
        return None

    def _estimate_all(self, scans: list[np.ndarray]) -> list[Network]:
        return [self._estimate(series) for series in scans]

    def _estimate(self, series: np.ndarray) -> Network:
        """`series` is standardised, has no missing region, and keeps its censored rows."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return True


def known_weights(network: Network, series: np.ndarray) -> np.ndarray:
    """With NaN for a region that the series lacks, which a classifier would otherwise take for one with no links."""
    missing = rules.missing_regions(rules.with_censored_frames(np.asarray(series, dtype=np.float64)))
    return np.where(missing | missing[:, None], np.nan, network.weights)


def standardise_all(X: Sequence[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each scan, its present regions with zero mean and unit variance, and which those are."""
    scans = [np.asarray(series, dtype=np.float64) for series in X]
    if not scans or any(series.ndim != 2 for series in scans):
        raise InputError("Expected a list of time-by-region arrays; for one scan, pass [series].")
    if len(counts := sorted({series.shape[1] for series in scans})) > 1:
        raise InputError(f"The scans have unequal numbers of regions: {counts}. Use one atlas for all.")
    return [standardise(series, f"Scan {position}") for position, series in enumerate(scans)]


def frames(series: np.ndarray) -> np.ndarray:
    """The time points that are not censored."""
    return series[~rules.censored_frames(series)]


def correlation(series: np.ndarray) -> np.ndarray:
    """Pearson's correlation of standardised series."""
    kept = frames(series)
    return kept.T @ kept / len(kept)


def standardise(series: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The same for one scan, which has this `name` in messages."""
    series = rules.with_censored_frames(np.asarray(series, dtype=np.float64))
    if len(series) > rules.MAX_TIME_POINTS or series.shape[1] > rules.MAX_REGIONS:
        raise InputError(
            f"{name} is too large: {series.shape[0]} time points by {series.shape[1]} regions. "
            f"The limits are {rules.MAX_TIME_POINTS} and {rules.MAX_REGIONS}."
        )
    if (count := len(frames(series))) < rules.MIN_TIME_POINTS:
        raise InputError(f"{name} is too short: {count} time points; at least {rules.MIN_TIME_POINTS} are needed.")
    present = ~rules.missing_regions(series)
    if present.sum() < 2:
        raise InputError(f"{name} has fewer than two regions that are neither flat nor NaN.")
    if pair := rules.identical_regions(series):
        raise InputError(f"{name}: regions {pair[0]} and {pair[1]} are collinear. Remove one of them.")
    series = np.where(np.isfinite(series), series, np.nan)[:, present]
    return (series - np.nanmean(series, axis=0)) / np.nanstd(series, axis=0), present
