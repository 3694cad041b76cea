"""The CONN toolbox's series and matrices, among which stand tissue signals, covariates and several sessions."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from neurocause.cohort.formats.matrices import are_mirrored, triangles
from neurocause.cohort.formats.stored_matrix import Matrix, Z
from neurocause.cohort.formats.stored_series import TIME_BY_REGION, Series, with_gaps
from neurocause.errors import InputError

VARIABLES = ("data", "names", "xyz", "data_sessions", "conditionweights")
RESULTS = ("Z", "names", "names2")
_NUISANCE = re.compile(
    r"(gr[ae]y[ ._]?matter|white[ ._]?matter|csf|realignment|scrubbing)(_\d+)?|qc_.*|effect[ ._]?of[ ._]?.*", re.I
)
_COMPONENT = re.compile(r"(.+)_(\d+)")
_SCAN_NUMBERS = 3  # their place among a condition's weights


def is_export(header: Sequence[str]) -> bool:
    """Whether a text file's `header` is that of CONN's export."""
    return any(re.fullmatch(r"(?i:SessionNumber)|Gr[ae]y[ ._]?Matter(_1)?", name) for name in header)


def exported_regions(columns: Mapping[int, str]) -> dict[int, str]:
    """By position. The export numbers each region's components, of which the first is its average."""
    regions = {position: name for position, name in columns.items() if not _NUISANCE.fullmatch(name)}
    parts = {position: found for position, name in regions.items() if (found := _COMPONENT.fullmatch(name))}
    firsts = {position: found[1] for position, found in parts.items() if found[2] == "1"}
    are_components = len(parts) == len(regions) and {found[1] for found in parts.values()} == set(firsts.values())
    return firsts if are_components and len(firsts) > 1 else regions


def read_variables(variables: Mapping[str, Any]) -> Series:
    """From a file ROI_Subject*.mat, in which `data` has a cell for each of the `names`."""
    names, cells = [str(name) for name in _listed(variables["names"])], _listed(variables["data"])
    if len(names) != len(cells):
        raise InputError(f"it has {len(names)} names for {len(cells)} cells of data. Supply the file as CONN wrote it")
    signals = {}
    is_placed = _placed(names, variables.get("xyz"))
    for position, (name, cell) in enumerate(zip(names, cells, strict=True)):
        # Without places, only its several columns tell a covariate from a region.
        is_region = is_placed[position] if is_placed else np.ndim(cell) == 1
        if is_region and not _NUISANCE.fullmatch(name):
            signals[position] = np.asarray(cell, dtype=float)
    if not any(signal.size for signal in signals.values()):
        raise InputError("it holds only tissue signals and covariates. Name CONN's ROI_Subject*_Condition*.mat")
    frames = max(len(signal) for signal in signals.values())
    averages = [each.reshape(frames, -1)[:, 0] if each.size else np.full(frames, np.nan) for each in signals.values()]
    values = _by_session(np.column_stack(averages), variables)
    return Series(values, [names[position] for position in signals], layout=TIME_BY_REGION)


def read_results(variables: Mapping[str, Any]) -> Matrix:
    """From a file resultsROI_Subject*.mat. `Z` has a row for each source in `names`, and a column for each target in
    `names2`; the regions are those that are both."""
    sources, targets = ([str(name).strip() for name in _listed(variables[key])] for key in ("names", "names2"))
    values = np.asarray(variables["Z"])
    if values.ndim == 3:
        raise InputError("it holds the matrices of all subjects. Name each one's resultsROI_Subject*_Condition*.mat")
    regions = [name for name in sources if name in targets and not _NUISANCE.fullmatch(name)]
    if len(regions) < 2 or values.shape != (len(sources), len(targets)):
        raise InputError("it needs two or more regions that are both sources and targets. Make all regions sources")
    values = values[np.ix_([sources.index(name) for name in regions], [targets.index(name) for name in regions])]
    # Bivariate correlations are symmetric. The same variable holds regression coefficients, which are not z.
    return Matrix(values, tuple(regions), Z if are_mirrored(*triangles(values)) else "")


def _listed(cells: Any) -> list[Any]:
    """A cell array of one cell is read as that cell."""
    return cells if isinstance(cells, list) else [cells]


def _placed(names: list[str], centres: Any) -> list[bool] | None:
    """A covariate's centre is NaN. So is that of an empty region, which is known by its atlas, as in `atlas.FP r`."""
    if centres is None or len(centres) != len(names):
        return None
    has_centre = [np.size(centre) > 0 and bool(np.isfinite(centre).all()) for centre in centres]
    located = [name for name, has in zip(names, has_centre, strict=True) if has and not _NUISANCE.fullmatch(name)]
    atlases = tuple({name.partition(".")[0] + "." for name in located})
    return [has or name.startswith(atlases) for name, has in zip(names, has_centre, strict=True)] if located else None


def _by_session(values: np.ndarray, variables: Mapping[str, Any]) -> np.ndarray:
    """Condition000 numbers its sessions. Another condition's file holds them all too, with weights of 0 outside it."""
    if "data_sessions" in variables:
        return with_gaps(values, np.flatnonzero(np.diff(variables["data_sessions"])) + 1)
    weights = _listed(variables.get("conditionweights"))
    if np.size(weights[0]) != len(values):
        return values
    inside = np.flatnonzero(np.asarray(weights[0]) > 0)
    is_jump = np.diff(inside) != 1
    if len(weights) > _SCAN_NUMBERS:
        is_jump |= np.diff(np.asarray(weights[_SCAN_NUMBERS], dtype=float)[inside]) != 1
    if not len(inside):
        return np.full(values.shape, np.nan)
    return with_gaps(values[inside], np.flatnonzero(is_jump) + 1)
