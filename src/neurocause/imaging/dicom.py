"""A DICOM folder as a NIfTI file, through dcm2niix."""

import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any

import dcm2niix
import nibabel

from neurocause.cohort.formats.headers import MIN_SLICES, FailedScan, files_of, reading_scan
from neurocause.errors import InputError
from neurocause.files import SCRATCH
from neurocause.imaging.echoes import combined_t1

MAX_BYTES = 8 * 10**9
# The exit statuses that a folder's contents can cause. A crash's is minus its signal.
_VERDICTS = (0, 1, 2, 4, 8, 10)
_CRASHES = (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGFPE)
# Windows gives an access violation, a division by zero, a stack overflow and abort() as these NTSTATUS codes.
_CRASHES_ON_WINDOWS = (0xC0000005, 0xC0000094, 0xC00000FD, 0xC0000409)
_GAPS = re.compile(r"missing images|interslice distance varies|slice positions repeated, but", re.IGNORECASE)


def require_one_scans_size(folder: Path) -> None:
    if _size(folder) > MAX_BYTES:
        raise FailedScan(f"the DICOM folder is larger than the limit of {MAX_BYTES // 10**9} GB")


@contextmanager
def as_image_file(path: Path, dimensions: int, scratch: Path) -> Iterator[Path]:
    """A file stays as it is. A folder's one series of that many dimensions is converted, with its BIDS sidecar, in a
    temporary folder under `scratch`."""
    if not path.is_dir():
        yield path
        return
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=scratch.absolute()) as name:
        try:
            file = _converted(path, dimensions, Path(name))
            try:
                yield file
            except InputError as error:
                # These headers could not be read beforehand, and one of them must not stop a long run.
                raise FailedScan(str(error).rstrip(".")) from None
        except FailedScan:
            _require_room(Path(name), _size(path))
            raise


def _converted(source: Path, dimensions: int, folder: Path) -> Path:
    # The source is the working directory, so its name is never parsed. `-g i` ignores the user's defaults.
    command = [dcm2niix.bin, "-g", "i", "-b", "y", "-z", "n", "-f", "series%s", "-o", folder, "."]
    done = subprocess.run(command, cwd=source, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode in (*_CRASHES, *_CRASHES_ON_WINDOWS):
        raise FailedScan("dcm2niix crashed on the DICOM folder")
    if done.returncode not in _VERDICTS:
        _require_room(folder, _size(source))
        raise InputError(
            f"dcm2niix was stopped or could not work (status {done.returncode}), perhaps for lack of memory. "
            "Run the same command again."
        )
    if _GAPS.search(done.stdout + done.stderr):
        raise FailedScan("slices are missing from the DICOM folder")
    if not (converted := sorted(folder.glob("*.nii"))):
        raise FailedScan("the folder holds no DICOM image that can be converted")
    if done.returncode:
        raise FailedScan("some files in the DICOM folder are truncated or damaged")
    series = [file for file in converted if _has_dimensions(file, dimensions)]
    if dimensions == 3 and len(series) > 1:
        series = combined_t1(series)
    if len(series) != 1:
        raise FailedScan(f"the DICOM folder holds {len(series)} series of {dimensions} dimensions, not one")
    return series[0]


def _require_room(folder: Path, size: int) -> None:
    """dcm2niix fails on a full disk as it does on a bad scan. Writing as much ourselves raises the real error."""
    with (folder / "room").open("wb") as file:
        file.writelines(repeat(bytes(2**20), 1 + size // 2**20))


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in files_of(folder))


def _has_dimensions(path: Path, dimensions: int) -> bool:
    with reading_scan():
        image: Any = nibabel.load(path)
    return len(image.shape) == dimensions and min(image.shape[:3]) >= MIN_SLICES
