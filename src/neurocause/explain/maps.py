"""Where in a volume a classifier looks: its gradient as a map, the map's peaks, and its regions.

The map is the gradient alone. Multiplied by the scans, it would show the atrophy even for a model with random
weights, and so say nothing of the model.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy import ndimage

from neurocause.imaging.grid import BRAIN_LEVEL, Grid

SMOOTHING_MM = 8.0  # full width at half maximum
_PEAKS, _PEAK_DISTANCE_MM = 10, 16.0


def on_grid(values: np.ndarray, grid: Grid) -> np.ndarray:
    """A map that fills the grid's box at any resolution, smoothed and resampled to the grid."""
    sigmas = SMOOTHING_MM / np.sqrt(8 * np.log(2)) / (grid.view.extent / values.shape)
    smooth = ndimage.gaussian_filter(values.astype(np.float32), sigmas)
    return ndimage.zoom(smooth, np.divide(grid.shape, values.shape), order=1, mode="nearest", grid_mode=True)


def importance_map(slopes: np.ndarray, brain: np.ndarray, grid: Grid) -> np.ndarray:
    """The size of the folds' mean gradient, smoothed: 0 outside the brain, and 1 at the peak.

    `slopes` are (folds, contrasts, channels, x, y, z). The cohort's mean `brain` and the result lie on `grid`.
    """
    mean = slopes.mean(axis=0)
    size = np.sqrt(sum(on_grid(each, grid) ** 2 for each in mean.reshape(-1, *mean.shape[2:])))
    size = np.where(brain > BRAIN_LEVEL, size, 0)
    return size / max(size.max(), 1e-30)


def peaks(importance: np.ndarray, grid: Grid) -> pd.DataFrame:
    """The highest local maxima, in the millimetres of the cohort's space."""
    window = 1 + 2 * np.round(_PEAK_DISTANCE_MM / (grid.view.extent / grid.shape)).astype(int)
    places = np.argwhere((importance == ndimage.maximum_filter(importance, window)) & (importance > 0))
    table = pd.DataFrame(apply_affine(grid.affine, places).round(1), columns=["x", "y", "z"])
    return table.assign(importance=importance[tuple(places.T)]).nlargest(_PEAKS, "importance").reset_index(drop=True)


def by_region(importance: np.ndarray, brain: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
    """Each region's mean over its voxels in the brain, highest first. Label k is `names[k - 1]`."""
    inside = (brain > BRAIN_LEVEL) & (labels > 0)
    regions = pd.Series(importance[inside]).groupby(np.array(names)[labels[inside] - 1]).agg(["mean", "size"])
    table = regions.set_axis(["importance", "voxels"], axis=1).rename_axis("region").reset_index()
    return table.sort_values("importance", ascending=False, ignore_index=True)
