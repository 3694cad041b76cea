"""Where in a volume a classifier looks: its gradient as a map, the map's peaks, and its regions.

The map is the gradient alone. Multiplied by the scans, it would show the atrophy even for a model with random
weights, and so say nothing of the model.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy import ndimage

from neurocause.features.tissue_fractions import FLUID, GREY
from neurocause.imaging.atlas import Regions
from neurocause.imaging.grid import BRAIN_LEVEL, Grid

SMOOTHING_MM = 8.0  # full width at half maximum
_PEAKS, _PEAK_DISTANCE_MM, _NEAR_MM = 10, 16.0, 6.0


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


def signed_map(slopes: np.ndarray, brain: np.ndarray, grid: Grid) -> tuple[np.ndarray, int]:
    """From the same, the gradient of the contrast that has the largest, from −1 to 1; and that contrast's position.

    Where a volume is read as fluid and grey matter, it is the gradient for turning the first into the second.
    """
    mean = slopes.mean(axis=0)
    towards_tissue = mean[:, GREY] - mean[:, FLUID] if mean.shape[1] > 1 else mean[:, 0]
    by_contrast = [np.where(brain > BRAIN_LEVEL, on_grid(each, grid), 0) for each in towards_tissue]
    largest = int(np.argmax([np.abs(each).max() for each in by_contrast]))
    return by_contrast[largest] / max(np.abs(by_contrast[largest]).max(), 1e-30), largest


def peaks(importance: np.ndarray, signed: np.ndarray, grid: Grid, regions: Regions | None) -> pd.DataFrame:
    """The highest local maxima, in the millimetres of the cohort's space."""
    window = 1 + 2 * np.round(_PEAK_DISTANCE_MM / (grid.view.extent / grid.shape)).astype(int)
    places = np.argwhere((importance == ndimage.maximum_filter(importance, window)) & (importance > 0))
    table = pd.DataFrame(apply_affine(grid.affine, places).round(1), columns=["x", "y", "z"])
    table = table.assign(importance=importance[*places.T], signed=signed[*places.T])
    table["region"] = [region_near(place, grid, regions) for place in places]
    return table.nlargest(_PEAKS, "importance").reset_index(drop=True)


def region_near(voxel: Sequence[int] | np.ndarray, grid: Grid, regions: Regions | None) -> str:
    """The name of the nearest region, if one is near."""
    if regions is None:
        return ""
    (labels, names), sizes = regions, grid.view.extent / grid.shape
    reach = np.ceil(_NEAR_MM / sizes).astype(int)
    corner = (np.array(voxel) - reach).clip(min=0)
    around = np.argwhere(labels[*map(slice, corner, voxel + reach + 1)]) + corner
    distances = np.linalg.norm((around - voxel) * sizes, axis=1)
    return names[labels[*around[distances.argmin()]] - 1] if (distances <= _NEAR_MM).any() else ""


def by_region(
    importance: np.ndarray, signed: np.ndarray, brain: np.ndarray, labels: np.ndarray, names: Sequence[str]
) -> pd.DataFrame:
    """Each region's means over its voxels in the brain, highest first. Label k is `names[k - 1]`."""
    inside = (brain > BRAIN_LEVEL) & (labels > 0)
    voxels = pd.DataFrame({"importance": importance[inside], "signed": signed[inside]})
    table = voxels.groupby(np.array(names)[labels[inside] - 1]).agg(
        importance=("importance", "mean"), voxels=("signed", "size"), signed=("signed", "mean")
    )
    return table.rename_axis("region").reset_index().sort_values("importance", ascending=False, ignore_index=True)
