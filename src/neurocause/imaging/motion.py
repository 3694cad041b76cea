"""Head motion within a run: estimating it, and summing it up."""

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurocause.cohort.formats.headers import FailedScan
from neurocause.imaging.brain import NO_HEAD
from neurocause.imaging.registration import RIGID, jacobian, transform
from neurocause.imaging.volume import Volume

_MILLIMETRES = np.repeat([1, 50], 3)  # per unit of each parameter, with rotations as arcs at 50 mm
_PRINCIPAL_SHARE = 0.95
_FWHM = 5.0
_POINTS = 12_000
_STEPS = 30
_SETTLED_MM = 0.005


def realign(run: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """(volumes, 4, 4): where each position of a typical volume lies in every volume of `run` (volumes, x, y, z).

    Least squares by inverse-compositional Gauss–Newton steps, for which only the reference's gradient is needed.
    """
    sparse = run[:, ::2, ::2, ::2].reshape(len(run), -1)
    typical = int(np.abs(sparse - np.median(sparse, axis=0)).sum(axis=1).argmin())
    reference = Volume(run[typical], affine).smoothed(_FWHM)
    points = reference.holding(ndimage.binary_dilation(foreground(reference.voxels))).points()
    # The outermost slices change as anatomy moves in and out of view.
    points = points[reference.covers(points, margin=-1.5)]
    if len(points) < _POINTS / 50:
        raise FailedScan(NO_HEAD)
    points = points[np.sort(np.random.default_rng(0).permutation(len(points))[:_POINTS])]
    pivot, values = points.mean(axis=0), reference.at(points)
    slopes = np.column_stack([component.at(points) for component in reference.gradient()])
    # The last column takes up a change of overall brightness.
    design = np.column_stack([jacobian(slopes, points - pivot, RIGID), values])

    matrices = np.tile(np.eye(4), (len(run), 1, 1))
    for order in (range(typical + 1, len(run)), range(typical - 1, -1, -1)):
        matrix = np.eye(4)
        for number in order:
            volume = Volume(run[number], affine).smoothed(_FWHM)
            spline = ndimage.spline_filter(volume.voxels, 2, np.float32, mode="mirror")
            for _ in range(_STEPS):
                there = apply_affine(matrix, points)
                seen = volume.covers(there, margin=-0.5)
                found = ndimage.map_coordinates(
                    spline, volume.indices(there[seen]), order=2, mode="mirror", prefilter=False
                )
                *step, gain = np.linalg.lstsq(design[seen].T @ design[seen], design[seen].T @ found)[0]
                if gain < 0.2:
                    raise FailedScan("a volume is blank, or the head has left the field of view")
                step = np.array(step) / gain
                matrix = matrix @ transform(-step, RIGID, pivot)
                if np.abs(step * _MILLIMETRES).max() < _SETTLED_MM:
                    break
            matrices[number] = matrix
    return matrices


def foreground(voxels: np.ndarray) -> np.ndarray:
    """The bright part of a BOLD volume, which is mostly brain."""
    return voxels > 0.3 * np.percentile(voxels, 98)


def parameters(matrices: np.ndarray, pivot: np.ndarray) -> np.ndarray:
    """(volumes, 6) as in fMRIPrep's `MOTION`: how the head has moved since the first volume, turning about `pivot`."""
    since_first = matrices @ np.linalg.inv(matrices[0])
    start = matrices[0] @ [*pivot, 1]
    return np.column_stack(
        [(since_first @ start - start)[:, :3], Rotation.from_matrix(since_first[:, :3, :3]).as_euler("xyz")]
    )


def framewise_displacement(motion: np.ndarray) -> np.ndarray:
    """(volumes,): the sum of the six changes, in millimetres (Power et al. 2012). NaN for the first volume.

    `motion` is (volumes, 6): three shifts in millimetres, then three rotations in radians.
    """
    return np.append(np.nan, np.abs(np.diff(motion, axis=0)) @ _MILLIMETRES)


def regressors(motion: np.ndarray, kept: np.ndarray, terms: int | str) -> np.ndarray:
    """The 6 parameters; with their changes, 12; with the squares of both, 24; or their principal components.

    Each slow regressor takes some true signal with it by chance. Directions in which the head has
    barely moved cost as much as the others, and have little artefact to remove.
    """
    if isinstance(terms, int):
        both = np.column_stack([motion, np.diff(motion, axis=0, prepend=motion[:1])])
        return np.column_stack([both, both**2])[:, :terms]
    frames, moved = np.arange(len(motion)), motion * _MILLIMETRES
    line = np.column_stack([np.ones(len(frames)), frames])
    moved = moved - line @ np.linalg.lstsq(line[kept], moved[kept])[0]
    _, sizes, directions = np.linalg.svd(moved[kept], full_matrices=False)
    count = 1 + np.searchsorted(np.cumsum(sizes**2), _PRINCIPAL_SHARE * np.sum(sizes**2))
    return moved @ directions[:count].T


def largest_movement(motion: np.ndarray) -> float:
    """The furthest that any parameter strays from its median, in millimetres or degrees."""
    return float(np.abs((motion - np.median(motion, axis=0)) * np.repeat([1, 180 / np.pi], 3)).max())
