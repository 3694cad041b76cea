"""From a brain that an affine has aligned, to its volumes, its labels and its map of grey matter."""

import itertools
from dataclasses import dataclass

import numpy as np
import torch
from nibabel.affines import apply_affine
from scipy import ndimage

from neurocause.cohort.formats.atlas import Atlas
from neurocause.imaging.intracranial import cranium_of
from neurocause.imaging.lattice import sampled
from neurocause.imaging.regions import label_regions
from neurocause.imaging.template import BOLD_GRID, GREY_GRID
from neurocause.imaging.tissues import FLUID, GREY, WHITE, tissue_fractions, tissue_template
from neurocause.imaging.volume import Volume
from neurocause.imaging.warp import Warp, warp_to_template

_FINEST_MM = 1.0


@dataclass(frozen=True)
class Morphometry:
    """What a T1 shows of a brain's anatomy.

    Parameters
    ----------
    volumes : millilitres, by the names of the columns of volumes.tsv
    cranium : Volume in the scan's space: the share of each voxel that lies within the skull
    has_skull : bool
        Without one, the brain's envelope stands in for it.
    grey : (x, y, z) on `GREY_GRID`
        Modulated: the millilitres of the person's grey matter in each millilitre of the template.
    labels : Volume in the scan's space, in which k is the atlas's region `names[k - 1]`; None without an atlas
    offsets : (3, x, y, z) on `BOLD_GRID`
        What the warp adds to a point in MNI space, in millimetres, before the affine takes it to the scan.
    measures : those of quality control, by name
    """

    volumes: dict[str, float]
    cranium: Volume
    has_skull: bool
    grey: np.ndarray
    labels: Volume | None
    offsets: np.ndarray
    measures: dict[str, float]


def measure_anatomy(
    head: Volume, brain: Volume, to_scan: np.ndarray, atlas: Atlas | None, device: torch.device
) -> Morphometry:
    """`brain` is the `head`'s, without bias and zero around it. `to_scan` is the affine from MNI space to both."""
    brain = _with_cubic_voxels(brain)
    warped, template = warp_to_template(brain, to_scan, device), tissue_template(device)
    inside = torch.from_numpy(brain.voxels > 0).to(device)
    in_mni = warped.warp.in_mni(torch.nonzero(inside).T.float())
    prior = sampled(template.fractions, in_mni, np.linalg.inv(template.affine))
    fractions, points = tissue_fractions(warped.image[0][inside], prior).cpu().numpy(), in_mni.T.cpu().numpy()

    # The head keeps its shading, so its levels are its own.
    as_scanned = head.at(brain.points()[::8])
    fluid, white = (np.median(as_scanned[fractions[k, ::8] >= np.quantile(fractions[k], 0.99)]) for k in (FLUID, WHITE))
    cranium, has_skull = cranium_of(head, _filled(brain, fractions[FLUID] < 0.5), fluid, white)
    icv = float(cranium.voxels.sum()) * cranium.voxel_ml
    grey_ml, white_ml = (float(fractions[k].sum(dtype=float)) * brain.voxel_ml for k in (GREY, WHITE))
    volumes = {"icv_ml": icv, "grey_ml": grey_ml, "white_ml": white_ml, "csf_ml": icv - grey_ml - white_ml}
    labels = None
    if atlas:
        found, sizes = label_regions(atlas, points, fractions)
        volumes |= {f"{name}_ml": size * brain.voxel_ml for name, size in zip(atlas.names, sizes, strict=True)}
        labels = _filled(brain, found)
    grey = _modulated(_filled(brain, fractions[GREY]), warped.warp)
    measures = {"warp_fit": warped.fit, "least_jacobian": warped.least_jacobian}
    return Morphometry(volumes, cranium, has_skull, grey, labels, _offsets(warped.warp), measures)


def _with_cubic_voxels(brain: Volume) -> Volume:
    """Along its own axes, and by cubic splines, so that a scan is blurred as little as can be."""
    size = max(_FINEST_MM, float(brain.sizes.min()))
    steps = np.where(np.isclose(brain.sizes, size, rtol=0.01), 1, size / brain.sizes)
    if (steps == 1).all():
        return brain.holding(brain.voxels.astype(np.float32))
    stack = np.stack([brain.voxels, brain.voxels > 0]).astype(np.float32)
    for length, step in zip(brain.voxels.shape, steps, strict=True):
        units = ndimage.gaussian_filter1d(np.eye(length), max(step - 1, 1e-3) / 2, mode="nearest")
        wanted = np.arange(0, length - 0.5, step)
        weights = np.array([ndimage.map_coordinates(unit, [wanted], mode="nearest") for unit in units], np.float32)
        stack = np.tensordot(stack, weights, (1, 0))
    voxels, mask = stack
    return Volume(np.where(mask > 0.5, voxels.clip(min=1e-6), 0), brain.affine @ np.diag([*steps, 1]))


def _filled(brain: Volume, values: np.ndarray) -> Volume:
    voxels = np.zeros(brain.voxels.shape, values.dtype)
    voxels[brain.voxels > 0] = values
    return brain.holding(voxels)


def _modulated(grey: Volume, warp: Warp) -> np.ndarray:
    """Each voxel's grey matter is shared among the eight voxels around its place in MNI space, so none is lost."""
    parts = int(np.ceil(grey.sizes[0] / 1.3))  # a large voxel goes in parts, or it would leave gaps
    places = np.argwhere(grey.voxels > 1e-3)
    amounts = np.tile(grey.voxels[tuple(places.T)], parts**3) * grey.voxel_ml / parts**3
    within = (np.indices([parts] * 3).reshape(3, -1, 1) + 0.5) / parts - 0.5
    positions = warp.displacement.new_tensor((places.T[:, None] + within).reshape(3, -1))
    empty = Volume(np.zeros(GREY_GRID.shape), GREY_GRID.affine)
    there = empty.indices(warp.in_mni(positions).T.cpu().numpy()).astype(np.float32)
    low = np.floor(there)
    first = np.ravel_multi_index(
        tuple(low.astype(int).clip(0, np.array(GREY_GRID.shape)[:, None] - 2)), GREY_GRID.shape
    )
    shares, total = (1 - (there - low), there - low), empty.voxels.ravel()
    for x, y, z in itertools.product((0, 1), repeat=3):
        corner = first + np.ravel_multi_index((x, y, z), GREY_GRID.shape)
        total += np.bincount(corner, amounts * shares[x][0] * shares[y][1] * shares[z][2], len(total))
    return (total.reshape(GREY_GRID.shape) / empty.voxel_ml).astype(np.float32)


def _offsets(warp: Warp) -> np.ndarray:
    points = apply_affine(BOLD_GRID.affine, np.indices(BOLD_GRID.shape).reshape(3, -1).T)
    in_brain = warp.in_brain(warp.displacement.new_tensor(points.T)).T.cpu().numpy()
    return (apply_affine(warp.to_mni, in_brain) - points).T.reshape(3, *BOLD_GRID.shape).astype(np.float32)
