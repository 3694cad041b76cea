"""How alike scans are, by fingerprints: the same scan twice, a scan unlike the others, and unrecorded sites.

A fingerprint is a fixed sample of a scan's numbers. It depends on no label and no other scan.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn

from neurocause.cohort.cohort import Scan
from neurocause.cohort.columns import MATRICES
from neurocause.cohort.matrix_screening import MatrixScan
from neurocause.cohort.region_order import fixed_sample, pattern
from neurocause.cohort.series import MIN_TIME_POINTS, missing_regions
from neurocause.connectivity.base import correlation, frames, standardise_all
from neurocause.encoding import Arrays
from neurocause.execution.cache import Cache
from neurocause.features.dataset import SERIES, Dataset, Files
from neurocause.features.edges import edge_features
from neurocause.features.extraction import Extraction
from neurocause.features.volumes import VolumeTransformer
from neurocause.settings import Settings
from neurocause.statistics.scaling import Scaling

_MIN_LENGTH = 25  # in fewer dimensions, strangers can lie close by chance
_NEIGHBOURS = 6
_NEAR = 0.25
_DEVIATIONS = 3.0
_AXES, _MAX_SITES, _MIN_SITE = 6, 4, 10


def fingerprints_of(X: Dataset, volumes: Mapping[str, VolumeTransformer], settings: Settings) -> dict[str, np.ndarray]:
    """(rows, length) under each scan column's name, and `opening` for series too; NaN for a row with no such scan."""
    found: dict[str, dict[int, np.ndarray]] = {}
    for name, transformer in volumes.items():
        if (rows := np.flatnonzero(X[name].present)).size:
            scans = transformer.extract(X[name], settings)[rows].flat()
            found[name] = dict(zip(rows, map(fixed_sample, scans), strict=True))
    if X[SERIES].present.any():
        entries = _entries(X[SERIES], _of_scans, settings)
        found[SERIES] = {row: entry["correlations"] for row, entry in entries.items()}
        found["opening"] = {row: entry["opening"] for row, entry in entries.items()}
    if X[MATRICES].present.any():
        found[MATRICES] = {row: entry["edges"] for row, entry in _entries(X[MATRICES], _of_matrices, settings).items()}
    fingerprints = {}
    for name, by_row in found.items():
        fingerprints[name] = np.full((len(X), len(next(iter(by_row.values())))), np.nan, dtype=np.float32)
        fingerprints[name][list(by_row)] = list(by_row.values())
    return fingerprints


def _entries(data: Files, compute: Callable[[Sequence[Any]], list[Arrays]], settings: Settings) -> dict[int, Arrays]:
    extraction = Extraction.of(data.files, compute, Cache(settings, "training", [compute]), compute.__name__)
    extraction.fill("Fingerprints, in batches", settings, 64)
    return {row: extraction[row] for row in extraction.scans}


def _of_matrices(scans: Sequence[MatrixScan]) -> list[Arrays]:
    return [{"edges": fixed_sample(edge_features(scan.matrix()[None], scan.reading.directed))} for scan in scans]


def _of_scans(scans: Sequence[Scan]) -> list[dict[str, np.ndarray]]:
    return [series_fingerprints(scan.series()) for scan in scans]


def series_fingerprints(series: np.ndarray) -> dict[str, np.ndarray]:
    """The correlations, which survive trimming, and the opening time points, which differ even with few regions."""
    present, standard = ~missing_regions(series), np.full(series.shape, np.nan)
    standard[:, present] = standardise_all([series])[0][0]
    opening = frames(standard)[:MIN_TIME_POINTS]
    return {
        "correlations": pattern(correlation(standard)),
        "opening": fixed_sample((opening - opening.mean(axis=0)) / (opening.std(axis=0) + 1e-9)),
    }


def near_copies(fingerprints: np.ndarray) -> np.ndarray:
    """(pairs, 2) rows that lie far closer to each other than either does to its other neighbours.

    That finds a scan that was saved again: rounded, rescaled, reoriented or a little shortened. NaN rows are absent.
    """
    rows = np.flatnonzero(~np.isnan(fingerprints).all(axis=1))
    if len(rows) <= _NEIGHBOURS or fingerprints.shape[1] < _MIN_LENGTH:
        return np.zeros((0, 2), dtype=int)
    features = Scaling.fit(fingerprints[rows], np.ones(len(rows)), pooled=True)(fingerprints[rows])
    distances, neighbours = (
        sklearn.neighbors.NearestNeighbors(n_neighbors=_NEIGHBOURS, algorithm="brute").fit(features).kneighbors()
    )
    # At a small site the further neighbours are at other sites, so the cohort's usual distance is a bound too.
    reach = np.minimum(distances[:, -1], np.median(distances[:, 1]))
    one, rank = np.nonzero(distances < _NEAR * np.minimum(reach[:, None], reach[neighbours]))
    return rows[np.column_stack([one, neighbours[one, rank]])]


def inferred_sites(fingerprints: np.ndarray, seed: int) -> np.ndarray:
    """A cluster per row, from the Gaussian mixture on the leading components with the best BIC. −1 has no scan."""
    rows, sites = ~np.isnan(fingerprints).all(axis=1), np.full(len(fingerprints), -1)
    features = Scaling.fit(fingerprints[rows], np.ones(rows.sum()), pooled=True)(fingerprints[rows])
    leading = sklearn.decomposition.PCA(min(_AXES, *features.shape), random_state=seed).fit_transform(features)
    counts = range(1, max(min(_MAX_SITES, len(leading) // _MIN_SITE), 1) + 1)
    mixtures = [
        sklearn.mixture.GaussianMixture(count, covariance_type="tied", n_init=5, random_state=seed) for count in counts
    ]
    best = min((mixture.fit(leading.astype(float)) for mixture in mixtures), key=lambda fitted: fitted.bic(leading))
    sites[rows] = best.predict(leading)
    return sites


@dataclass(frozen=True)
class Typical:
    """The training scans' mean, and the distance from it past which a scan is unlike them."""

    scaling: Scaling
    limit: float

    @classmethod
    def fit(cls, fingerprints: np.ndarray, weights: np.ndarray) -> "Typical":
        scaling, count = Scaling.fit(fingerprints, weights, pooled=True), max(weights.sum(), 2)
        # A training scan lies closer to the mean than a new one would, as it is part of that mean.
        logs = _log_distances(scaling, fingerprints) + np.log((count + 1) / (count - 1))
        centre = np.average(logs, weights=weights)
        return cls(scaling, float(centre + _DEVIATIONS * np.average((logs - centre) ** 2, weights=weights) ** 0.5))

    def is_unusual(self, fingerprints: np.ndarray) -> np.ndarray:
        return _log_distances(self.scaling, fingerprints) > self.limit


def _log_distances(scaling: Scaling, fingerprints: np.ndarray) -> np.ndarray:
    recorded = np.maximum((~np.isnan(fingerprints)).sum(axis=1), 1)
    return np.log((scaling(fingerprints) ** 2).sum(axis=1) / recorded + 1e-12)
