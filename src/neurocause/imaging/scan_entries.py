"""Preprocessed T1 scans and runs as cache entries, named for the contents of their files and the settings.

The files are hashed again before an entry is written, or one that was replaced meanwhile would lend it a false name.
"""

import gzip
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from neurocause.cohort.columns import GREY
from neurocause.cohort.formats.atlas import Atlas
from neurocause.cohort.formats.fmriprep import confounds_file
from neurocause.cohort.formats.headers import files_of
from neurocause.cohort.formats.timing import read_sidecars
from neurocause.cohort.formats.volumes import read_volume
from neurocause.cohort.preparation import FMRIPREP, RAW
from neurocause.cohort.raw import RawScan
from neurocause.encoding import Arrays
from neurocause.errors import changed_meanwhile
from neurocause.execution.cache import Cache, read_entry, write_entry
from neurocause.files import array_hash, atomic, file_hash
from neurocause.imaging.dicom import as_image_file, require_one_scans_size
from neurocause.imaging.grid import Grid
from neurocause.imaging.mni_bold import preprocess_mni_run
from neurocause.imaging.raw_bold import AlignedAnatomy, preprocess_raw_run
from neurocause.imaging.t1 import preprocess_t1
from neurocause.imaging.template import GREY_GRID, T1_GRID
from neurocause.scan_settings import BOLD_STEPS, Preprocessing

_STEP = 1 / 2048  # volumes, whose values are near one, are stored as 16-bit integers
LABELS = "labels"
IMAGES = ("t1w", GREY, LABELS)
NIFTI = ".nii.gz"


@dataclass(frozen=True)
class Visit:
    """What to make of one row. `columns` are those to fill, of t1w, bold and timeseries.

    `atlas` and `settings` are for the series, and `anatomy_atlas` and `warp` for the T1.
    """

    row: int
    columns: tuple[str, ...]
    t1: RawScan | None
    bold: RawScan | None
    atlas: Atlas | None
    settings: Preprocessing
    max_missing_regions: float
    warp: bool
    anatomy_atlas: Atlas | None
    device: str


def t1_entry(visit: Visit, path: Path, cache: Cache) -> tuple[Path, Arrays]:
    """Where the entry lies, and what it holds. Its `IMAGES` are files of their own, which `image_file` finds."""
    content, atlas = _content(path), visit.anatomy_atlas
    # A run needs only the alignment, which is the same whatever regions were measured with it.
    place = for_runs = cache.path("t1w for runs", content, visit.warp)
    if "t1w" in visit.columns:
        place = cache.path("t1w", content, visit.warp, atlas and [atlas.digest, atlas.names, atlas.codes])
    entry = read_entry(place)
    if not entry or not _is_intact(entry, cache):
        with as_image_file(path, 3, cache.folder) as file:
            t1 = preprocess_t1(file, visit.warp, atlas, visit.device)
        if _content(path) != content:
            raise changed_meanwhile(path)
        images, arrays = {"t1w": _in_steps(t1.brain, T1_GRID)}, {"to_scan": t1.to_scan}
        if anatomy := t1.anatomy:
            images[GREY] = _in_steps(anatomy.grey, GREY_GRID)
            arrays["offsets"] = anatomy.offsets.astype(np.float16)
            arrays["volumes"] = np.array(json.dumps({name: round(ml, 4) for name, ml in anatomy.volumes.items()}))
            arrays["has_skull"] = np.array(anatomy.has_skull)
            if anatomy.labels and atlas:
                codes = np.array([0, *atlas.codes], np.min_scalar_type(atlas.codes[-1]))
                images[LABELS] = nifti_bytes(codes[anatomy.labels.voxels], anatomy.labels.affine, space="scanner")
        for name, image in images.items():
            keep_file(image, NIFTI, cache)
            arrays[name] = np.array(_sha(image))
        entry = _entry(t1.measures, t1.notes, t1.picture, **arrays)
        for each in {place, for_runs}:
            write_entry(each, entry)
    return place, entry


def run_entry(visit: Visit, path: Path, t1: Arrays | None, cache: Cache) -> tuple[Path, Arrays]:
    assert visit.bold is not None
    place = cache.path("bold", key := _run_key(visit, visit.bold, path, t1))
    if not (entry := read_entry(place)):
        entry = _computed_run(visit, visit.bold, path, t1, cache)
        if _run_key(visit, visit.bold, path, t1) != key:
            raise changed_meanwhile(path)
        write_entry(place, entry)
    return place, entry


def _run_key(visit: Visit, scan: RawScan, path: Path, t1: Arrays | None) -> dict[str, Any]:
    """Everything on which a run's numbers depend. The limits of quality control are applied afterwards."""
    confounds = confounds_file(path) if scan.route == FMRIPREP else None
    tables = [confounds, confounds.with_suffix(".json")] if confounds else []
    return {
        "content": _content(path),
        "sidecars": {} if path.is_dir() else read_sidecars(path),
        "confounds": [file_hash(table) for table in tables if table.is_file()],
        "route": scan.route,
        "stated": [scan.stated, scan.axes],
        "anatomy": _alignment(t1) if t1 and scan.route == RAW else None,
        "atlas": visit.atlas and visit.atlas.digest,
        "amplitude": "bold" in visit.columns,
        "settings": visit.settings.model_dump(include=set(BOLD_STEPS)),
    }


def _alignment(t1: Arrays) -> list[str]:
    return [str(t1["t1w"]), array_hash(*(t1[name] for name in ("to_scan", "offsets") if name in t1))]


def _computed_run(visit: Visit, scan: RawScan, path: Path, t1: Arrays | None, cache: Cache) -> Arrays:
    wanted = visit.atlas, "bold" in visit.columns, visit.settings
    if scan.route == RAW:
        anatomy = None
        if t1:
            offsets = t1["offsets"].astype(np.float32) if "offsets" in t1 else None
            anatomy = AlignedAnatomy(read_volume(image_file(t1, "t1w", cache))[0], t1["to_scan"], offsets)
        with as_image_file(path, 4, cache.folder) as file:
            run = preprocess_raw_run(file, scan.stated, anatomy, *wanted)
    else:
        run = preprocess_mni_run(path, scan, *wanted)
    arrays = {"series": run.series, "coverage": run.coverage}
    if run.tr:
        arrays["tr"] = np.array(run.tr)
    if run.slices_corrected is not None:
        arrays["slices_corrected"] = np.array(run.slices_corrected)
    if run.motion is not None:
        arrays["motion"] = run.motion
    if run.amplitude:
        arrays["amplitude"], arrays["affine"] = run.amplitude.voxels, run.amplitude.affine
    return _entry(run.measures, run.notes, run.picture, **arrays)


def _entry(measures: dict[str, float], notes: list[str], picture: bytes, **arrays: np.ndarray) -> Arrays:
    details = json.dumps({"measures": measures, "notes": notes})
    return {"details": np.array(details), "picture": np.frombuffer(picture, np.uint8), **arrays}


def entry_details(entry: Arrays) -> dict[str, Any]:
    return json.loads(str(entry["details"]))


def _content(path: Path) -> list[str]:
    if path.is_dir():
        require_one_scans_size(path)
    return [file_hash(file) for file in files_of(path)]


def _in_steps(voxels: np.ndarray, grid: Grid) -> bytes:
    steps = (voxels / _STEP).round().clip(0, np.iinfo(np.int16).max).astype(np.int16)
    return nifti_bytes(steps, grid.affine, _STEP)


def nifti_bytes(voxels: np.ndarray, affine: np.ndarray, step: float = 1, space: str = "mni") -> bytes:
    image = nibabel.Nifti1Image(voxels, affine)
    image.header.set_slope_inter(step, 0)
    image.header.set_xyzt_units("mm")
    image.set_sform(affine, space)
    image.set_qform(affine, space)
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)


def keep_file(content: bytes, suffix: str, cache: Cache) -> Path:
    """A file beside the entries, named for its content, which the ordinary readers can open."""
    path = cache.path(_sha(content)).with_suffix(suffix)
    if not path.is_file() or path.read_bytes() != content:
        with atomic(path) as draft:
            draft.touch(mode=0o600)
            draft.write_bytes(content)
    return path


def image_file(entry: Arrays, name: str, cache: Cache) -> Path:
    return cache.path(str(entry[name])).with_suffix(NIFTI)


def _is_intact(entry: Arrays, cache: Cache) -> bool:
    files = {str(entry[name]): image_file(entry, name, cache) for name in IMAGES if name in entry}
    return all(file.is_file() and file_hash(file) == digest for digest, file in files.items())


def _sha(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
