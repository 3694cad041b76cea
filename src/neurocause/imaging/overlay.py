"""The picture by which a person judges an alignment."""

import io

import numpy as np
from matplotlib import image
from scipy import ndimage

from neurocause.imaging.template import T1_GRID, template
from neurocause.imaging.volume import Volume

# The axis that is held fixed and its MNI position: three axial cuts, one coronal and one sagittal.
_CUTS = ((2, -18.0), (2, 14.0), (2, 46.0), (1, -20.0), (0, -8.0))
_ORANGE, _BLUE = (230, 159, 0), (86, 180, 233)


def overlay(scan: Volume, found: Volume | None = None) -> bytes:
    """A JPEG of a scan in MNI space, with its left on the left, at one pixel per millimetre.

    Orange outlines the template's brain and ventricles, and blue the mask `found`.
    """
    mni = template()
    outlines = [(mni.t1.holding(mni.brain.voxels & ~mni.ventricles.voxels), _ORANGE)]
    outlines = [(found, _BLUE), *outlines] if found else outlines
    inside = scan.at(mni.brain.thinned(8).points())
    low, high = min(0.0, float(inside.min())), float(np.percentile(inside, 99))
    panels = []
    for axis, position in _CUTS:
        grey = ((_cut(scan, axis, position) - low) / (1.1 * (high - low) or 1)).clip(0, 1)
        panel = np.repeat((255 * grey).astype(np.uint8)[..., None], 3, axis=-1)
        for mask, colour in outlines:
            filled = _cut(mask, axis, position) > 0.5
            panel[filled & ~ndimage.binary_erosion(filled)] = colour
        spare = round(T1_GRID.view.extent.max()) - len(panel)
        panels.append(np.pad(panel, ((spare // 2, spare - spare // 2), (0, 0), (0, 0))))
    file = io.BytesIO()
    image.imsave(file, np.hstack(panels), format="jpeg", pil_kwargs={"quality": 85, "subsampling": 0})
    return file.getvalue()


def _cut(volume: Volume, axis: int, position: float) -> np.ndarray:
    axes = [np.arange(low, high) + 0.5 for low, high in zip(T1_GRID.view.low, T1_GRID.view.high, strict=True)]
    axes[axis] = np.array([position])
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).squeeze(axis)
    points = grid.reshape(-1, 3)
    return np.rot90((volume.at(points) * volume.covers(points)).reshape(grid.shape[:2]))
