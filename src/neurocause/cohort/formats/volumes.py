"""Preprocessed volumes: reading them, and the space they lie in."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from neurocause.cohort.series import MAX_TIME_POINTS
from neurocause.errors import InputError
from neurocause.files import array_hash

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

    def share_of(self, other: "FieldOfView") -> float:
        """How much of another box lies in this one."""
        common = np.minimum(self.high, other.high) - np.maximum(self.low, other.low)
        return float(common.clip(min=0).prod() / other.extent.prod())

    def __str__(self) -> str:
        return ", ".join(f"{low:g} to {high:g}" for low, high in zip(self.low, self.high, strict=True)) + " mm"


def require_within_limits(shape: tuple[int, ...]) -> None:
    """From the header alone, so that an enormous image costs neither time nor memory."""
    shape = tuple(map(int, shape))
    if math.prod(shape[:3]) > MAX_VOXELS:
        raise InputError(f"its shape is {shape}, above the limit of 512³ voxels. Resample it")
    if math.prod(shape[3:]) > MAX_TIME_POINTS:
        raise InputError(f"its shape is {shape}, above the limit of {MAX_TIME_POINTS:,} time points. Shorten it")
    if math.prod(shape) > MAX_BOLD_VALUES:
        raise InputError(f"its shape is {shape}, above the limit of {MAX_BOLD_VALUES:,} values. Resample it")


def require_orientation(image: Any) -> None:
    """Refuse an image whose header does not say where it lies."""
    if not np.isfinite(image.affine).all() or abs(np.linalg.det(image.affine[:3, :3])) < 1e-9:
        raise InputError("its affine is singular, so its position is unknown. Repair the header")
    if not isinstance(image, nibabel.Nifti1Pair):
        return
    header: Any = image.header
    if not header["sform_code"] and not header["qform_code"]:
        raise InputError(
            "its header has no affine (neither qform nor sform), so left and right are unknown. "
            "Convert it again from DICOM, repair the header, or empty the cell"
        )
    # A qform's handedness is the sign of pixdim[0].
    if header["sform_code"] and header["qform_code"] and np.linalg.det(header.get_sform()) * header["pixdim"][0] < 0:
        raise InputError("its qform and sform disagree about left and right. Repair the header, or empty the cell")


def load_image(path: Path) -> Any:
    """A nibabel image that is not mapped to its file."""
    try:
        return nibabel.load(path, mmap=False)  # Windows cannot delete a converted scan that is mapped
    except ValueError as error:
        if "w2 should be positive" not in str(error):  # nibabel's words for it
            raise
        raise InputError(
            "its qform is no rotation (the quaternion is longer than one) and it has no sform, so its position is "
            "unknown. Convert it again from DICOM, repair the header, or empty the cell"
        ) from None


def is_unoriented(image: Any) -> bool:
    """Analyze says nothing reliable about its axes, unless SPM has put a .mat file beside it."""
    if not isinstance(image, nibabel.AnalyzeImage) or isinstance(image, nibabel.Nifti1Pair):
        return False
    return "mat" not in image.file_map or not Path(image.file_map["mat"].filename or "").is_file()


def with_axes(image: Any, axes: str) -> np.ndarray:
    """The affine of an image whose stored axes run towards `axes`, such as LAS. Its origin stays in its voxel."""
    steps = np.zeros((3, 3))
    for column, (axis, sign) in enumerate(nibabel.orientations.axcodes2ornt(axes)):
        steps[int(axis), column] = sign * image.header.get_zooms()[column]
    return nibabel.affines.from_matvec(steps, -steps @ np.linalg.inv(image.affine)[:3, 3])


def aligned_affine(image: Any, axes: str) -> np.ndarray:
    """For an image that is used where it lies. An aligned brain is too symmetric to show its left and right."""
    if not is_unoriented(image):
        return image.affine
    if not axes:
        raise InputError(
            "Analyze without a .mat file does not record left and right. In the JSON file, give the column "
            '"Orientation": "LAS" if the first axis runs to the left, as is the standard, or "RAS" if to the right'
        )
    return with_axes(image, axes)


def read_volume(path: Path, axes: str = "") -> tuple[np.ndarray, np.ndarray]:
    """Voxels and affine of a 3D image. NaN, which SPM writes outside the brain, becomes zero.

    `axes` are those of an Analyze file.
    """
    image = load_image(path)
    if len(image.shape) < 3 or np.prod(image.shape[3:]) != 1 or min(image.shape) < 1:
        raise InputError(f"its shape is {image.shape}, but a volume has three dimensions")
    require_within_limits(image.shape)
    require_orientation(image)
    return finite_voxels(image).reshape(image.shape[:3]), aligned_affine(image, axes)


def volume_hash(voxels: np.ndarray, affine: np.ndarray) -> str:
    """Images are stored with the first axis fastest, so the transpose is hashed without a copy."""
    return array_hash(voxels.T, affine)


def finite_voxels(image: Any) -> np.ndarray:
    """In single precision, with zero for NaN and infinity."""
    voxels = image.get_fdata(dtype=np.float32, caching="unchanged")
    return voxels if np.isfinite(voxels).all() else np.nan_to_num(voxels, nan=0, posinf=0, neginf=0)
