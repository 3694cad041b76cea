"""A ready-made region-by-region matrix as its file holds it."""

from dataclasses import dataclass

import numpy as np

from neurocause.errors import InputError

R, Z, OTHER = "r", "z", "other"  # correlations, Fisher's z of them, and any other measure


@dataclass(frozen=True)
class Matrix:
    """(regions, regions) `values`. `names` are those of both axes. `scale` is set only if the format states it."""

    values: np.ndarray
    names: tuple[str, ...] = ()
    scale: str = ""


def series_error(sign: str) -> InputError:
    """For a file of series in the column of matrices. `sign` says what shows it."""
    return InputError(
        f"it is not a region-by-region matrix ({sign}). If it is a time series, name it in the column timeseries"
    )
