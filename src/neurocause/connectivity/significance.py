"""Tests of association that allow for the autocorrelation of BOLD."""

import numpy as np
from scipy import fft, ndimage, stats

from neurocause.connectivity.base import correlation, frames


def effective_length(series: np.ndarray) -> np.ndarray:
    """For each pair of regions, the number of independent time points behind their correlation.

    Bartlett's formula in the frequency domain: n / mean(Pᵢ·Pⱼ), for smoothed spectra P of mean one.
    """
    count = len(series)
    power = fft.dct(series, axis=0, norm="ortho")[1:] ** 2
    power = ndimage.gaussian_filter1d(power, max(count / 50, 2), axis=0)
    power /= power.mean(axis=0)
    return count / np.maximum(power.T @ power / len(power), 1)


def partial_scores(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Association of each pair given all other regions, on the scale of a correlation, and its z-score.

    With K the inverse of the shrunk correlation matrix, the association is −Kᵢⱼ over the standard
    deviations of (XK)ᵢ and (XK)ⱼ: the partial correlation when shrinkage is slight.
    """
    series = frames(series)
    count, regions = series.shape
    precision = np.linalg.inv(correlation(series) + shrinkage_for(regions) * np.eye(regions))
    residuals = series @ precision
    spread = residuals.std(axis=0)
    association = -precision / np.outer(spread, spread)
    np.fill_diagonal(association, 0)
    return association, association * np.sqrt(effective_length(residuals) * length_left(count, regions))


def shrinkage_for(regions: int) -> float:
    """Ridge penalty for regressing a region on all others.

    It does not depend on the length of the scan, so that weights compare between people.
    """
    return 0.01 + min(3.0, (regions / 65) ** 2)


def length_left(count: int, regions: int) -> float:
    """The share of time points that a shrunk regression on all other regions leaves."""
    return max(1 - regions / count, 0.3)


def discoveries(z: np.ndarray, alpha: float) -> np.ndarray:
    """The pairs of a symmetric matrix of z-scores that pass Benjamini and Hochberg's procedure."""
    upper = np.triu_indices(len(z), 1)
    passed = np.zeros(z.shape, dtype=bool)
    passed[upper] = stats.false_discovery_control(2 * stats.norm.sf(np.abs(z[upper]))) <= alpha
    return passed | passed.T


def strongest_links(weights: np.ndarray, series: np.ndarray, alpha: float = 0.05) -> np.ndarray:
    """For methods with no test of their own: the strongest pairs, as many as `partial` finds."""
    count = discoveries(partial_scores(series)[1], alpha).sum() // 2
    size = np.triu(np.abs(weights) + np.abs(weights.T), 1)
    links = size > np.sort(size, axis=None)[-count - 1]
    return links | links.T
