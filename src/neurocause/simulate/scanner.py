"""Simulated raw scans, as a scanner would store them: whole heads, off centre, shaded and noisy.

The anatomy is the MNI template's, under a scalp and skull. They test preprocessing, and show no disease.
"""

import functools

import nibabel
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import interpolate, ndimage
from scipy.spatial.transform import Rotation

from neurocause.imaging.template import template
from neurocause.imaging.volume import Volume, shift
from neurocause.simulate.bold import TR

_CENTRE = np.array([0.0, -22, 10])  # of the brain, in MNI space
_MARGIN = 10  # voxels around the template, for the scalp
# One per area of simulate.bold, on the right.
_AREA_CENTRES = [
    (28, 2, -34),
    (30, -26, -12),
    (12, -46, 28),
    (14, -62, 54),
    (48, -62, 34),
    (14, 52, 12),
    (16, -88, 4),
    (42, -18, 54),
]
_AREA_RADIUS_MM = 16


def head_pose(random: np.random.Generator) -> np.ndarray:
    """The (4, 4) affine from MNI space to a scanner's, for one person drawn by `random`."""
    turn = Rotation.from_euler("xyz", random.normal(0, [6, 3, 3]), degrees=True).as_matrix()
    return from_matvec(turn * random.normal(0.92, 0.02, 3), random.normal(0, 5, 3)) @ shift(-_CENTRE)


def simulate_head(pose: np.ndarray, random: np.random.Generator, voxel_mm: float = 3) -> nibabel.Nifti1Image:
    """A raw T1 of a head in this `pose`, with shading and noise drawn by `random`.

    The coarse default of `voxel_mm` is the quickest to preprocess.
    """
    shape, affine = _field_of_view((192, 228, 204), np.full(3, voxel_mm))
    head = Volume(_head(), pose @ _head_affine()).onto(shape, affine)
    return _stored(_noisy(600 * head * _shading(shape, random), 10, random), affine)


def head_motion(volumes: int, random: np.random.Generator, size: float = 1) -> np.ndarray:
    """(`volumes`, 6) in millimetres and degrees, drawn by `random`.

    It is a wander of about `size`, with tremor and a jolt every 60 volumes.
    """
    wander = ndimage.gaussian_filter1d(random.normal(size=(volumes, 6)), 2, axis=0).cumsum(axis=0) / np.sqrt(volumes)
    jolts = np.zeros((volumes, 6))
    jolts[random.choice(volumes, volumes // 60, replace=False)] = random.normal(0, 0.4, (volumes // 60, 6))
    return size * (wander + jolts.cumsum(axis=0) + random.normal(0, 0.01, (volumes, 6)))


def simulate_run(
    pose: np.ndarray,
    series: np.ndarray,
    motion: np.ndarray,
    labels: Volume,
    random: np.random.Generator,
    voxel_mm: float = 5,
    tr: float = TR,
) -> tuple[nibabel.Nifti1Image, dict[str, object]]:
    """A BOLD run with interleaved slices, and its sidecar.

    Parameters
    ----------
    pose : (4, 4) from `head_pose`
    series : (volumes, regions)
        The truth halfway through each volume. It changes a region by 1% per standard deviation.
    motion : (volumes, 6) from `head_motion`
        It turns the head about the brain's centre, then shifts it.
    labels : Volume
        In MNI space. Region k has the label k + 1.
    random : numpy Generator
    voxel_mm, tr : the size of a voxel, and the seconds between volumes
    """
    shape, affine = _field_of_view((170, 200, 170), np.full(3, voxel_mm))
    slice_times = np.argsort([*range(0, shape[2], 2), *range(1, shape[2], 2)]) * tr / shape[2]
    signals = interpolate.CubicSpline(np.arange(len(series)), (series - series.mean(axis=0)) / series.std(axis=0))
    head = Volume(_head(bold=True), _head_affine()).smoothed(0.8 * voxel_mm)
    shading, pivot = _shading(shape, random), apply_affine(pose, template().brain.points().mean(axis=0))
    run = np.empty((*shape, len(series)), np.float32, order="F")
    for number, (*move, x, y, z) in enumerate(motion):
        turn = Rotation.from_euler("xyz", [x, y, z], degrees=True).as_matrix()
        to_mni = np.linalg.inv(from_matvec(turn, pivot + move) @ shift(-pivot) @ pose) @ affine
        times = (number + (slice_times - slice_times.max() / 2) / tr).clip(0, len(series) - 1)
        gains = np.column_stack([np.ones(shape[2]), 1 + 0.01 * signals(times)])
        gain = gains[np.arange(shape[2]), labels.onto(shape, to_mni, order=0)]
        # The scanner drifts, and the first volumes are brighter until the magnetisation settles.
        level = 1000 * (1 + 0.02 * number / len(series) + 0.1 * np.exp(-number))
        run[..., number] = _noisy(level * head.onto(shape, to_mni) * gain * shading, 15, random)
    return _stored(run, affine), {"RepetitionTime": tr, "SliceTiming": slice_times.round(4).tolist()}


@functools.cache
def area_labels() -> Volume:
    """An atlas of `simulate.bold.REGIONS`: balls, less the deep white matter."""
    mni = template()
    inside = mni.brain.holding(mni.brain.voxels & ~ndimage.binary_dilation(mni.white.voxels | mni.ventricles.voxels))
    centres = np.vstack([np.multiply(_AREA_CENTRES, (side, 1, 1)) for side in (-1, 1)])
    distances = np.linalg.norm(inside.points()[:, None] - centres, axis=-1)
    labels = np.zeros(inside.voxels.shape, np.uint8)
    labels[inside.voxels] = np.where(distances.min(axis=1) < _AREA_RADIUS_MM, distances.argmin(axis=1) + 1, 0)
    return inside.holding(labels)


@functools.cache
def _head(bold: bool = False) -> np.ndarray:
    mni = template()
    t1, brain = np.pad(mni.t1.voxels, _MARGIN), np.pad(mni.brain.voxels, _MARGIN)
    outside = ndimage.distance_transform_edt(~brain, sampling=mni.t1.sizes)
    # Going outwards: fluid, skull, scalp and air.
    levels = [0.6, 0.05, 0.05, 0.15, 0.15, 0] if bold else [0.2, 0.1, 0.1, 0.9, 0.9, 0]
    shells = np.interp(outside, [2, 4, 8, 10, 14, 17], levels)
    tissue = np.interp(t1, [0.3, 0.65, 0.9], [1.2, 1, 0.75]) if bold else t1
    return np.where(brain, tissue, shells).astype(np.float32)


def _head_affine() -> np.ndarray:
    return template().t1.affine @ shift([-_MARGIN] * 3)


def _field_of_view(extent: tuple[int, ...], sizes: np.ndarray) -> tuple[tuple[int, ...], np.ndarray]:
    """About the scanner's centre, with the first axis towards the left, as dcm2niix stores it."""
    shape, steps = np.round(extent / sizes).astype(int), sizes * (-1, 1, 1)
    return tuple(shape.tolist()), from_matvec(np.diag(steps), -steps * (shape - 1) / 2)


def _shading(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    positions = np.indices(shape).T / shape - 0.5
    return np.exp(positions @ random.normal(0, 0.15, 3) + 0.3 * (positions**2).sum(axis=-1)).T


def _noisy(image: np.ndarray, spread: float, random: np.random.Generator) -> np.ndarray:
    return np.abs(image + spread * random.standard_normal(image.shape, np.float32))


def _stored(voxels: np.ndarray, affine: np.ndarray) -> nibabel.Nifti1Image:
    return nibabel.Nifti1Image(voxels.round().astype(np.int16), affine)
