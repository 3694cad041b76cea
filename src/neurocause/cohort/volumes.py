"""Preprocessed volumes: reading them, and the space they lie in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from scipy import signal

from neurocause.cohort.series import MIN_TIME_POINTS
from neurocause.errors import InputError

MAX_VOXELS = 512**3
MAX_BOLD_VALUES = 2 * 10**9


@dataclass(frozen=True)
class FieldOfView:
    """The box that a volume covers, in millimetres towards right, anterior and superior."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], affine: np.ndarray) -> "FieldOfView":
        corners = np.array(list(np.ndindex(2, 2, 2))) * shape - 0.5
        world = nibabel.affines.apply_affine(affine, corners).round(2)
        return cls(tuple(world.min(axis=0).tolist()), tuple(world.max(axis=0).tolist()))

    @property
    def extent(self) -> np.ndarray:
        return np.subtract(self.high, self.low)

    def matches(self, other: "FieldOfView") -> bool:
        """Templates of one space differ in their margins, by up to about a tenth of the box."""
        gaps = np.abs(np.subtract([self.low, self.high], [other.low, other.high]))
        return bool(np.all(gaps <= 0.12 * np.maximum(self.extent, other.extent)))

    def __str__(self) -> str:
        return ", ".join(f"{low:g} to {high:g}" for low, high in zip(self.low, self.high, strict=True)) + " mm"


def read_volume(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Voxels and affine of a 3D image. NaN, which SPM writes outside the brain, becomes zero."""
    image: Any = nibabel.load(path)
    if len(image.shape) < 3 or np.prod(image.shape[3:]) != 1 or min(image.shape) < 1:
        raise InputError(f"its shape is {image.shape}, but a T1 volume has three dimensions")
    if np.prod(image.shape, dtype=float) > MAX_VOXELS:
        raise InputError(f"its shape is {image.shape}, above the limit of 512³ voxels. Resample it")
    return _voxels(image).reshape(image.shape[:3]), image.affine


def read_amplitude_map(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A 4D scan as a volume: each voxel's standard deviation over time, after removing a linear trend."""
    image: Any = nibabel.load(path)
    if len(image.shape) != 4 or image.shape[3] < MIN_TIME_POINTS:
        raise InputError(
            f"its shape is {image.shape}, but a scan needs four dimensions and {MIN_TIME_POINTS} time points"
        )
    if np.prod(image.shape, dtype=float) > MAX_BOLD_VALUES:
        raise InputError(f"its shape is {image.shape}, above the limit of {MAX_BOLD_VALUES:,} values. Resample it")
    return np.stack([signal.detrend(plane).std(axis=-1) for plane in _voxels(image)]), image.affine


def _voxels(image: Any) -> np.ndarray:
    if not np.isfinite(image.affine).all() or abs(np.linalg.det(image.affine[:3, :3])) < 1e-9:
        raise InputError("its affine is singular, so its position is unknown. Repair the header")
    return np.nan_to_num(image.get_fdata(dtype=np.float32), nan=0, posinf=0, neginf=0)


READERS = {"t1w": read_volume, "bold": read_amplitude_map}
