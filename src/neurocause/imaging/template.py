"""The MNI template that comes with nilearn (ICBM152 2009a, symmetric), and the grids on which results are written."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np
from nibabel.affines import apply_affine
from nilearn import datasets
from scipy import ndimage

from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.imaging.grid import PAPER_SHAPE, Grid
from neurocause.imaging.volume import Volume

T1_GRID = Grid(FieldOfView((-88.0, -122.0, -80.0), (88.0, 86.0, 96.0)), PAPER_SHAPE)
BOLD_GRID = Grid(FieldOfView((-88.5, -121.5, -79.5), (88.5, 85.5, 94.5)), (59, 69, 58))  # 3 mm
GREY_GRID = Grid(T1_GRID.view, (88, 104, 88))  # 2 mm
_BRAIN_LEVEL = 0.2  # as in nilearn's load_mni152_brain_mask
_PADDING = 8  # voxels of 2 mm; the brain stem touches the lower edge


@dataclass(frozen=True)
class Template:
    """At 2 mm. `white` and `ventricles` are their cores, which stay clear of grey matter in most people."""

    t1: Volume
    brain: Volume
    white: Volume
    ventricles: Volume


@functools.cache
def fine_template() -> Volume:
    """The T1 at 1 mm."""
    image = datasets.load_mni152_template(resolution=1)
    return Volume(np.asarray(image.dataobj, dtype=np.float32), image.affine)


def tissue_map(tissue: Literal["grey", "white"]) -> Volume:
    """How much of each 1 mm voxel it fills."""
    load = datasets.load_mni152_gm_template if tissue == "grey" else datasets.load_mni152_wm_template
    image = load(resolution=1)
    return Volume(np.asarray(image.dataobj, dtype=np.float32), image.affine)


@functools.cache
def template() -> Template:
    t1 = _padded(fine_template().thinned(2))
    brain = ndimage.binary_fill_holes(t1.voxels > _BRAIN_LEVEL)
    white = _padded(tissue_map("white").thinned(2))
    x, y, z = apply_affine(t1.affine, np.indices(brain.shape).T).T
    # The lateral ventricles are the two largest dark spaces in this box, which leaves out the midline.
    spaces, _ = ndimage.label(
        (t1.voxels < 0.42) & (abs(x) > 1) & (abs(x) < 30) & (abs(y + 8) < 38) & (abs(z - 19) < 12)
    )
    largest = 1 + np.argsort(np.bincount(spaces.ravel())[1:])[-2:]
    core = ndimage.binary_erosion(white.voxels > 0.9, iterations=2)
    return Template(t1, t1.holding(brain), t1.holding(core), t1.holding(np.isin(spaces, largest)))


def _padded(volume: Volume) -> Volume:
    affine = volume.affine.copy()
    affine[2, 3] -= _PADDING * affine[2, 2]
    return Volume(np.pad(volume.voxels, ((0, 0), (0, 0), (_PADDING, 0))), affine)
