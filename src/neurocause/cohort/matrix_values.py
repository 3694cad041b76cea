"""From the numbers in a matrix's file to a network: row = source, no diagonal, and NaN for a missing region."""

from dataclasses import dataclass

import numpy as np

from neurocause.cohort.formats.matrices import are_mirrored, triangles
from neurocause.cohort.formats.stored_matrix import Z
from neurocause.cohort.matrix_keys import COLUMNS

SYMMETRIC, TRIANGLE, DIRECTED, EMPTY = "symmetric", "triangle", "directed", "empty"
_SPARSE = 0.2  # of the pairs are zero


@dataclass(frozen=True)
class Reading:
    """How one file becomes a network: the position in it of each of the cohort's regions, the `scale` on which it is
    stored, and its `source_axis` if it is directed."""

    order: tuple[int, ...]
    scale: str
    source_axis: str = ""

    @property
    def directed(self) -> bool:
        return bool(self.source_axis)

    def network(self, stored: np.ndarray) -> np.ndarray:
        """(regions, regions) in single precision, from a file's square. Fisher's z becomes r."""
        values = stored if self.directed else mirrored(stored)
        values = values[np.ix_(self.order, self.order)]
        if self.source_axis == COLUMNS:
            values = values.T
        values = np.tanh(values) if self.scale == Z else values.copy()
        missing = missing_regions(values)
        np.fill_diagonal(values, 0)
        values[missing, :] = values[:, missing] = np.nan
        with np.errstate(over="ignore"):  # screening refuses what is not finite
            return np.ascontiguousarray(values, dtype=np.float32)


def symmetry(values: np.ndarray) -> str:
    """Whether a square is `symmetric`, fills one `triangle`, is `directed`, or is `empty` off its diagonal."""
    upper, lower = triangles(values)
    filled = [triangle for triangle in (upper, lower) if not _is_blank(triangle).all()]
    if len(filled) < 2:
        return TRIANGLE if filled else EMPTY
    return SYMMETRIC if are_mirrored(upper, lower) else DIRECTED


def mirrored(values: np.ndarray) -> np.ndarray:
    """The whole of an undirected square, of which one triangle may be empty."""
    if _is_blank(triangles(values)[0]).all():
        values = values.T
    return np.where(np.tri(len(values), dtype=bool), values.T, values)


def missing_regions(values: np.ndarray) -> np.ndarray:
    """(regions,): those with no value but NaN or zero. In a sparse matrix, zeros are a region with no links."""
    links = np.where(np.eye(len(values), dtype=bool), np.nan, values)
    unknown, blank = (each.all(axis=0) & each.all(axis=1) for each in (np.isnan(links), _is_blank(links)))
    others = links[np.ix_(~blank, ~blank)]
    is_sparse = np.sum(others == 0) > _SPARSE * np.sum(~np.isnan(others))
    return np.asarray(unknown if is_sparse else blank)


def without_gaps(network: np.ndarray) -> np.ndarray:
    """A symmetric (regions, regions) like a series' correlations. A gap has the mean of the rest, and says nothing."""
    matrix = (network + network.T).astype(np.float64) / 2
    upper, _ = triangles(matrix)
    known = upper[~np.isnan(upper)]
    if not len(known):
        return np.zeros(matrix.shape)
    np.fill_diagonal(matrix, known.max())
    return np.where(np.isnan(matrix), known.mean(), matrix)


def _is_blank(values: np.ndarray) -> np.ndarray:
    return np.isnan(values) | (values == 0)
