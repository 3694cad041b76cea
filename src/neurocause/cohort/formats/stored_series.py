"""A region series as its file holds it, before the cohort has shown which axis is time."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from neurocause.cohort.formats.axis_labels import jumps
from neurocause.cohort.series import MAX_REGIONS, MAX_TIME_POINTS
from neurocause.errors import InputError

Layout = Literal["time-by-region", "region-by-time"]
TIME_BY_REGION: Layout = "time-by-region"
REGION_BY_TIME: Layout = "region-by-time"
SPARE_LINES = 20  # for titles, a header and a column of row numbers


@dataclass(frozen=True)
class Series:
    """`names` label the columns. `layout` is set only if the format or the labels leave no doubt."""

    values: np.ndarray
    names: list[str] | None = None
    row_names: list[str] | None = None
    layout: Layout | None = None

    def by_time(self, transposed: bool) -> np.ndarray:
        """Time by region. Where the frames are numbered, a gap stands for those that were cut out."""
        values, frames = (self.values.T, self.names) if transposed else (self.values, self.row_names)
        return with_gaps(values, jumps(frames)) if frames else values


def with_gaps(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Put a censored frame before each row in `starts`, so that no lag reaches across."""
    return np.insert(values.astype(float), starts, np.nan, axis=0) if len(starts) else values


def require_within_limits(*shape: int) -> None:
    """Whichever axis is time."""
    if min(shape) > MAX_REGIONS + SPARE_LINES or max(shape) > MAX_TIME_POINTS + SPARE_LINES:
        raise InputError(
            f"it is beyond the limits of {MAX_REGIONS:,} regions and {MAX_TIME_POINTS:,} time points. "
            "Supply region averages, or shorten it"
        )
