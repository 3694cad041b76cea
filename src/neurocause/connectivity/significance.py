"""Tests of association that allow for the autocorrelation of BOLD."""

import numpy as np
import sklearn
from scipy import fft, ndimage, stats

from neurocause.connectivity.base import frames

_MANY_REGIONS = 30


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
    """Partial correlations from the Ledoit-Wolf covariance, and their z-scores.

    Shrinkage narrows the null distribution. Among many regions most pairs are unlinked, so their own
    spread shows by how much (Efron's empirical null).
    """
    series = frames(series)
    count, regions = series.shape
    precision = np.linalg.inv(sklearn.covariance.ledoit_wolf(series)[0])
    scale = np.sqrt(np.diag(precision))
    partial = -precision / np.outer(scale, scale)
    np.fill_diagonal(partial, 0)
    z = np.arctanh(partial) * np.sqrt(effective_length(series) * max(1 - regions / count, 0.3))
    if regions >= _MANY_REGIONS:
        spread = stats.median_abs_deviation(z[np.triu_indices(regions, 1)], scale="normal")
        z = z / spread if spread > 1e-9 else z
    return partial, z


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
