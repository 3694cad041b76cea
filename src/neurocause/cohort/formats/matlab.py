"""Region series and matrices in MATLAB files of any version."""

import math
import struct
import warnings
import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pymatreader
import scipy.io

from neurocause.cohort.formats import conn
from neurocause.cohort.formats.matrices import matrix_error
from neurocause.cohort.formats.stored_matrix import Matrix, R, Z, series_error
from neurocause.cohort.formats.stored_series import REGION_BY_TIME, TIME_BY_REGION, Series, require_within_limits
from neurocause.errors import InputError, some

_COMPRESSED = 15  # MATLAB's miCOMPRESSED
_DPARSF = "ROISignals"
_DPARSF_MATRICES = {"ROICorrelation": R, "ROICorrelation_FisherZ": Z}


def unpacked_size(path: Path) -> int:
    """In bytes, from the file's headers. A cell array's shape says nothing of its size."""
    if h5py.is_hdf5(path):
        sizes: list[int] = []
        with h5py.File(path, "r") as file:
            file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
        return sum(sizes)
    with path.open("rb") as file:
        order, total = {b"IM": "<II", b"MI": ">II"}.get(file.read(128)[126:]), 0
        while order and len(tag := file.read(8)) == 8:
            (kind, size), start = struct.unpack(order, tag), file.tell()
            if kind == _COMPRESSED:
                total += struct.unpack(order, zlib.decompressobj().decompress(file.read(1024), 8))[1]
            file.seek(start + size)
    return total


def read_matlab(path: Path) -> Series:
    """The file's only table of numbers, or the series of DPARSF or CONN."""
    shapes = _shapes(path)
    if set(conn.RESULTS) <= set(shapes):
        raise matrix_error("CONN's first-level results")
    wanted = list(shapes)
    if {"data", "names"} <= set(shapes):
        wanted = [name for name in conn.VARIABLES if name in shapes]
    elif _DPARSF in shapes:
        wanted = [_DPARSF]
    variables = _variables(path, {name: shapes[name] for name in wanted})
    if "names" in variables and isinstance(variables.get("data"), list):
        return conn.read_variables(variables)
    matrices = {name: value for name, value in variables.items() if isinstance(value, np.ndarray) and value.ndim == 2}
    if len(matrices) != 1:
        raise InputError(
            f"it needs one matrix, or the variable {_DPARSF}, or CONN's data and names, but it has "
            f"{some(shapes) or 'no variable'}. Save the series by itself"
        )
    return _labelled(next(iter(matrices.values())), variables.get("names"))


def read_matlab_matrix(path: Path) -> Matrix:
    """The file's only square, with its only list of as many names; or the matrix of DPARSF or CONN."""
    shapes = _shapes(path)
    if set(conn.RESULTS) <= set(shapes):
        return conn.read_results(_variables(path, {name: shapes[name] for name in conn.RESULTS}))
    variables = _variables(path, shapes)
    arrays = {name: each for name, each in variables.items() if isinstance(each, np.ndarray) and each.ndim >= 2}
    squares = [name for name, each in arrays.items() if each.shape == (len(each), len(each))]
    chosen = [name for name in _DPARSF_MATRICES if name in squares][:1] or squares or list(arrays)
    if _DPARSF in chosen or (not chosen and {"data", "names"} <= set(shapes)):
        raise series_error("the series of DPARSF or CONN")
    if len(chosen) != 1:
        raise InputError(f"it needs one matrix, but it has {some(shapes) or 'no variable'}. Save the matrix by itself")
    values = arrays[chosen[0]]
    lists = {name: each for name, each in variables.items() if _are_names(each, len(values))}
    if len(lists) > 1 and "names" not in lists:
        raise InputError(f"any of {some(lists)} could name its regions. Save the right one as `names`")
    names = lists.get("names", next(iter(lists.values()), []))
    return Matrix(values, tuple(name.strip() for name in names), _DPARSF_MATRICES.get(chosen[0], ""))


def _are_names(variable: Any, count: int) -> bool:
    if not isinstance(variable, list | np.ndarray) or not all(isinstance(name, str) for name in variable):
        return False
    return len(variable) == len(set(variable)) == count


def _variables(path: Path, shapes: dict[str, tuple[int, ...]]) -> dict[str, Any]:
    for shape in shapes.values():
        require_within_limits(*shape[:1], math.prod(shape[1:]))
    with warnings.catch_warnings(action="ignore"):  # about MATLAB's objects, which are not used
        return pymatreader.read_mat(path, variable_names=list(shapes))


def _shapes(path: Path) -> dict[str, tuple[int, ...]]:
    if not h5py.is_hdf5(path):
        return {name: shape for name, shape, _ in scipy.io.whosmat(path)}
    with h5py.File(path, "r") as file:
        return {name: getattr(item, "shape", ()) for name, item in file.items() if not name.startswith("#")}


def _labelled(values: np.ndarray, names: Any) -> Series:
    labels = [str(name).strip() for name in names] if isinstance(names, list | np.ndarray) else []
    if len(labels) == values.shape[1]:
        return Series(values, labels, layout=None if len(labels) == len(values) else TIME_BY_REGION)
    return Series(values, row_names=labels, layout=REGION_BY_TIME) if len(labels) == len(values) else Series(values)
