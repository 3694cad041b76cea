"""Region series from a run in MNI space: fMRIPrep's output, or a scan that other software has cleaned."""

import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pandas as pd
from nilearn.image import resample_img
from nilearn.interfaces.fmriprep import load_confounds_strategy

from neurocause.cohort.formats.atlas import Atlas
from neurocause.cohort.formats.confounds import DISPLACEMENT, MOTION, BadConfounds, read_confounds
from neurocause.cohort.formats.fmriprep import confounds_file
from neurocause.cohort.formats.headers import FailedScan, open_bold, reading_scan
from neurocause.cohort.formats.timing import read_sidecars, read_timing
from neurocause.cohort.formats.volumes import aligned_affine
from neurocause.cohort.preparation import FMRIPREP
from neurocause.cohort.raw import RawScan
from neurocause.errors import InputError, some
from neurocause.imaging.carpet import carpet_points, temporal_snr
from neurocause.imaging.cleaning import amplitudes, clean
from neurocause.imaging.run import Run, averaging, coverage_of, is_bright, motion_measures, run_picture
from neurocause.imaging.template import template
from neurocause.imaging.volume import Volume
from neurocause.scan_settings import Preprocessing


def preprocess_mni_run(path: Path, scan: RawScan, atlas: Atlas | None, amplitude: bool, settings: Preprocessing) -> Run:
    """Regions are averaged as by nilearn's `NiftiLabelsMasker`. For series alone, one volume is held at a time."""
    image = open_bold(path, aligned=True)
    tr, shape, count = read_timing(path, image, scan.stated, False, settings).tr, image.shape[:3], image.shape[3]
    affine, is_fmriprep = aligned_affine(image, scan.axes), scan.route == FMRIPREP
    confounds, kept, parameters, measures = None, np.ones(count, dtype=bool), None, dict[str, float]()
    if is_fmriprep:
        confounds, kept, parameters, measures = _regressors(path, count, settings)
    labels = _labels_on(shape, affine, atlas) if atlas else np.zeros(shape, np.uint8)
    weights = averaging(labels.ravel("F"), len(atlas.names) if atlas else 0)
    # fMRIPrep leaves the skull in. Other scans are said to be brain-extracted, and need not be in MNI space.
    mapped = template().brain.onto(shape, affine) > 0.5 if is_fmriprep else np.ones(shape, dtype=bool)
    mapped = mapped.ravel("F") if amplitude else np.zeros(mapped.size, dtype=bool)

    series, voxels = np.empty((count, weights.shape[0])), np.empty((count, mapped.sum()), np.float32)
    total, low, high = (np.full(labels.size, start) for start in (0.0, np.inf, -np.inf))
    grid = Volume(labels, affine)
    nearest = grid.indices(carpet_points()[grid.covers(carpet_points(), 0)]).round().astype(int)
    shown = np.ravel_multi_index(tuple(nearest), shape, order="F")
    carpet = np.empty((count, len(shown)), np.float32)
    for number, volume in enumerate(_volumes(path)):
        carpet[number] = volume[shown]
        if not volume.any():  # how some programs mark a censored volume
            kept[number], series[number], voxels[number] = False, 0, 0
            continue
        series[number], voxels[number] = weights @ volume, volume[mapped]
        total, low, high = total + volume, np.minimum(low, volume), np.maximum(high, volume)
    if not np.isfinite(low).all():
        raise FailedScan("the scan is blank")
    measures["volumes"] = float(kept.sum())
    mean, extent = (Volume(each.reshape(shape, order="F"), affine) for each in (total / count, high - low))

    has_signal = extent.voxels > 0
    inside = has_signal & (labels > 0) if atlas else has_signal
    # A scan whose mean was removed has no brightness to tell brain from air.
    has_brightness = inside.any() and np.median(mean.voxels[inside] - extent.voxels[inside]) > 0
    if has_brightness:
        has_signal &= is_bright(mean.voxels, mean.voxels[inside])
    coverage, spread = np.empty(0), None
    if atlas:
        series = clean(series, confounds, kept, tr, settings)
        coverage = np.where(weights.sum(axis=1) > 0, coverage_of(atlas, mean.holding(has_signal)), 0)
    if amplitude:
        values = np.zeros(labels.size, np.float32)
        nuisance = np.arange(count)[:, None] if confounds is None else confounds
        values[mapped] = amplitudes(voxels, nuisance, kept, tr, settings)
        spread = mean.holding(values.reshape(shape, order="F"))
    carpet = carpet[:, has_signal.ravel("F")[shown]]
    if has_brightness and carpet.size:
        measures["tsnr"] = temporal_snr(carpet[carpet.any(axis=1)])
    picture = run_picture(mean if has_brightness else extent, carpet, parameters, kept)
    return Run(series, coverage, parameters, spread, measures, picture, tr=tr, slices_corrected=_slices_corrected(path))


def _slices_corrected(path: Path) -> bool | None:
    """fMRIPrep too corrects only the runs whose slice times it is given."""
    try:
        stated = read_sidecars(path).get("SliceTimingCorrected")
    except InputError:
        return None
    return stated if isinstance(stated, bool) else None


def _volumes(path: Path) -> Iterator[np.ndarray]:
    """Flattened, with the first axis fastest."""
    with reading_scan():
        # Left open, a compressed file is read through once.
        image: Any = nibabel.load(path, keep_file_open=True)
        for number in range(image.shape[3]):
            volume = np.asarray(image.dataobj[..., number], dtype=float).ravel("F")
            yield np.where(np.isfinite(volume), volume, 0)


def _labels_on(shape: tuple[int, ...], affine: np.ndarray, atlas: Atlas) -> np.ndarray:
    labels = nibabel.Nifti1Image(atlas.labels, atlas.affine)
    return np.asarray(resample_img(labels, affine, tuple(map(int, shape)), "nearest", force_resample=True).dataobj)


def _regressors(
    path: Path, volumes: int, settings: Preprocessing
) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, float]]:
    """The regressors, the volumes to keep, the motion parameters, and the measures of motion."""
    table = read_confounds(path, volumes, settings)
    parameters, displacement = table[MOTION].to_numpy(dtype=float), table[DISPLACEMENT].to_numpy(dtype=float)
    chosen, sample = _by_strategy(path, settings)
    kept = ~(displacement > settings.censor_fd_mm)
    if sample is not None:
        kept &= np.isin(np.arange(len(table)), sample)
    confounds = chosen.to_numpy(dtype=float)
    if len(empty := chosen.columns[~np.isfinite(confounds[kept]).all(axis=0)]):
        raise BadConfounds(f"its confounds file has cells with no number in column {some(empty)}")
    return confounds, kept, parameters, motion_measures(parameters, displacement, kept)


def _by_strategy(path: Path, settings: Preprocessing) -> tuple[pd.DataFrame, np.ndarray | None]:
    """nilearn finds the table by its own rules for names, and its JSON by replacing "tsv" anywhere in the path.
    So it gets copies with plain, relative names."""
    options: dict[str, Any] = {"global_signal": "basic"} if settings.global_signal else {}
    if settings.confounds == "scrubbing":
        options["fd_threshold"] = settings.censor_fd_mm
    table = confounds_file(path.absolute())
    assert table is not None
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for file in filter(Path.is_file, (table, table.with_suffix(".json"))):
            shutil.copyfile(file, f"sub-1_desc-confounds_timeseries{file.suffix}")
        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # when every volume is censored
                return load_confounds_strategy("sub-1_desc-preproc_bold.nii.gz", settings.confounds, **options)
        except (KeyError, ValueError, TypeError) as error:
            cause = " ".join(str(error).split())[:200]
            raise BadConfounds(f"its confounds lack what {settings.confounds!r} needs ({cause})") from None
