"""A DICOM folder as a NIfTI file, through dcm2niix."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dcm2niix
import nibabel

from neurocause.cohort.formats.headers import MIN_SLICES, FailedScan, files_of, reading_scan
from neurocause.errors import InputError

MAX_BYTES = 8 * 10**9
_GAPS = re.compile(r"missing images|interslice distance varies|slice positions repeated, but", re.IGNORECASE)


def require_one_scans_size(folder: Path) -> None:
    if sum(file.stat().st_size for file in files_of(folder)) > MAX_BYTES:
        raise FailedScan(f"the DICOM folder is larger than the limit of {MAX_BYTES // 10**9} GB")


@contextmanager
def as_image_file(path: Path, dimensions: int) -> Iterator[Path]:
    """A file stays as it is. A folder's one series of that many dimensions is converted, with its BIDS sidecar."""
    if not path.is_dir():
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="neurocause-") as name:
        # The folder is the working directory, so its name is never parsed. `-g i` ignores the user's defaults.
        command = [dcm2niix.bin, "-g", "i", "-b", "y", "-z", "n", "-f", "series%s", "-o", name, "."]
        done = subprocess.run(command, cwd=path, capture_output=True, text=True, errors="replace", check=False)
        converted = sorted(Path(name).glob("*.nii"))
        if _GAPS.search(done.stdout + done.stderr):
            raise FailedScan("slices are missing from the DICOM folder")
        if not converted:
            raise FailedScan("the folder holds no DICOM image that can be converted")
        if done.returncode:
            raise FailedScan("some files in the DICOM folder are truncated or damaged")
        series = [file for file in converted if _has_dimensions(file, dimensions)]
        if len(series) != 1:
            raise FailedScan(f"the DICOM folder holds {len(series)} series of {dimensions} dimensions, not one")
        try:
            yield series[0]
        except InputError as error:
            # These headers could not be read beforehand, and one of them must not stop a long run.
            raise FailedScan(str(error).rstrip(".")) from None


def _has_dimensions(path: Path, dimensions: int) -> bool:
    with reading_scan():
        image: Any = nibabel.load(path)
    return len(image.shape) == dimensions and min(image.shape[:3]) >= MIN_SLICES
