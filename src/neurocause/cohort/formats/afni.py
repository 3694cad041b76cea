"""What AFNI's region tools print. Their tables are then read like any other."""

import re
from collections.abc import Sequence

import numpy as np

from neurocause.cohort.formats.matrices import matrix_error
from neurocause.cohort.formats.stored_matrix import Matrix, R, Z
from neurocause.errors import InputError, some

# In the order of preference. `Mean` is there unless -nomeanout was given.
_AVERAGES = ("Mean", "NZMean", "Med", "NZMed")
_COLUMN = re.compile(r"((?:NZ)?(?:Mean|Med|Sigma|Min|Max|Sum|Mode?|count))_(.+)")
_VOXEL_COUNT = re.compile(r"[ \t]*\[\d+ voxels\]")
_NETCC_SCALES = {"CC": R, "FZ": Z}


def is_netcc(text: str) -> bool:
    """Whether this is a file of 3dNetCorr's matrices."""
    return bool(re.match(r"#\s*\d+\s*# Number of network ROIs", text))


def read_netcc(text: str) -> Matrix:
    """Its correlations, or else its only matrix. A line of labels, or two with the names first, precedes the titles."""
    labels: list[list[str]] = []
    sections: dict[str, list[str]] = {}
    title = None
    for line in filter(None, map(str.strip, text.splitlines())):
        if "# Number of" in line or "WITH_ROI_LABELS" in line:
            continue
        if line.startswith("#"):
            title = line.lstrip("# ")
        elif title is None:
            labels.append(line.split())
        else:
            sections.setdefault(title, []).append(line)
    known = [name for name in _NETCC_SCALES if name in sections] or list(sections)
    if not labels or not known or (len(known) > 1 and known[0] not in _NETCC_SCALES):
        raise InputError(f"it needs the matrix CC or FZ, but has {some(sections) or 'none'}. Save one matrix by itself")
    values, codes = np.loadtxt(sections[known[0]], ndmin=2), labels[-1]
    if values.shape != (len(codes), len(codes)):
        raise InputError(f"it has {len(codes)} regions, but a matrix of shape {values.shape}. Run 3dNetCorr again")
    has_names = len(labels[0]) == len(codes) and not all(map(str.isdecimal, labels[0]))
    return Matrix(values, tuple(labels[0] if has_names else codes), _NETCC_SCALES.get(known[0], ""))


def as_table(text: str) -> str:
    """The text with one line for each volume, and one cell for each value."""
    if is_netcc(text):
        raise matrix_error("3dNetCorr's")
    if " voxels]" in text:
        return "\n".join(map(_mask_averages, text.splitlines()))
    if "#File" not in text:
        return text
    # With -1Dformat, 3dROIstats puts the start of each line on a comment line above it.
    text, count = re.subn(r"^#File\tSub-brick\s*#(?=\t)", "File\tSub-brick", text, flags=re.MULTILINE)
    return re.sub(r"^#(.*\t\d+(?:\[.*\])?)\r?\n\t\t", r"\1", text, flags=re.MULTILINE) if count else text


def _mask_averages(line: str) -> str:
    """3dmaskave's lines, alone or side by side. With -sigma, a second number follows each average."""
    *masks, _ = _VOXEL_COUNT.split(line)
    return "\t".join(mask.split()[0].strip(",;") for mask in masks) if masks else line


def average_columns(header: Sequence[str]) -> list[int]:
    """The positions of one average for each region, in a table of 3dROIstats; none in another table."""
    statistics = [found[1] if (found := _COLUMN.fullmatch(name)) else "" for name in header]
    others = {name for name, statistic in zip(header, statistics, strict=True) if not statistic}
    if "Sub-brick" not in header and not (any(statistics) and others <= {"", "name"}):
        return []
    for average in _AVERAGES:
        if average in statistics:
            return [position for position, statistic in enumerate(statistics) if statistic == average]
    raise InputError("this table of 3dROIstats has no mean or median. Run it again without -nomeanout")


def run_starts(leading_cells: Sequence[Sequence[str]]) -> np.ndarray:
    """The rows at which the sub-brick's number jumps, as it does when 3dROIstats is given several runs."""
    found = [re.search(r"(\d+)(\[.*\])?$", " ".join(cells).strip()) for cells in leading_cells]
    numbers = np.array([float(each[1]) if each else np.nan for each in found])
    return np.flatnonzero(np.abs(np.diff(numbers) - 1) > 0) + 1


def without_nonzero_means(values: np.ndarray) -> np.ndarray:
    """With -quiet -nzmean, each mean is followed by a multiple of itself, and no header says so."""
    if values.shape[1] % 2 or values.shape[1] < 4 or len(values) < 4:
        return values
    means, seconds = values[:, ::2], values[:, 1::2]
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = np.ma.masked_invalid(seconds / means)
    is_multiple = np.ma.median(np.abs(ratios - np.ma.median(ratios, axis=0)), axis=0) < 1e-5
    return means if is_multiple.filled(True).all() else values
