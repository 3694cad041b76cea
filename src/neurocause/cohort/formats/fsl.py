"""What `fslmeants --showall` writes: each voxel's three coordinates, and then its series."""

from collections.abc import Sequence

import numpy as np

from neurocause.cohort.formats.series_cells import are_whole, to_numbers

COORDINATES = 3
_MIN_VOXELS = 10  # fewer whole numbers could be in order by chance


def voxel_names(lines: Sequence[Sequence[str]]) -> list[str]:
    """A name for each column, if the first three lines are coordinates; or else none."""
    axes = lines[:COORDINATES]
    if len(lines) <= COORDINATES or not all(all(axis) and are_whole(axis) for axis in axes):
        return []
    x, y, z = places = np.array([to_numbers(axis) for axis in axes], dtype=int)
    names = ["voxel_{}_{}_{}".format(*place) for place in places.T]
    # Two lines of zeros are censored frames under a header of codes.
    if len(set(names)) < len(x) or places.min() < 0 or not (y.any() or z.any()):
        return []
    is_slice_by_slice = len(z) >= _MIN_VOXELS and np.all(np.diff(z) >= 0) and len(set(z)) < len(z)
    return names if is_slice_by_slice or not all(map(are_whole, lines[COORDINATES:])) else []
