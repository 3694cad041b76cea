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
from neurocause.files import atomic, file_hash
from neurocause.imaging.dicom import as_image_file, require_one_scans_size
from neurocause.imaging.mni_bold import preprocess_mni_run
from neurocause.imaging.raw_bold import AlignedAnatomy, preprocess_raw_run
from neurocause.imaging.t1 import preprocess_t1
from neurocause.imaging.template import T1_GRID
from neurocause.scan_settings import BOLD_STEPS, Preprocessing

_T1_STEP = 1 / 2048  # of the brain's median; volumes are stored as 16-bit integers
NIFTI = ".nii.gz"


@dataclass(frozen=True)
class Visit:
    """What to make of one row. `columns` are those to fill, of t1w, bold and timeseries."""

    row: int
    columns: tuple[str, ...]
    t1: RawScan | None
    bold: RawScan | None
    atlas: Atlas | None
    settings: Preprocessing
    max_missing_regions: float


def t1_entry(path: Path, cache: Cache) -> tuple[Path, Arrays]:
    """Where the entry lies, and what it holds. The aligned volume is a file of its own, `t1_file`."""
    entry = read_entry(place := cache.path("t1w", key := _content(path)))
    if not entry or not _is_intact(entry, cache):
        with as_image_file(path, 3, cache.folder) as file:
            t1 = preprocess_t1(file)
        if _content(path) != key:
            raise changed_meanwhile(path)
        steps = (t1.brain / _T1_STEP).round().clip(0, np.iinfo(np.int16).max).astype(np.int16)
        keep_file(content := nifti_bytes(steps, T1_GRID.affine, _T1_STEP), NIFTI, cache)
        entry = _entry(t1.measures, t1.notes, t1.picture, to_scan=t1.to_scan, volume=np.array(_sha(content)))
        write_entry(place, entry)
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
        "anatomy": [str(t1["volume"]), t1["to_scan"].tolist()] if t1 and scan.route == RAW else None,
        "atlas": visit.atlas and visit.atlas.digest,
        "amplitude": "bold" in visit.columns,
        "settings": visit.settings.model_dump(include=set(BOLD_STEPS)),
    }


def _computed_run(visit: Visit, scan: RawScan, path: Path, t1: Arrays | None, cache: Cache) -> Arrays:
    wanted = visit.atlas, "bold" in visit.columns, visit.settings
    if scan.route == RAW:
        anatomy: AlignedAnatomy | None = (read_volume(t1_file(t1, cache))[0], t1["to_scan"]) if t1 else None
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


def nifti_bytes(voxels: np.ndarray, affine: np.ndarray, step: float = 1) -> bytes:
    image = nibabel.Nifti1Image(voxels, affine)
    image.header.set_slope_inter(step, 0)
    image.header.set_xyzt_units("mm")
    image.set_sform(affine, "mni")
    image.set_qform(affine, "mni")
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)


def keep_file(content: bytes, suffix: str, cache: Cache) -> Path:
    """A file beside the entries, named for its content, which the ordinary readers can open."""
    path = cache.path(_sha(content)).with_suffix(suffix)
    if not path.is_file() or path.read_bytes() != content:
        with atomic(path) as draft:
            draft.touch(mode=0o600)
            draft.write_bytes(content)
    return path


def t1_file(entry: Arrays, cache: Cache) -> Path:
    return cache.path(str(entry["volume"])).with_suffix(NIFTI)


def _is_intact(entry: Arrays, cache: Cache) -> bool:
    file = t1_file(entry, cache)
    return file.is_file() and file_hash(file) == str(entry["volume"])


def _sha(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
