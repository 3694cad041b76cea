"""Telling a connectivity matrix from the series that it was made from."""

import numpy as np

from neurocause.cohort.formats.axis_labels import numbering
from neurocause.cohort.formats.stored_series import Series
from neurocause.errors import InputError

_MIN_SIZE = 4
_ROUNDING = 0.02  # of the values' spread


def matrix_error(sign: str) -> InputError:
    return InputError(
        f"it holds a connectivity matrix ({sign}), not a time series. Name the series that it was made from, such "
        "as DPARSF's ROISignals, CONN's ROI_Subject*.mat, or a .netts or .ptseries.nii file"
    )


def require_no_matrix(series: Series) -> None:
    if sign := _sign_of_matrix(series):
        raise matrix_error(sign)


def _sign_of_matrix(series: Series) -> str:
    values, size = series.values, len(series.values)
    if values.shape != (size, size) or size < _MIN_SIZE:
        return ""
    rows, columns = np.triu_indices(size, 1)
    upper, lower = values[rows, columns], values[columns, rows]
    if _is_uniform(upper) and _is_uniform(lower):
        return ""
    if _is_uniform(upper) or _is_uniform(lower):
        return "one triangle of a square"
    both = np.isfinite(upper) & np.isfinite(lower)
    if both.any() and np.abs(upper[both] - lower[both]).max() < _ROUNDING * upper[both].std():
        return "square and symmetric"
    if _is_uniform(np.diag(values)):
        return "square, with one value along its diagonal"
    if series.names and series.names == series.row_names and not numbering(series.names):
        return "its rows and its columns have the same names"
    return ""


def _is_uniform(values: np.ndarray) -> bool:
    """What is not finite does not count: it marks a missing region, or Fisher's z of a perfect correlation."""
    finite = values[np.isfinite(values)]
    return not len(finite) or bool(finite.min() == finite.max())
