"""Voxels with their position in space."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes
from scipy import ndimage

_FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))


@dataclass(frozen=True)
class Volume:
    """(x, y, z) `voxels`, and the (4, 4) `affine` from their indices to space.

    Points are (n, 3) arrays of millimetres towards right, anterior and superior.
    """

    voxels: np.ndarray
    affine: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return voxel_sizes(self.affine)

    @property
    def voxel_ml(self) -> float:
        return float(abs(np.linalg.det(self.affine))) / 1000

    def holding(self, voxels: np.ndarray) -> "Volume":
        """Other `voxels` in the same places."""
        return Volume(voxels, self.affine)

    def points(self) -> np.ndarray:
        """Where the voxels that are not zero lie."""
        return apply_affine(self.affine, np.argwhere(self.voxels))

    def indices(self, points: np.ndarray) -> np.ndarray:
        """From (n, 3) `points` to (3, n) indices, with fractions."""
        inverse = np.linalg.inv(self.affine)
        return inverse[:3, :3] @ points.T + inverse[:3, 3:]

    def covers(self, points: np.ndarray, margin: float = 0.5) -> np.ndarray:
        """(n,): which `points` lie at most `margin` voxels beyond the centres of the outermost ones."""
        indices = self.indices(points)
        return np.all((indices >= -margin) & (indices <= np.array(self.voxels.shape)[:, None] - 1 + margin), axis=0)

    def at(self, points: np.ndarray) -> np.ndarray:
        """(n,) values at `points`, interpolated linearly; beyond the edge, the edge's value."""
        return ndimage.map_coordinates(self.voxels, self.indices(points), np.float32, order=1, mode="nearest")

    def onto(self, shape: tuple[int, ...], affine: np.ndarray, order: int = 1) -> np.ndarray:
        """The voxels of a grid with this `shape` and `affine`, by splines of this `order`; zero beyond the edge."""
        matrix = (np.linalg.inv(self.affine) @ affine)[:3]
        dtype = np.float32 if order else self.voxels.dtype
        return ndimage.affine_transform(self.voxels, matrix, 0, shape, dtype, order, mode="grid-constant")

    def smoothed(self, fwhm: float) -> "Volume":
        """By a Gaussian whose full width at half maximum is `fwhm` millimetres."""
        sigmas = fwhm / _FWHM_PER_SIGMA / self.sizes
        return self.holding(ndimage.gaussian_filter(self.voxels, sigmas, output=np.float32, truncate=3))

    def thinned(self, spacing: float) -> "Volume":
        """Every few voxels, so that they lie about `spacing` apart."""
        steps = np.maximum(1, np.round(spacing / self.sizes)).astype(int)
        voxels = self.voxels[tuple(slice(None, None, step) for step in steps)]
        return Volume(np.ascontiguousarray(voxels), self.affine @ np.diag([*steps, 1]))

    def gradient(self) -> list["Volume"]:
        """The change per millimetre along each axis of space."""
        along_voxels = np.stack(np.gradient(self.voxels))
        along_space = np.tensordot(np.linalg.inv(self.affine[:3, :3]).T.astype(np.float32), along_voxels, 1)
        return [self.holding(component) for component in along_space]

    def cropped(self, box: tuple[slice, ...]) -> "Volume":
        """The part in a `box`, which has a slice for each axis."""
        return Volume(self.voxels[box], self.affine @ shift([part.start for part in box]))


def shift(offset: np.ndarray | list[float]) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix
