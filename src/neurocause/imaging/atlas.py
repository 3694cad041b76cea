"""What plots and rankings need to know about regions."""

from collections.abc import Sequence

import numpy as np

from neurocause.cohort.cohort import Schema
from neurocause.cohort.formats.atlas import Atlas, fetch_aal, local_aal
from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.cohort.places import centres_in
from neurocause.imaging.grid import BRAIN_LEVEL, Grid
from neurocause.imaging.volume import Volume

__all__ = ["fetch_aal", "fits", "known_atlas", "labels_on", "region_centres"]
_INSIDE = 0.9
_BOX_OF_MNI = FieldOfView((-90, -126, -72), (90, 90, 108))
Regions = tuple[np.ndarray, list[str]]  # labels on a grid, and their names


def known_atlas(schema: Schema | None = None) -> Atlas | None:
    """The atlas that made a cohort's series, or else a local AAL-116. Nothing is downloaded."""
    return _carried(schema) or local_aal()


def region_centres(regions: Sequence[str], schema: Schema | None = None) -> np.ndarray | None:
    """(regions, 3) in MNI millimetres, if all are names, or all are codes, of the schema's atlas or a local AAL-116."""
    for find in (lambda: _carried(schema), local_aal):
        if (atlas := find()) and (centres := centres_in(atlas, regions)) is not None:
            return centres
    return None


def labels_on(grid: Grid, atlas: Atlas) -> Regions:
    """Labels of `grid.shape`, in which k is the region `names[k - 1]` and 0 is none; and the names.

    The grid must be in MNI space. A region smaller than its voxels may get none.
    """
    return Volume(atlas.labels, atlas.affine).onto(grid.shape, grid.affine, order=0), atlas.names


def atlas_of_volumes(schema: Schema) -> Atlas | None:
    """The one by which a cohort's anatomy was measured, or else another that is at hand."""
    made = schema.prepared.get("t1w")
    return (made and made.atlas) or known_atlas(schema)


def regions_on(grid: Grid, schema: Schema) -> Regions | None:
    """If the `grid` covers MNI space and there is an atlas. Check that it `fits` the brain too."""
    atlas = atlas_of_volumes(schema) if grid.view.matches(_BOX_OF_MNI) else None
    return labels_on(grid, atlas) if atlas else None


def fits(brain: np.ndarray, labels: np.ndarray) -> bool:
    """Whether an atlas lies within this brain. Another template can have the same box and another origin."""
    return bool((brain[labels > 0] > BRAIN_LEVEL).mean() >= _INSIDE)


def _carried(schema: Schema | None) -> Atlas | None:
    made = schema.prepared.get("timeseries") if schema else None
    return made.atlas if made else None
