"""Tangent-space connectivity: log(R^-½ · C · R^-½), with R the geometric mean of the fitted covariances."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import sklearn
from sklearn.utils.validation import check_is_fitted

from neurocause.connectivity.base import Connectivity, Network, frames, standardise_all
from neurocause.connectivity.significance import strongest_links
from neurocause.errors import InputError
from neurocause.participants import evenly, participant_weights

_Scans = Sequence[tuple[np.ndarray, float]]  # each one's covariance and share
_MAX_EXACT, _SAMPLE = 200, 48  # scans
_MAX_STEPS = 50
_TOLERANCE = 2e-4  # before the last step


@dataclass(eq=False, repr=False)
class Tangent(Connectivity):
    """Each scan's departure from the scans that were fitted. Once fitted, it transforms a single scan too."""

    learned: ClassVar[tuple[str, ...]] = ("whitening_",)

    def fit(self, X: Sequence[np.ndarray], y: Any = None) -> Self:
        """Find the reference: the mean covariance of `X`, a list of (time, regions) arrays. `y` is ignored."""
        return self.fit_covariances(self.covariances(X))

    def estimate(self, X: Sequence[np.ndarray]) -> list[Network]:
        networks = []
        for weights, (series, present) in zip(self.project(self.covariances(X)), standardise_all(X), strict=True):
            own = weights[np.ix_(present, present)]
            networks.append(Network.undirected(own, strongest_links(own, series)).among(present))
        return networks

    def extract(self, X: Sequence[np.ndarray]) -> list[Network]:
        return [Network.undirected(matrix, np.zeros(matrix.shape, bool)) for matrix in self.covariances(X)]

    def fit_extracted(self, extracted: Any, participants: np.ndarray, sites: np.ndarray | None) -> Self:
        return self.fit_covariances(np.asarray(extracted), participant_weights(participants))

    def finish(self, extracted: np.ndarray) -> np.ndarray:
        return self.project(extracted[None])[0] * (1 - np.eye(len(extracted)))

    @staticmethod
    def covariances(X: Sequence[np.ndarray]) -> np.ndarray:
        """From the series `X` to their (scans, regions, regions) covariances, with NaN for missing regions."""
        matrices = []
        for series, present in standardise_all(X):
            matrix = np.full((len(present), len(present)), np.nan)
            matrix[np.ix_(present, present)] = sklearn.covariance.ledoit_wolf(frames(series))[0]
            matrices.append(matrix)
        return np.stack(matrices)

    def fit_covariances(self, covariances: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """`fit`, from (scans, regions, regions) `covariances` and, if they are unequal, the scans' `weights`."""
        if len(covariances) < 2:
            raise InputError("tangent compares scans with their mean, so it needs two or more. Use partial.")
        # Scan by scan, so that a large cohort needs no copies of its covariances.
        shares = np.ones(len(covariances)) if weights is None else weights
        scans = list(zip(covariances, shares / shares.sum(), strict=True))
        arithmetic = np.asarray(sum(share * _completed(own) for own, share in scans))
        whitening = _apply(lambda e: e**-0.5, arithmetic)
        if len(scans) <= _MAX_EXACT:
            whitening, _ = _towards_the_mean(scans, whitening)
        else:
            # Some scans come close to the mean of all. One step from there leaves far less than its sampling error.
            sample = evenly(len(scans), _SAMPLE)
            some = list(zip(covariances[sample], shares[sample] / shares[sample].sum(), strict=True))
            whitening, step = _towards_the_mean(some, whitening)
            whitening = _apply(np.exp, -step * _pull(scans, whitening)[0] / 2) @ whitening
        self.whitening_ = _apply(np.sqrt, whitening.T @ whitening)
        return self

    def project(self, covariances: np.ndarray) -> np.ndarray:
        """From (scans, regions, regions) `covariances` to their departures from the reference, in the same shape."""
        check_is_fitted(self)
        tangents = np.array(covariances, dtype=np.float64)
        for own in tangents:
            tangent = _apply(np.log, self.whitening_ @ _completed(own) @ self.whitening_)
            np.copyto(own, tangent, where=~np.isnan(own))
        return tangents

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "whitening_")


def _towards_the_mean(scans: _Scans, whitening: np.ndarray) -> tuple[np.ndarray, float]:
    """From a `whitening` to that of the geometric mean, with the length of the last step."""
    last, step = np.zeros_like(whitening), 1.0
    for _ in range(_MAX_STEPS):
        pull, safe = _pull(scans, whitening)
        # Barzilai and Borwein's length, from how the last step changed the pull, needs half as many as the safe one.
        is_converging = (pull**2).sum() < (last**2).sum()
        step = np.clip(step * (last**2).sum() / (last * (last - pull)).sum(), safe / 2, 1) if is_converging else safe
        whitening, last = _apply(np.exp, -step * pull / 2) @ whitening, pull
        if np.sqrt(np.mean(pull**2)) < _TOLERANCE:
            break
    return whitening, step


def _pull(scans: _Scans, whitening: np.ndarray) -> tuple[np.ndarray, float]:
    """The whitened scans' mean logarithm; and a step along it that never overshoots (Bini and Iannazzo 2013)."""
    pull, curvature = np.zeros_like(whitening), 0.0
    for own, share in scans:
        values, vectors = np.linalg.eigh(whitening @ _completed(own) @ whitening.T)
        half_spread = np.log(values[-1] / values[0]) / 2 + 1e-9
        pull += share * (vectors * np.log(values)) @ vectors.T
        curvature += share * half_spread / np.tanh(half_spread)
    return pull, 2 / (1 + curvature)


def _completed(covariances: np.ndarray) -> np.ndarray:
    """A missing region stands in as one that is independent of the rest."""
    return np.where(np.isnan(covariances), np.eye(covariances.shape[-1]), covariances)


def _apply(function: Callable[[np.ndarray], np.ndarray], matrices: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * function(values)[..., None, :]) @ vectors.mT
