"""Putting an aligned T1 volume on a model's grid."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from neurocause.cohort.formats.volumes import FieldOfView

PAPER_SHAPE = (128, 128, 128)
BRAIN_LEVEL = 0.1  # of the brain's median
_FINEST_MM = 2.0
_VOXEL_BUDGET = 300_000


@dataclass(frozen=True)
class Grid:
    """Voxels of one `shape` that fill a field of `view`, with axes towards right, anterior and superior."""

    view: FieldOfView
    shape: tuple[int, ...]

    @classmethod
    def for_laptop(cls, view: FieldOfView) -> "Grid":
        """Cubic voxels of 2 mm over the `view`, or larger ones if that would make too many."""
        return cls.of_cubes(view, max(_FINEST_MM, (view.extent.prod() / _VOXEL_BUDGET) ** (1 / 3)))

    @classmethod
    def of_cubes(cls, view: FieldOfView, size: float) -> "Grid":
        """Voxels of about `size` millimetres over the `view`."""
        return cls(view, tuple(max(1, round(length / size)) for length in view.extent))

    @property
    def affine(self) -> np.ndarray:
        sizes = self.view.extent / self.shape
        affine = np.diag([*sizes, 1])
        affine[:3, 3] = self.view.low + sizes / 2
        return affine

    def resample(self, voxels: np.ndarray, affine: np.ndarray) -> np.ndarray:
        """`resample_map` for a T1's `voxels` and `affine`. They have no unit, so the brain's median becomes one."""
        return (self.resample_map(voxels, affine) / brain_median(voxels)).clip(-10, 10).astype(np.float16)

    def resample_map(self, voxels: np.ndarray, affine: np.ndarray) -> np.ndarray:
        """(x, y, z) `voxels` on this grid, placed by their (4, 4) `affine`. The values keep their units."""
        to_source = np.linalg.inv(affine) @ self.affine
        coarsening = np.linalg.norm(to_source[:3, :3], axis=1)
        smooth = ndimage.gaussian_filter(voxels, np.maximum(coarsening - 1, 0) / 2)
        return ndimage.affine_transform(smooth, to_source, output_shape=self.shape, order=1, mode="grid-constant")


def brain_median(voxels: np.ndarray) -> np.floating:
    """Interpolation leaves a faint haze around the brain, which must not count as brain."""
    return np.median(voxels[voxels > 0.05 * np.percentile(voxels[voxels > 0], 99)])


def as_background(map_values: np.ndarray) -> np.ndarray:
    """A quantitative map on the scale of T1 intensities, to outline the brain and to draw on."""
    return np.abs(map_values) / brain_median(np.abs(map_values))
