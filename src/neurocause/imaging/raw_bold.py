"""From a raw BOLD run to region series. Each volume is interpolated in space once, straight into MNI space."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import interpolate, ndimage
from scipy.spatial.transform import Rotation

from neurocause.cohort.formats.atlas import Atlas
from neurocause.cohort.formats.headers import FailedScan, affine_of, open_bold, reading_scan
from neurocause.cohort.formats.timing import Stated, Timing, read_timing
from neurocause.cohort.formats.volumes import finite_voxels, is_unoriented
from neurocause.imaging import motion
from neurocause.imaging.atlas import labels_on
from neurocause.imaging.carpet import carpet_points, temporal_snr
from neurocause.imaging.cleaning import amplitudes, clean
from neurocause.imaging.registration import AFFINE, RIGID, SCALED, Fit, Stage, register, stretch
from neurocause.imaging.run import Run, averaging, coverage_of, is_bright, motion_measures, run_picture
from neurocause.imaging.t1 import ASSUMED_SIDES
from neurocause.imaging.template import BOLD_GRID, T1_GRID, template
from neurocause.imaging.volume import Volume, shift
from neurocause.scan_settings import Preprocessing

_OUTLINE = (Stage(RIGID, 10, 8), Stage(SCALED, 8, 6))
_MARGIN_MM = 14
_SHADING_FWHM = 60.0
_TYPICAL_SCALE = 0.93  # the template is larger than most brains
_TISSUE_LEVELS = (0.4, 0.85, 1.2)  # fluid, grey and white in a T1 whose median is one


class AlignedAnatomy(NamedTuple):
    """A T1's `brain` on `T1_GRID`, the affine from MNI space `to_scan`, and its warp's `offsets` on `BOLD_GRID`."""

    brain: np.ndarray
    to_scan: np.ndarray
    offsets: np.ndarray | None = None


def preprocess_raw_run(
    path: Path,
    stated: Stated,
    anatomy: AlignedAnatomy | None,
    atlas: Atlas | None,
    amplitude: bool,
    settings: Preprocessing,
) -> Run:
    image = open_bold(path, settings.drop_volumes)
    timing = read_timing(path, image, stated, True, settings)
    notes = [ASSUMED_SIDES] if is_unoriented(image) else []
    if not timing.slice_times:
        notes.append("slice timing was not corrected")
    with reading_scan():
        volumes = np.moveaxis(finite_voxels(image), 3, 0)[settings.drop_volumes :]
    # Motion is estimated first, because shifting slices in time blends the positions of neighbouring volumes.
    matrices = motion.realign(volumes, affine_of(image))
    acquired = volumes[:, ::2, ::2, ::2].copy()  # for the tSNR, which any interpolation would raise
    correct_slice_timing(volumes, timing)
    mean = _mean_volume(volumes, affine_of(image), matrices)
    fit = _register(mean, anatomy)

    grid = Volume(template().brain.onto(BOLD_GRID.shape, BOLD_GRID.affine) > 0.5, BOLD_GRID.affine)
    labels = labels_on(BOLD_GRID, atlas)[0] if atlas else np.zeros(BOLD_GRID.shape, np.uint8)
    sampled = grid.voxels | (labels > 0)
    points = apply_affine(fit.matrix, _warped(grid.holding(sampled).points(), anatomy))
    brightness, in_view = mean.at(points), mean.covers(points)
    sampled[sampled] = has_signal = in_view & is_bright(brightness, brightness[in_view])
    points = points[has_signal]
    in_mni = Volume(mean.voxels, np.linalg.inv(fit.matrix) @ mean.affine)
    tissues = [apply_affine(fit.matrix, tissue) for tissue in _tissue_points(in_mni, anatomy, settings.global_signal)]
    tissues = [tissue[mean.covers(tissue)] for tissue in tissues]
    if not all(map(len, [points, *tissues])):
        raise FailedScan("the middle of the brain is not in the field of view")

    shown = apply_affine(fit.matrix, _warped(carpet_points(), anatomy))
    shown = shown[mean.covers(shown) & is_bright(mean.at(shown), brightness[in_view])]
    carpet = np.empty((len(volumes), len(shown)), np.float32)
    voxels, nuisance = np.empty((len(volumes), len(points)), np.float32), np.empty((len(volumes), len(tissues)))
    for number, matrix in enumerate(matrices):
        volume = Volume(volumes[number], affine_of(image))
        # Tissue signals are taken before smoothing, which would mix grey matter into them.
        nuisance[number] = [volume.at(apply_affine(matrix, tissue)).mean() for tissue in tissues]
        carpet[number] = volume.at(apply_affine(matrix, shown))
        voxels[number] = volume.smoothed(settings.smoothing_mm).at(apply_affine(matrix, points))

    parameters = motion.parameters(matrices, apply_affine(fit.matrix, grid.points().mean(axis=0)))
    displacement = motion.framewise_displacement(parameters)
    kept = ~(displacement > settings.censor_fd_mm)
    trend = np.arange(len(volumes))
    confounds = np.column_stack([trend, motion.regressors(parameters, kept, settings.motion_terms), nuisance])
    series, coverage, spread = np.empty((len(volumes), 0)), np.empty(0), None
    if atlas:
        weights = averaging(labels[sampled], len(atlas.names))
        series = clean(np.array([weights @ volume for volume in voxels]), confounds, kept, timing.tr, settings)
        coverage = np.where(weights.sum(axis=1) > 0, coverage_of(atlas, grid.holding(sampled)), 0)
    if amplitude:
        spread = grid.holding(np.zeros(BOLD_GRID.shape, np.float32))
        spread.voxels[sampled] = amplitudes(voxels, confounds, kept, timing.tr, settings)
        spread.voxels[~grid.voxels] = 0
    measures = {"fit": fit.score, "stretch": stretch(fit.matrix), **motion_measures(parameters, displacement, kept)}
    nearest = (mean.indices(shown) / 2).round().astype(int).clip(0, np.array(acquired.shape[1:])[:, None] - 1)
    measures["tsnr"] = temporal_snr(acquired[:, *nearest])
    if anatomy is None:
        notes.append("registered to the template directly, with no T1")
    picture = run_picture(in_mni, carpet, parameters, kept)
    return Run(series, coverage, parameters, spread, measures, picture, notes, timing.tr, bool(timing.slice_times))


def correct_slice_timing(volumes: np.ndarray, timing: Timing) -> None:
    """In place: each slice as it would be halfway through the volume's acquisition, by cubic splines in time."""
    if not timing.slice_times or not timing.tr:
        return
    middle, frames = (min(timing.slice_times) + max(timing.slice_times)) / 2, np.arange(len(volumes))
    for plane, time in zip(np.moveaxis(volumes, timing.slice_axis + 1, 0), timing.slice_times, strict=True):
        wanted = (frames + (middle - time) / timing.tr).clip(0, frames[-1])
        plane[:] = interpolate.make_interp_spline(frames, plane, k=3, check_finite=False)(wanted)


def _warped(points: np.ndarray, anatomy: AlignedAnatomy | None) -> np.ndarray:
    """From (n, 3) points of the template to the same anatomy in the T1, as its affine has aligned it."""
    if anatomy is None or anatomy.offsets is None:
        return points
    return points + np.column_stack([Volume(each, BOLD_GRID.affine).at(points) for each in anatomy.offsets])


def _mean_volume(volumes: np.ndarray, affine: np.ndarray, matrices: np.ndarray) -> Volume:
    """Realigned. A dozen volumes are enough to register by."""
    points = apply_affine(affine, np.indices(volumes.shape[1:]).reshape(3, -1).T)
    chosen = np.linspace(0, len(volumes) - 1, 12).astype(int)
    mean = np.mean([Volume(volumes[n], affine).at(apply_affine(matrices[n], points)) for n in chosen], axis=0)
    return Volume(mean.reshape(volumes.shape[1:]), affine)


def _register(mean: Volume, anatomy: AlignedAnatomy | None) -> Fit:
    """From MNI space to the run's: rigidly through the T1, or else by an affine from the template."""
    if anatomy:
        to_scan = anatomy.to_scan
        t1 = Volume(anatomy.brain, to_scan @ T1_GRID.affine).thinned(2.5)
    else:
        mni, to_scan = template(), np.diag([*[_TYPICAL_SCALE] * 3, 1])
        median = np.median(mni.t1.voxels[mni.brain.voxels])
        t1 = Volume(np.where(mni.brain.voxels, mni.t1.voxels, 0) / median, to_scan @ mni.t1.affine)
    brain = t1.holding(t1.voxels > 0)
    centre = brain.points().mean(axis=0)
    region = brain.holding(ndimage.distance_transform_edt(~brain.voxels, sampling=brain.sizes) < _MARGIN_MM)
    tissues = [t1.holding(np.interp(t1.voxels, _TISSUE_LEVELS, peak) * brain.voxels) for peak in np.eye(3)]

    bright = mean.holding(motion.foreground(mean.voxels)).points().mean(axis=0)
    nods = Rotation.from_euler("x", [[0], [-20], [20]], degrees=True).as_matrix()
    starts = [from_matvec(nod, bright) @ shift(-centre) for nod in nods]
    if anatomy:
        starts.append(np.eye(4))  # right if the two were taken in one session
    # The outline comes first. Once it is near, each tissue may take any brightness, as it does between protocols.
    mean = _evened(mean)
    rough = register([brain], region, mean, starts, _OUTLINE[: 1 if anatomy else 2])
    fit = register(tissues, region, mean, [rough.matrix], [Stage(RIGID if anatomy else AFFINE, 5, 4)])
    return Fit(fit.matrix @ to_scan, fit.score)


def _evened(mean: Volume) -> Volume:
    """Divided by the brain's local brightness, which depends on the distance from the coils."""
    bright = motion.foreground(mean.voxels)
    total, weight = (mean.holding(each).smoothed(_SHADING_FWHM).voxels for each in (mean.voxels * bright, bright))
    typical = np.median(mean.voxels[bright])
    return mean.holding(mean.voxels * (weight + 0.01) / (total + 0.01 * typical))


def _tissue_points(mean: Volume, anatomy: AlignedAnatomy | None, whole_brain: bool) -> list[np.ndarray]:
    """White matter and fluid in MNI space. Fluid is dark in a T1 and bright in BOLD; the likelier half is taken."""
    mni = template()
    white, fluid = (_warped(each.points(), anatomy) for each in (mni.white.thinned(4), mni.ventricles))
    if anatomy:
        t1 = Volume(anatomy.brain, T1_GRID.affine)
        white = white[t1.at(white) >= np.median(t1.at(white))]
        fluid = fluid[t1.at(fluid) <= np.median(t1.at(fluid))]
    else:
        fluid = fluid[mean.at(fluid) >= np.median(mean.at(fluid))]
    if whole_brain:
        return [white, fluid, mni.brain.thinned(6).points()]
    return [white, fluid]
