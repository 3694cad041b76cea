"""Telling a connectivity matrix from the series that it was made from."""

import numpy as np

from neurocause.cohort.formats.axis_labels import numbering
from neurocause.cohort.formats.stored_series import Series
from neurocause.errors import InputError

_MIN_SIZE = 4
_ROUNDING = 0.02  # of the values' spread
_LOWEST_CAP, _HIGHEST_CAP = 2.6, 20.0  # Fisher's z of 0.99, and of the last float below 1


def matrix_error(sign: str) -> InputError:
    """For a matrix in the column of series. `sign` says what shows it."""
    return InputError(
        f"it holds a connectivity matrix ({sign}), not a time series. Name it in the column connectivity, or name the "
        "series that it was made from, such as DPARSF's ROISignals, CONN's ROI_Subject*.mat, or a .netts or "
        ".ptseries.nii file"
    )


def require_no_matrix(series: Series) -> None:
    """Refuse a table that is a matrix by its numbers or its names."""
    if sign := sign_of_matrix(series):
        raise matrix_error(sign)


def sign_of_matrix(series: Series) -> str:
    """What shows that a table is a matrix; empty if nothing does."""
    values, size = series.values, len(series.values)
    if values.shape != (size, size) or size < _MIN_SIZE:
        return ""
    upper, lower = triangles(values)
    if _is_uniform(upper) and _is_uniform(lower):
        return ""
    if _is_uniform(upper) or _is_uniform(lower):
        return "one triangle of a square"
    if are_mirrored(upper, lower):
        return "square and symmetric"
    if _is_uniform(np.diag(values)):
        return "square, with one value along its diagonal"
    if series.names and series.names == series.row_names and not numbering(series.names):
        return "its rows and its columns have the same names"
    return ""


def triangles(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (pairs,) values above the diagonal of a square, and those of the same pairs below it."""
    rows, columns = np.triu_indices(len(values), 1)
    return values[rows, columns], values[columns, rows]


def are_mirrored(upper: np.ndarray, lower: np.ndarray) -> bool:
    """Whether two (pairs,) triangles are equal, but for rounding."""
    both = np.isfinite(upper) & np.isfinite(lower)
    return bool(both.any() and np.abs(upper[both] - lower[both]).max() <= _ROUNDING * upper[both].std())


def is_diagonal(values: np.ndarray) -> bool:
    """Whether these are regions' ties with themselves: one value, but for missing regions' zeros."""
    return _is_uniform(values[values != 0].round(4)) or is_fisher_of_one(values[np.nan_to_num(values) != 0])


def is_fisher_of_one(values: np.ndarray) -> bool:
    """Fisher's z of 1 is infinite, or about 18 by rounding. Workbench and AFNI cap it, at 7.25 and 4."""
    is_capped = _is_uniform(values.round(2)) and np.all((values > _LOWEST_CAP) & (values < _HIGHEST_CAP))
    return bool(len(values) and (is_capped or (np.isposinf(values).any() and np.all(values > _LOWEST_CAP))))


def _is_uniform(values: np.ndarray) -> bool:
    """What is not finite does not count: it marks a missing region, or Fisher's z of a perfect correlation."""
    finite = values[np.isfinite(values)]
    return not len(finite) or bool(finite.min() == finite.max())
