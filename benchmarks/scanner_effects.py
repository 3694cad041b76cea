"""Kinds of scanner effect that MediAD does not simulate.

The first six served to design the search for scanner groups. The other six had no say in any design: keep them out of
any tuning. Each takes a brain-extracted, aligned scan and its voxel size in millimetres.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

Effect = Callable[[np.ndarray, float], np.ndarray]


def ringing(voxels: np.ndarray, size: float) -> np.ndarray:
    """Gibbs's, from a scan that has 60% of k-space along two axes."""
    x, _, z = np.meshgrid(*map(np.fft.fftfreq, voxels.shape), indexing="ij", sparse=True)
    return np.abs(np.fft.ifftn(np.fft.fftn(voxels) * (np.maximum(abs(x), abs(z)) <= 0.3))) * (voxels > 0)


def ghosting(voxels: np.ndarray, size: float) -> np.ndarray:
    """Copies at 8% of the brightness, a quarter of the field of view to either side."""
    ghosts = sum(np.roll(voxels, side * len(voxels) // 4, axis=0) for side in (-1, 1))
    return (voxels + 0.08 * ghosts) * (voxels > 0)


def thick_slices(voxels: np.ndarray, size: float) -> np.ndarray:
    """Axial slices of 3 mm, or of two voxels if that is more, interpolated back."""
    step, count = max(2, round(3 / size)), voxels.shape[2]
    slices = np.arange(count) // step == np.arange(-(-count // step))[:, None]
    means = slices / slices.sum(axis=1, keepdims=True)
    back = np.stack([np.interp(np.arange(count), means @ np.arange(count), row) for row in np.eye(len(means))])
    return voxels @ means.T @ back * (voxels > 0)


def s_curve(voxels: np.ndarray, size: float) -> np.ndarray:
    """A contrast that is no power of the old one: darker fluid, and white matter that saturates."""
    level = voxels / np.percentile(voxels[voxels > 0], 99)
    return (level + 1 / (1 + np.exp(-8 * (level - 0.5)))) * (voxels > 0)


def denoising(voxels: np.ndarray, size: float) -> np.ndarray:
    """A bilateral filter, which flattens each tissue and keeps its edges."""
    width, totals, weights = 0.15 * np.median(voxels[voxels > 0]), np.zeros_like(voxels), np.zeros_like(voxels)
    padded = np.pad(voxels, 1, mode="edge")
    for neighbours in np.lib.stride_tricks.sliding_window_view(padded, voxels.shape).reshape(-1, *voxels.shape):
        weight = np.exp(-0.5 * ((neighbours - voxels) / width) ** 2)
        totals, weights = totals + weight * neighbours, weights + weight
    return totals / weights * (voxels > 0)


def distortion(voxels: np.ndarray, size: float) -> np.ndarray:
    """Nonlinear gradients: 3 mm at 70 mm from the centre, less the change of scale that alignment takes out."""
    indices = np.indices(voxels.shape)
    offsets = (indices.T - (np.array(voxels.shape) - 1) / 2).T * size / 70
    moved = indices + 3 / size * offsets * ((offsets**2).sum(axis=0) - 0.6)
    return ndimage.map_coordinates(voxels, moved, order=3, mode="nearest").clip(min=0) * (
        ndimage.map_coordinates(voxels, moved, order=0, mode="nearest") > 0
    )


def sharpening(voxels: np.ndarray, size: float) -> np.ndarray:
    """A vendor's edge enhancement: an unsharp mask of 2 mm."""
    return (voxels + 0.5 * (voxels - ndimage.gaussian_filter(voxels, 2 / size))).clip(min=0) * (voxels > 0)


def central_noise(voxels: np.ndarray, size: float) -> np.ndarray:
    """Parallel imaging's, which peaks at 5% of the brightness in the middle of the head."""
    noise = np.random.default_rng(int(voxels.sum())).normal(0, 0.05 * np.median(voxels[voxels > 0]), voxels.shape)
    return np.abs(voxels + noise * _bump(voxels.shape, (0.5, 0.5, 0.5), 45 / size)) * (voxels > 0)


def central_contrast(voxels: np.ndarray, size: float) -> np.ndarray:
    """A transmit field that is stronger in the middle, where it changes the contrast and not only the brightness."""
    level = voxels / np.percentile(voxels[voxels > 0], 99)
    return level ** (1 - 0.25 * _bump(voxels.shape, (0.5, 0.5, 0.5), 35 / size))


def doubling(voxels: np.ndarray, size: float) -> np.ndarray:
    """A head rest that lets people nod: a third of the signal lies 2 mm further forward."""
    return (2 * voxels + ndimage.shift(voxels, (0, 2 / size, 0), order=1)) / 3 * (voxels > 0)


def banding(voxels: np.ndarray, size: float) -> np.ndarray:
    """Slabs of 16 mm from left to right, whose edges are 8% darker than their middles."""
    return voxels * (1 + 0.04 * np.cos(2 * np.pi * size * np.arange(len(voxels)) / 16))[:, None, None]


def dropout(voxels: np.ndarray, size: float) -> np.ndarray:
    """A quarter of the signal lost above each ear canal, next to the temporal lobes."""
    return voxels * (1 - 0.25 * sum(_bump(voxels.shape, (x, 0.5, 0.25), 12 / size) for x in (0.2, 0.8)))


def _bump(shape: tuple[int, ...], centre: tuple[float, ...], sigma: float) -> np.ndarray:
    """A Gaussian that is one at a `centre`, given in shares of the `shape`."""
    offsets = (np.indices(shape).T - np.multiply(shape, centre)).T
    return np.exp(-0.5 * (offsets**2).sum(axis=0) / sigma**2)


# Two scanners each. A third leaves the scans as they are.
SCANNERS: dict[str, list[list[Effect]]] = {
    "development": [[ringing, ghosting, distortion], [thick_slices, s_curve, denoising]],
    "held-out": [[sharpening, central_noise, central_contrast], [doubling, banding, dropout]],
}
