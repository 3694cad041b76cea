"""Intracranial volume: the space within the skull, which stays as it is when the brain shrinks.

The brain's sulci are closed over, which gives its envelope. Then, patch by patch, the head's intensity is followed
outwards from the envelope. It falls through cortex and fluid to the bone, which is darkest, and rises in marrow and
scalp. The skull's inner face lies where the last fall is half done. Where fluid is as dark as bone, that fall would be
the brain's own edge, so the face is never put further than a usual thickness of bone from the rise.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import distance

from neurocause.imaging.volume import Volume, shift

_VOXEL_MM = 2.0
_CLOSING_MM = 12.0
_PATCH_MM = 14.0
_STEP_MM = 0.5
_DEPTHS = np.arange(-3, 18, _STEP_MM)
_USUAL_GAP_MM = 3.0  # between the envelope and the skull, as found in healthy adults
_DARK_BONE_MM = 4.5
_RISE_SHARE = 0.5
_SCALP = 0.35  # of white matter's intensity
_LEAST_SCALP_SHARE = 0.1


def cranium_of(head: Volume, tissue: Volume, fluid: float, white: float) -> tuple[Volume, bool]:
    """The share of each voxel that lies within the skull, and whether there is one. If not, the usual gap is assumed.

    `tissue` masks the grey and white matter. `fluid` and `white` are those intensities in the `head`.
    """
    depth = _envelope_depth(tissue)
    skull = _inner_skull(head, depth, fluid, white)
    within = (0.5 + ((_USUAL_GAP_MM if skull is None else skull) - depth.voxels) / _VOXEL_MM).clip(0, 1)
    return depth.holding(within), skull is not None


def _envelope_depth(brain: Volume) -> Volume:
    """Each voxel's distance from the brain's envelope in millimetres, negative within it."""
    margin = _CLOSING_MM + _DEPTHS[-1]
    affine = brain.affine @ np.diag([*(_VOXEL_MM / brain.sizes), 1]) @ shift([-margin / _VOXEL_MM] * 3)
    shape = tuple(np.ceil((brain.voxels.shape * brain.sizes + 2 * margin) / _VOXEL_MM).astype(int))
    inside = brain.holding((brain.voxels > 0).astype(np.float32)).onto(shape, affine) > 0.5
    grown = ndimage.binary_fill_holes(ndimage.distance_transform_edt(~inside, _VOXEL_MM) <= _CLOSING_MM)
    closed = ndimage.distance_transform_edt(grown, _VOXEL_MM) > _CLOSING_MM
    outside, within = (ndimage.distance_transform_edt(mask, _VOXEL_MM) for mask in (~closed, closed))
    depth = np.where(closed, _VOXEL_MM / 2 - within, outside - _VOXEL_MM / 2)
    return Volume(depth, affine).smoothed(2 * _VOXEL_MM)


def _inner_skull(head: Volume, depth: Volume, fluid: float, white: float) -> np.ndarray | None:
    """For each voxel of `depth`, how far beyond the envelope the skull begins there. None if the head has no scalp."""
    surface = depth.holding(np.abs(depth.voxels) <= _VOXEL_MM / 2)
    points = surface.points()
    normals = np.column_stack([component.voxels[surface.voxels] for component in depth.gradient()])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-6)
    points -= normals * depth.voxels[surface.voxels][:, None]
    rays = np.array([head.at(points + each * normals) for each in _DEPTHS])
    if np.mean(rays[_DEPTHS > 6].max(axis=0) > _SCALP * white) < _LEAST_SCALP_SHARE:
        return None

    cells = np.argwhere(surface.voxels) * _VOXEL_MM // _PATCH_MM
    places, patch = np.unique(cells, axis=0, return_inverse=True)
    profiles = np.array([np.bincount(patch, values) for values in rays]) / np.bincount(patch)
    found = np.array([_bone_begins(profile, fluid, white) for profile in profiles.T])
    # A venous sinus, an opening or an air cell misleads one patch, but not most of those around it.
    are_near = distance.cdist(places, places, "chebyshev") <= 1
    offsets = np.zeros(surface.voxels.shape, np.float32)
    offsets[surface.voxels] = np.array([np.median(found[near]) for near in are_near])[patch]
    total, share = (depth.holding(each).smoothed(_PATCH_MM).voxels for each in (offsets, surface.voxels))
    return total / share.clip(min=1e-9)


def _bone_begins(profile: np.ndarray, fluid: float, white: float) -> float:
    """The depth of the skull's inner face in a patch's `profile`."""
    rise = (profile - np.minimum.accumulate(profile)) * (_DEPTHS > 0)
    enough = np.clip(_RISE_SHARE * rise.max(), 0.05 * white, 0.3 * white)
    if rise.max() <= enough:
        return _USUAL_GAP_MM
    # The search for bone ends at the marrow or scalp, or the air beyond them would be darker still.
    end = int(np.argmax(rise > enough))
    bone = int(np.argmin(profile[:end]))
    level = profile[bone] + max((fluid - profile[bone]) / 2, 0.03 * white)
    brighter = np.flatnonzero(profile[:bone] > level)
    fall = _crossing(profile, brighter[-1], level) if len(brighter) else 0.0
    return max(0.0, fall, _crossing(rise, end - 1, enough) - _DARK_BONE_MM)


def _crossing(profile: np.ndarray, before: int, level: float) -> float:
    share = (level - profile[before]) / (profile[before + 1] - profile[before])
    return float(_DEPTHS[before] + _STEP_MM * share)
