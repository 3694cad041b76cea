"""An atlas's regions in a warped brain: their volumes, and their labels.

A warp places a border to within a millimetre or two, and the intensities place it exactly. So each region has a
territory that reaches a little beyond its label, and owns its own tissue there: a hippocampus the grey matter, and a
ventricle the fluid. Nuclei that are paler than grey matter keep to their labels, less any fluid.
"""

import functools
import itertools
import re

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from neurocause.cohort.formats.atlas import Atlas
from neurocause.errors import InputError
from neurocause.imaging.template import fine_template
from neurocause.imaging.tissues import FLUID, GREY, WHITE
from neurocause.imaging.volume import Volume, shift

_VENTRICLE = re.compile(r"ventricle|lat_vent|(^|_)horn|csf")
_SOLID = re.compile(
    r"thalam|caudate|putamen|pallid|accumbens|diencephalon|ventral_?dc|stem|forebrain|chiasm|white|callosum"
)
_BESIDE_THE_HORN = re.compile(r"hippocampus|amygdala")
_MOSTLY = 0.58
_GREY_REACH_MM, _NEAR_REACH_MM, _FLUID_REACH_MM = 4.0, 1.5, 8.0
_OPEN_FLUID, _PALE = 0.4, 0.75  # the template's intensities
_DETAILED_ML = 800
_IN_THE_BRAIN, _NO_FLUID, _MIDLINE_MM = 0.95, 0.7, 3.0


def label_regions(atlas: Atlas, points: np.ndarray, fractions: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """Each voxel's label, and each region's size in voxels.

    The warp takes the voxels to the (n, 3) `points` in MNI space, and they hold the (3, n) `fractions` of the tissues.
    """
    territories = _territories(atlas)
    nearest = territories.indices(points).round().astype(int)
    x, y, z = nearest.clip(0, np.array(territories.voxels.shape[1:])[:, None] - 1)
    owners = territories.voxels[:, x, y, z]
    # Beside the temporal horn, fluid and white matter mix to a trace of grey in many voxels, which would hide a loss.
    is_counted_whole = _named(atlas, _BESIDE_THE_HORN)[owners[GREY]]
    shares = fractions.copy()
    shares[GREY] = np.where(is_counted_whole, fractions[GREY] > _MOSTLY, fractions[GREY])
    owned = np.array([(shares * (owners == own)).sum(axis=0) for own in owners])
    labels = np.take_along_axis(owners, owned.argmax(axis=0)[None], axis=0)[0]
    return labels, np.bincount(owners.ravel(), shares.ravel(), len(atlas.names) + 1)[1:].tolist()


def is_ventricle(atlas: Atlas) -> np.ndarray:
    """By label, with 0 for the background."""
    return _named(atlas, _VENTRICLE)


def require_in_place(atlas: Atlas) -> None:
    """An atlas in another space, or mirrored, would still give volumes of a plausible size."""
    labels = Volume(atlas.labels, atlas.affine)
    points, found = labels.points(), atlas.labels[atlas.labels > 0]
    brightness, problems = fine_template().at(points), []
    if np.mean(brightness > 0) < _IN_THE_BRAIN:
        problems.append(f"{np.mean(brightness == 0):.0%} of it lies outside the template's brain")
    for label, name in enumerate(atlas.names, 1):
        if name.startswith("lateral_ventricle") and np.median(brightness[found == label]) > _NO_FLUID:
            problems.append(f"{name} does not lie in the template's ventricle")
        if side := {"left": -1, "right": 1}.get(name.rpartition("_")[2]):
            problems += (
                [f"{name} lies on the other side"] if side * points[found == label, 0].mean() < -_MIDLINE_MM else []
            )
    if problems:
        raise InputError(
            f"The anatomy atlas does not fit the ICBM152 2009 template: {problems[0]}. Give one in that space, and "
            "check its header and its table of names."
        )


def _named(atlas: Atlas, pattern: re.Pattern[str]) -> np.ndarray:
    return np.array([False, *(bool(pattern.search(name)) for name in atlas.names)])


@functools.lru_cache(1)
def _territories(atlas: Atlas) -> Volume:
    """(3, x, y, z) labels, one image for each tissue."""
    placed = _on_template(Volume(atlas.labels, atlas.affine))
    margin = int(np.ceil(_FLUID_REACH_MM / placed.sizes.min()))
    placed = placed.cropped(ndimage.find_objects((placed.voxels > 0).view(np.uint8))[0])
    placed = Volume(np.pad(placed.voxels, margin), placed.affine @ shift([-margin] * 3))
    labels = placed.voxels

    template = fine_template().onto(labels.shape, placed.affine)
    # A region whose name says nothing is known by what the template shows there.
    brightness = np.bincount(labels.ravel(), template.ravel()) / np.bincount(labels.ravel())
    is_fluid = is_ventricle(atlas) | (brightness < _OPEN_FLUID)
    is_solid = (_named(atlas, _SOLID) | (brightness > _PALE)) & ~is_fluid
    is_grey, is_near = ~is_fluid & ~is_solid, _named(atlas, _BESIDE_THE_HORN)
    is_fluid[0] = is_solid[0] = is_grey[0] = False

    grey, distance = _nearest(placed, (is_grey | is_solid)[labels])
    grey[(distance > np.where(is_near, _NEAR_REACH_MM, _GREY_REACH_MM)[grey]) | ~is_grey[grey]] = 0
    # Cisterns and sulci compete with the ventricles for fluid.
    dark = template < _OPEN_FLUID
    lining = ndimage.maximum_filter(is_fluid[labels], 2 * round(2 / placed.sizes.min()) + 1)
    fluid, distance = _nearest(placed, (is_fluid | (is_grey & ~is_near))[labels] | (dark & ~lining & (labels == 0)))
    fluid[(distance > _FLUID_REACH_MM) | ~is_fluid[fluid]] = 0

    owners = np.zeros((3, *labels.shape), labels.dtype)
    owners[FLUID], owners[WHITE] = fluid, labels * is_solid[labels]
    # What looks like grey matter within a ventricle is its choroid plexus.
    owners[GREY] = np.where(is_solid[labels] | (is_fluid[labels] & ~is_near[grey]), labels, grey)
    return placed.holding(owners)


def _nearest(labels: Volume, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each voxel, the label at the nearest of the `sources`, and the distance to it in millimetres."""
    if not sources.any():
        return np.zeros_like(labels.voxels), np.zeros(sources.shape)
    distance, places = ndimage.distance_transform_edt(~sources, labels.sizes, return_indices=True)
    return labels.voxels[tuple(places)], distance


def _on_template(atlas: Volume) -> Volume:
    """Copies of one atlas lie half a voxel apart, as a header may give a voxel's corner for its centre.

    That is a tenth of a hippocampus. Of those places, the one is taken at which the template is most even within the
    regions. An atlas of a few regions cannot tell, and stays where it is.
    """
    places = np.argwhere(atlas.voxels)
    if len(places) * atlas.voxel_ml < _DETAILED_ML:
        return atlas
    places = places[:: max(1, len(places) // 50_000)]
    labels, template = atlas.voxels[tuple(places.T)], fine_template().smoothed(2.5)

    def unevenness(affine: np.ndarray) -> float:
        values = template.at(apply_affine(affine, places))
        means = np.bincount(labels, values) / np.bincount(labels).clip(min=1)
        return float(np.square(values - means[labels]).mean())

    halves = itertools.product((0, -0.5, 0.5), repeat=3)
    return Volume(atlas.voxels, min((atlas.affine @ shift(list(half)) for half in halves), key=unevenness))
