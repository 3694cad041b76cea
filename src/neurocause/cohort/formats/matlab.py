"""Region series in MATLAB files of any version."""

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
from neurocause.cohort.formats.stored_series import REGION_BY_TIME, TIME_BY_REGION, Series, require_within_limits
from neurocause.errors import InputError, some

_COMPRESSED = 15  # MATLAB's miCOMPRESSED
_DPARSF = "ROISignals"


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
    shapes = _shapes(path)
    if {"Z", "names", "names2"} <= set(shapes):
        raise matrix_error("CONN's first-level results")
    wanted = list(shapes)
    if {"data", "names"} <= set(shapes):
        wanted = [name for name in conn.VARIABLES if name in shapes]
    elif _DPARSF in shapes:
        wanted = [_DPARSF]
    for name in wanted:
        require_within_limits(*shapes[name][:1], math.prod(shapes[name][1:]))
    with warnings.catch_warnings(action="ignore"):  # about MATLAB's objects, which are not used
        variables = pymatreader.read_mat(path, variable_names=wanted)
    if "names" in variables and isinstance(variables.get("data"), list):
        return conn.read_variables(variables)
    matrices = {name: value for name, value in variables.items() if isinstance(value, np.ndarray) and value.ndim == 2}
    if len(matrices) != 1:
        raise InputError(
            f"it needs one matrix, or the variable {_DPARSF}, or CONN's data and names, but it has "
            f"{some(shapes) or 'no variable'}. Save the series by itself"
        )
    return _labelled(next(iter(matrices.values())), variables.get("names"))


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
