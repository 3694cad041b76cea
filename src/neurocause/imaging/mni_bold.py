"""Region series from a run in MNI space: fMRIPrep's output, or a scan that other software has cleaned."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pandas as pd
from nilearn.image import resample_img
from nilearn.interfaces.fmriprep import load_confounds_strategy

from neurocause.cohort.formats.atlas import Atlas
from neurocause.cohort.formats.fmriprep import confounds_file, is_fmriprep, require_confounds
from neurocause.cohort.formats.headers import FailedScan, open_bold, reading_scan
from neurocause.cohort.formats.timing import read_timing
from neurocause.errors import InputError
from neurocause.imaging import motion
from neurocause.imaging.cleaning import amplitudes, clean
from neurocause.imaging.overlay import overlay
from neurocause.imaging.run import Run, averaging, coverage_of, is_bright, motion_measures
from neurocause.imaging.template import template
from neurocause.imaging.volume import Volume
from neurocause.scan_settings import Preprocessing


def preprocess_mni_run(
    path: Path, tr: float | None, atlas: Atlas | None, amplitude: bool, settings: Preprocessing
) -> Run:
    """Regions are averaged as by nilearn's `NiftiLabelsMasker`. For series alone, one volume is held at a time."""
    image = open_bold(path, aligned=True)
    tr, shape, count = read_timing(path, image, tr, False, settings).tr, image.shape[:3], image.shape[3]
    confounds, kept, parameters, measures = None, np.ones(count, dtype=bool), None, dict[str, float]()
    if is_fmriprep(path):
        require_confounds(path, count)
        confounds, kept, parameters, measures = _read_confounds(path, settings)
    labels = _labels_like(image, atlas) if atlas else np.zeros(shape, np.uint8)
    weights = averaging(labels.ravel("F"), len(atlas.names) if atlas else 0)
    # fMRIPrep leaves the skull in. Other scans are said to be brain-extracted, and need not be in MNI space.
    mapped = template().brain.onto(shape, image.affine) > 0.5 if is_fmriprep(path) else np.ones(shape, dtype=bool)
    mapped = mapped.ravel("F") & amplitude

    series, voxels = np.empty((count, weights.shape[0])), np.empty((count, mapped.sum()), np.float32)
    total, low, high = (np.full(labels.size, start) for start in (0.0, np.inf, -np.inf))
    for number, volume in enumerate(_volumes(path)):
        if not volume.any():  # how some programs mark a censored volume
            kept[number], series[number], voxels[number] = False, 0, 0
            continue
        series[number], voxels[number] = weights @ volume, volume[mapped]
        total, low, high = total + volume, np.minimum(low, volume), np.maximum(high, volume)
    if not np.isfinite(low).all():
        raise FailedScan("the scan is blank")
    measures["volumes"] = float(kept.sum())
    mean, extent = (Volume(each.reshape(shape, order="F"), image.affine) for each in (total / count, high - low))

    has_signal = extent.voxels > 0
    inside = has_signal & (labels > 0) if atlas else has_signal
    # A scan whose mean was removed has no brightness to tell brain from air.
    has_brightness = inside.any() and np.median(mean.voxels[inside] - extent.voxels[inside]) > 0
    if has_brightness:
        has_signal &= is_bright(mean.voxels, mean.voxels[inside])
    coverage, spread = np.empty(0), None
    if atlas:
        series = clean(series, confounds, kept, tr, settings)
        coverage = coverage_of(atlas, mean.holding(has_signal)) * (weights.sum(axis=1) > 0)
    if amplitude:
        values = np.zeros(labels.size, np.float32)
        nuisance = np.arange(count)[:, None] if confounds is None else confounds
        values[mapped] = amplitudes(voxels, nuisance, kept, tr, settings)
        spread = mean.holding(values.reshape(shape, order="F"))
    return Run(series, coverage, parameters, spread, measures, overlay(mean if has_brightness else extent), tr=tr)


def _volumes(path: Path) -> Iterator[np.ndarray]:
    """Flattened, with the first axis fastest."""
    with reading_scan():
        # Left open, a compressed file is read through once.
        image: Any = nibabel.load(path, keep_file_open=True)
        for number in range(image.shape[3]):
            volume = np.asarray(image.dataobj[..., number], dtype=float).ravel("F")
            yield np.where(np.isfinite(volume), volume, 0)


def _labels_like(image: Any, atlas: Atlas) -> np.ndarray:
    labels = nibabel.Nifti1Image(atlas.labels, atlas.affine)
    shape = tuple(map(int, image.shape[:3]))
    return np.asarray(resample_img(labels, image.affine, shape, "nearest", force_resample=True).dataobj)


def _read_confounds(path: Path, settings: Preprocessing) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, float]]:
    """The regressors, the volumes to keep, the motion parameters, and the measures of motion."""
    options: dict[str, Any] = {"global_signal": "basic"} if settings.global_signal else {}
    if settings.confounds == "scrubbing":
        options["fd_threshold"] = settings.censor_fd_mm
    file = confounds_file(path)
    try:
        table = pd.read_csv(file, sep="\t")
        parameters = table[motion.COLUMNS].to_numpy(dtype=float)
        displacement = table["framewise_displacement"].to_numpy(dtype=float)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # when every volume is censored
            # nilearn uses the scan's name only to find the table, and wants it to end in .nii.gz.
            name = str(path).removesuffix(".gz") + ".gz"
            chosen, sample = load_confounds_strategy(name, settings.confounds, **options)
    except (KeyError, ValueError) as error:
        raise InputError(
            f"{file.name} lacks what the strategy {settings.confounds!r} needs ({' '.join(str(error).split())[:200]}). "
            "Use the file as fMRIPrep wrote it, or choose other confounds under [preprocessing]"
        ) from None
    kept = ~(displacement > settings.censor_fd_mm)
    if sample is not None:
        kept &= np.isin(np.arange(len(table)), sample)
    confounds = np.asarray(chosen, dtype=float)
    if not (
        np.isfinite(confounds[kept]).all() and np.isfinite(parameters).all() and np.isfinite(displacement[1:]).all()
    ):
        raise InputError(f"{file.name} has empty cells below its first row. Use the file as fMRIPrep wrote it")
    return confounds, kept, parameters, motion_measures(parameters, displacement, kept)
