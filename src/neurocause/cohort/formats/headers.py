"""What the header of a scan that awaits preprocessing shows, before any voxel is read."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from neurocause.cohort.formats.volumes import (
    is_unoriented,
    load_image,
    require_orientation,
    require_within_limits,
    with_axes,
)
from neurocause.cohort.series import MIN_TIME_POINTS
from neurocause.errors import InputError, is_machines_fault

MIN_SLICES = 8
_SUFFIXES = (".nii", ".nii.gz", ".hdr", ".img", ".hdr.gz", ".img.gz", ".mgz", ".mgh")
# The axes that Analyze's `orient` field stands for. nibabel ignores it, and reads every file as 0: LAS.
_ANALYZE_AXES = {1: "LSA", 2: "ASL", 3: "LPS", 4: "LIA", 5: "ASR"}
_DAMAGED = "the file is truncated or damaged"


class FailedScan(Exception):
    """Why a scan is left out while the others go on. Shared reports quote the reason, so it names no file."""


@contextmanager
def reading_scan() -> Iterator[None]:
    """Turns the errors of a damaged file into `FailedScan`."""
    try:
        yield
    except HeaderDataError as error:
        raise FailedScan(f"its header is damaged ({error})") from None
    except (OSError, EOFError, ValueError, TypeError, KeyError, zlib.error, ImageFileError) as error:
        if isinstance(error, InputError) or is_machines_fault(error):
            raise
        raise FailedScan(_DAMAGED) from None


def open_volume(path: Path, min_slices: int = MIN_SLICES) -> Any:
    """The image of one 3D volume with at least `min_slices` along each axis. Its voxels are not read."""
    image = open_image(path)
    if len(image.shape) < 3 or np.prod(image.shape[3:]) != 1 or min(image.shape[:3]) < min_slices:
        raise FailedScan(f"wrong dimensions: {_size(image)} is not one 3D volume")
    require_orientation(image)
    return image


def open_bold(path: Path, dropped: int = 0, aligned: bool = False) -> Any:
    """`dropped` is the number of volumes that will be discarded from the start."""
    image = open_image(path)
    if len(image.shape) != 4 or min(image.shape[:3]) < (1 if aligned else MIN_SLICES):
        raise FailedScan(f"wrong dimensions: {_size(image)} is not a 4D scan of the brain")
    if image.shape[3] < MIN_TIME_POINTS + dropped:
        raise FailedScan(f"it has {image.shape[3]} volumes; at least {MIN_TIME_POINTS + dropped} are needed")
    require_orientation(image)
    return image


def affine_of(image: Any) -> np.ndarray:
    """(4, 4), by an Analyze header's orientation where it states one."""
    orient = int.from_bytes(image.header["orient"].tobytes()) if is_unoriented(image) else 0
    if orient not in _ANALYZE_AXES:
        return image.affine
    return with_axes(image, _ANALYZE_AXES[orient])


def files_of(path: Path) -> list[Path]:
    """Every file that holds a part of a scan."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file())
    holders = open_image(path).file_map.values()
    return sorted(file for holder in holders if (file := Path(holder.filename)).is_file())


def open_image(path: Path) -> Any:
    """A nibabel image in a known format and within the limits of size. Its voxels are not read."""
    if not path.name.lower().endswith(_SUFFIXES):
        raise InputError("the format is not known. Use NIfTI, Analyze or MGZ; for DICOM, name the folder")
    with reading_scan():
        _require_readable(path)
        image = load_image(path)
    require_within_limits(image.shape)
    if image.get_data_dtype().kind not in "fiu":
        raise FailedScan("its voxels are colours or complex numbers, not intensities")
    data = Path(image.file_map["image"].filename)
    needed = image.dataobj.offset + np.prod(image.shape, dtype=float) * image.get_data_dtype().itemsize
    if not data.is_file() or (not data.suffix.lower().endswith("gz") and data.stat().st_size < needed):
        raise FailedScan(_DAMAGED)
    return image


def _require_readable(path: Path) -> None:
    """nibabel takes a header that the system cannot read for one of an unknown format."""
    is_data = path.name.lower().endswith((".img", ".img.gz"))
    header = Path(nibabel.AnalyzeImage.filespec_to_file_map(path)["header"].filename or "") if is_data else path
    with (header if header.exists() else path).open("rb") as file:
        file.read(1)


def _size(image: Any) -> str:
    return " × ".join(map(str, image.shape))
