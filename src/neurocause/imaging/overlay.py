"""The pictures by which a person judges an alignment and a hippocampus. All are (height, `WIDTH`, 3) pixels."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib import image
from scipy import ndimage

from neurocause.imaging.template import T1_GRID, template
from neurocause.imaging.volume import Volume

WIDTH = 912
# The axis that is held fixed and its MNI position: three axial cuts, one coronal and one sagittal.
_CUTS = ((2, -18.0), (2, 14.0), (2, 46.0), (1, -20.0), (0, -8.0))
_CLOSE_UP_MM = np.array([44, 64, 48])
_ZOOM = 3
_ORANGE, _BLUE, _GREEN, _YELLOW = (230, 159, 0), (86, 180, 233), (0, 200, 130), (240, 228, 66)

Outline = tuple[Volume, tuple[int, int, int]]


def overlay(scan: Volume, found: Volume | None = None, cranium: Volume | None = None) -> np.ndarray:
    """A scan in MNI space, with its left on the left, at one pixel per millimetre.

    Orange outlines the template's brain and ventricles, blue the mask `found`, and green the `cranium`.
    """
    mni = template()
    masks = (found, _BLUE), (mni.t1.holding(mni.brain.voxels & ~mni.ventricles.voxels), _ORANGE), (cranium, _GREEN)
    outlines = [(mask, colour) for mask, colour in masks if mask]
    axes = [np.arange(low, high) + 0.5 for low, high in zip(T1_GRID.view.low, T1_GRID.view.high, strict=True)]
    panels = []
    for axis, position in _CUTS:
        panel = _panel(scan, _plane(axes, axis, position), outlines)
        spare = round(T1_GRID.view.extent.max()) - len(panel)
        panels.append(np.pad(panel, ((spare // 2, spare - spare // 2), (0, 0), (0, 0))))
    return np.hstack(panels)


def close_ups(scan: Volume, hippocampi: Sequence[Volume], ventricles: Volume) -> np.ndarray:
    """Of the left hippocampus, then the right: its head and body from behind, and its length from the side.

    All are in MNI space. Yellow outlines the masks of the `hippocampi`, and blue that of the `ventricles`.
    """
    panels = []
    for hippocampus in hippocampi:
        points = hippocampus.points()
        starts = points.mean(axis=0) - _CLOSE_UP_MM / 2
        axes = [start + np.arange(size * _ZOOM) / _ZOOM for start, size in zip(starts, _CLOSE_UP_MM, strict=True)]
        head, body = np.percentile(points[:, 1], [80, 35])
        for axis, position in (1, head), (1, body), (0, np.median(points[:, 0])):
            panels.append(_panel(scan, _plane(axes, axis, position), [(ventricles, _BLUE), (hippocampus, _YELLOW)]))
            panels[-1][:, -2:] = panels[-1][:2] = 0
    return np.hstack(panels)


def as_jpeg(*pictures: np.ndarray) -> bytes:
    """One above the other."""
    file = io.BytesIO()
    image.imsave(file, np.vstack(pictures), format="jpeg", pil_kwargs={"quality": 85, "subsampling": 0})
    return file.getvalue()


def _plane(axes: list[np.ndarray], fixed: int, position: float) -> np.ndarray:
    """(rows, columns, 3) points, with the first row at the top."""
    axes = [np.array([position]) if axis == fixed else own for axis, own in enumerate(axes)]
    return np.rot90(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).squeeze(fixed))


def _panel(scan: Volume, plane: np.ndarray, outlines: Sequence[Outline]) -> np.ndarray:
    inside = scan.at(template().brain.thinned(8).points())
    low, high = min(0.0, float(inside.min())), float(np.percentile(inside, 99))
    grey = ((_cut(scan, plane) - low) / (1.1 * (high - low) or 1)).clip(0, 1)
    panel = np.repeat((255 * grey).astype(np.uint8)[..., None], 3, axis=-1)
    for mask, colour in outlines:
        filled = _cut(mask, plane) > 0.5
        panel[filled & ~ndimage.binary_erosion(filled)] = colour
    return panel


def _cut(volume: Volume, plane: np.ndarray) -> np.ndarray:
    points = plane.reshape(-1, 3)
    return (volume.at(points) * volume.covers(points)).reshape(plane.shape[:2])
