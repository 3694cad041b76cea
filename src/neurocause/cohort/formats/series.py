"""Region series in the formats that fMRI tools write."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from neurocause.cohort.formats.matrices import matrix_error, require_no_matrix
from neurocause.cohort.formats.series_text import read_delimited
from neurocause.cohort.formats.stored_series import REGION_BY_TIME, Series, require_within_limits
from neurocause.errors import InputError

SUFFIXES = (".tsv", ".csv", ".txt", ".1d", ".netts", ".npy", ".npz", ".mat", ".nii")
MAX_BYTES = 500_000_000


def read_series(path: Path) -> Series:
    """A table of floats, as stored: either axis may be time."""
    series = _read(path)
    if series.values.ndim != 2 or series.values.dtype.kind not in "fiu":
        raise InputError(f"it holds {series.values.dtype} of shape {series.values.shape}, not a matrix of numbers")
    require_within_limits(*series.values.shape)
    series = replace(series, values=np.array(series.values, dtype=np.float64))
    require_no_matrix(series)
    return series


def _read(path: Path) -> Series:
    suffix = path.suffix.lower()
    if suffix == ".netcc":
        raise matrix_error("3dNetCorr's")
    if suffix not in SUFFIXES:
        raise InputError(f"the format is not known. Use one of {', '.join(SUFFIXES).replace('.nii', '.ptseries.nii')}")
    require_small(path)
    # These two readers' libraries are slow to import, and most cohorts need neither.
    if suffix == ".nii":
        from neurocause.cohort.formats.cifti import read_cifti

        return read_cifti(path)
    if suffix == ".mat":
        from neurocause.cohort.formats.matlab import read_matlab

        return read_matlab(path)
    return read_numpy(path) if suffix in (".npy", ".npz") else read_delimited(path)


def read_numpy(path: Path) -> Series:
    """One array of any shape, or C-PAC's `roi_data` and `roi_numbers`."""
    if path.suffix.lower() == ".npy":
        return Series(np.load(path, mmap_mode="r"))
    with np.load(path) as arrays:
        if set(arrays) == {"roi_data", "roi_numbers"} and len(arrays["roi_data"]) == len(arrays["roi_numbers"]):
            return Series(arrays["roi_data"], row_names=list(map(str, arrays["roi_numbers"])), layout=REGION_BY_TIME)
        if len(arrays) != 1:
            raise InputError(f"it needs one matrix, but it has {len(arrays)} arrays. Save it by itself")
        return Series(next(iter(arrays.values())))


def require_small(path: Path) -> None:
    """Refuse a file that is too large, as stored or once unpacked, before it is read."""
    _limit_bytes(path.stat().st_size)
    if path.suffix.lower() == ".npz":
        with zipfile.ZipFile(path) as archive:
            _limit_bytes(sum(part.file_size for part in archive.infolist()))
    if path.suffix.lower() == ".mat":
        from neurocause.cohort.formats.matlab import unpacked_size

        _limit_bytes(unpacked_size(path))


def _limit_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB. Supply region averages")
