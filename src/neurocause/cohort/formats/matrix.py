"""Ready-made matrices in the formats that connectivity tools write."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from neurocause.cohort.formats.matrix_text import read_matrix_text
from neurocause.cohort.formats.series import read_numpy, require_small
from neurocause.cohort.formats.stored_matrix import Matrix, series_error
from neurocause.cohort.series import MAX_REGIONS
from neurocause.errors import InputError

SUFFIXES = (".tsv", ".csv", ".txt", ".1d", ".netcc", ".npy", ".npz", ".mat", ".nii")


def read_matrix(path: Path) -> Matrix:
    """A square of floats, as stored: its diagonal, and a triangle that is empty, are left as they are."""
    matrix = _read(path)
    shape = matrix.values.shape
    if matrix.values.dtype.kind not in "fiub":
        raise InputError(f"it holds {matrix.values.dtype}, not real numbers. Save the matrix as numbers")
    if len(shape) == 3 and shape.count(1) == 1:
        matrix = replace(matrix, values=matrix.values.squeeze())
    _require_square(matrix.values.shape)
    return replace(matrix, values=np.array(matrix.values, dtype=np.float64))


def _read(path: Path) -> Matrix:
    suffix = path.suffix.lower()
    if suffix == ".netts":
        raise series_error("3dNetCorr's series")
    if suffix not in SUFFIXES:
        raise InputError(f"the format is not known. Use one of {', '.join(SUFFIXES).replace('.nii', '.pconn.nii')}")
    require_small(path)
    # These two readers' libraries are slow to import, and most cohorts need neither.
    if suffix == ".nii":
        from neurocause.cohort.formats.cifti import read_cifti_matrix

        return read_cifti_matrix(path)
    if suffix == ".mat":
        from neurocause.cohort.formats.matlab import read_matlab_matrix

        return read_matlab_matrix(path)
    return Matrix(read_numpy(path).values) if suffix in (".npy", ".npz") else read_matrix_text(path)


def _require_square(shape: tuple[int, ...]) -> None:
    if len(shape) > 2:
        raise InputError(f"it holds an array of shape {shape}. Save each visit's matrix in a file of its own")
    if len(shape) < 2 or min(shape) < 2:
        raise InputError("it holds a list of values, which does not say which pair each is of. Save the whole square")
    if shape[0] != shape[1]:
        raise series_error(f"{shape[0]} rows and {shape[1]} columns")
    if shape[0] > MAX_REGIONS:
        raise InputError(f"it has {shape[0]:,} regions, above the limit of {MAX_REGIONS:,}. Use a coarser atlas")
