"""The one T1 among the images that a structural sequence gives: several echoes, their mean, phases or inversions."""

import re
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from neurocause.cohort.formats.headers import reading_scan
from neurocause.cohort.formats.timing import read_sidecars

_NOT_MAGNITUDE = {"PHASE", "REAL", "IMAGINARY"}
_COMBINED = re.compile(r"(?<![a-z])(rms|uni|mean)(?![a-z])", re.IGNORECASE)


def combined_t1(files: list[Path]) -> list[Path]:
    """Of files that dcm2niix wrote, the scanner's own combination, or else the echoes' root mean square, which is
    written beside them. Images of different acquisitions all come back."""
    sidecars = {file: read_sidecars(file) for file in files}
    files = [file for file in files if not _NOT_MAGNITUDE & set(sidecars[file].get("ImageType", []))] or files
    if len(files) < 2 or len({_acquisition(sidecars[file]) for file in files}) > 1:
        return files
    if combined := [file for file in files if _is_combined(sidecars[file])]:
        return combined
    with reading_scan():
        images: list[Any] = [nibabel.load(file) for file in files]
        first = images[0]
        are_echoes = len({sidecars[file].get("EchoTime") for file in files}) == len(files)
        if not are_echoes or any(image.shape != first.shape for image in images):
            return files
        squares = np.mean([image.get_fdata(dtype=np.float32) ** 2 for image in images], axis=0)
    nibabel.save(nibabel.Nifti1Image(np.sqrt(squares), first.affine), path := files[0].with_name("rms.nii"))
    return [path]


def _acquisition(sidecar: dict[str, Any]) -> tuple[Any, ...]:
    return sidecar.get("RepetitionTime"), str(sidecar.get("ImageOrientationPatientDICOM"))


def _is_combined(sidecar: dict[str, Any]) -> bool:
    """Siemens calls them RMS (of the type MEAN) for a multi-echo MPRAGE, and UNI for an MP2RAGE."""
    return bool(_COMBINED.search(" ".join([sidecar.get("SeriesDescription", ""), *sidecar.get("ImageType", [])])))
