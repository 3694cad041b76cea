"""Scans from which the global signal was regressed.

Some weighted sum of their regions is then all but zero, which no links can make. Generators that try get negative links
everywhere and lose the real ones. Such scans are what the generators give on condition that this sum is zero.
"""

import numpy as np
from scipy import optimize

# Of the sum. Independent regions give 1, and real ones with their global signal more. A regression that took in other
# tissue leaves some, but among few regions negative links leave as little.
_MAX_VARIANCE, _MAX_VARIANCE_OF_FEW, _FEW = 0.8, 0.2, 16
_MIN_REGIONS = 3.5  # that weigh in the sum. Fewer may cancel through a negative link


def regressed_sum(covariance: np.ndarray, known: np.ndarray) -> np.ndarray | None:
    """(regions,) weights of length one, of the sum that was removed from the `known` regions; None if none was."""
    own, size = covariance[np.ix_(known, known)], known.sum()
    if size < _MIN_REGIONS or own.sum() >= np.trace(own):  # regression leaves a negative mean correlation
        return None
    root = np.linalg.cholesky(own + 1e-9 * np.eye(size)).T
    # The weights of least variance that have a given total. Regions differ in size, but none counts against the mean.
    weights = np.zeros(len(known))
    weights[known] = optimize.nnls(np.vstack([root, np.ones(size)]), np.r_[np.zeros(size), 1])[0]
    weights /= np.linalg.norm(weights)
    is_global = weights.sum() ** 2 >= max(_MIN_REGIONS, size / 3)
    limit = _MAX_VARIANCE_OF_FEW if size < _FEW else _MAX_VARIANCE
    return weights if is_global and weights @ covariance @ weights < limit else None


def without_sum(spectra: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """(bands, regions, regions) cross-`spectra`, after the sum with these `weights` is regressed out."""
    if weights is None:
        return spectra
    shared = spectra @ weights
    variances = np.maximum((shared @ weights).real, 1e-9)
    return spectra - shared[:, :, None] * shared.conj()[:, None] / variances[:, None, None]


def precisions_without_sum(spectra: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The inverse of the cross-`spectra`, made blind to whatever regressing that sum out has changed."""
    if weights is None:
        return np.linalg.inv(spectra)
    return np.linalg.inv(spectra) - np.outer(weights, weights) / (spectra @ weights @ weights).real[:, None, None]
