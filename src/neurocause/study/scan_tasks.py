"""One visit's scans through the cache and quality control. Only small results come back; images stay on disk."""

import functools
import gzip
import hashlib
import json
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pandas as pd

from neurocause.cohort.formats.atlas import Atlas
from neurocause.cohort.formats.fmriprep import confounds_file, is_fmriprep
from neurocause.cohort.formats.headers import FailedScan, files_of
from neurocause.cohort.formats.timing import read_sidecars
from neurocause.cohort.formats.volumes import read_volume
from neurocause.cohort.preparation import RAW
from neurocause.cohort.raw import RawScan
from neurocause.errors import InputError
from neurocause.files import atomic, file_hash
from neurocause.imaging.cleaning import join_runs
from neurocause.imaging.dicom import require_one_scans_size
from neurocause.imaging.mni_bold import preprocess_mni_run
from neurocause.imaging.quality import Finding, Verdict, judge
from neurocause.imaging.raw_bold import Anatomy, preprocess_raw_run
from neurocause.imaging.t1 import preprocess_t1
from neurocause.imaging.template import T1_GRID
from neurocause.imaging.volume import Volume
from neurocause.scan_settings import BOLD_STEPS, Preprocessing
from neurocause.study.cache import Arrays, Cache, read_entry, write_entry

_T1_STEP = 1 / 2048  # of the brain's median; volumes are stored as 16-bit integers
_NIFTI = ".nii.gz"


@dataclass(frozen=True)
class Visit:
    """What to make of one row. `columns` are those to fill, of t1w, bold and timeseries."""

    row: int
    columns: tuple[str, ...]
    t1: Path | None
    bold: RawScan | None
    atlas: Atlas | None
    settings: Preprocessing
    max_missing_regions: float


@dataclass
class Outcome:
    """`files` lie in the cache, by the column that they fill. `problems` are mistakes for the user to correct."""

    files: dict[str, Path] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    mean_fd: float | None = None
    problems: list[str] = field(default_factory=list)


def prepare_visit(visit: Visit, cache: Cache) -> Outcome:
    outcome, t1 = Outcome(), None
    if visit.t1:
        finding, t1 = _t1(visit, visit.t1, cache)
        if "t1w" in visit.columns:
            outcome.findings.append(finding)
            outcome.files |= {"t1w": _t1_file(t1, cache)} if t1 else {}
    runs = []
    for number, path in enumerate(visit.bold.paths if visit.bold else (), 1):
        try:
            finding, run = _run(visit, number, path, t1, cache)
        except InputError as error:
            outcome.problems.append(f"column bold: {path}: {str(error).rstrip('.')}.")
            continue
        outcome.findings.append(finding)
        runs += [run] if run else []
    if runs and visit.atlas:
        text = _series_text(runs, visit.atlas, visit.settings)
        outcome.files["timeseries"] = _keep(text.encode(), ".tsv", cache)
    if runs and "bold" in visit.columns:
        first, *others = (Volume(run["amplitude"], run["affine"]) for run in runs)
        maps = [first.voxels, *(other.onto(first.voxels.shape, first.affine) for other in others)]
        outcome.files["bold"] = _keep(_nifti(np.mean(maps, axis=0), first.affine), _NIFTI, cache)
    if runs and "motion" in runs[0]:
        means = [_details(run)["measures"]["mean_fd"] for run in runs]
        outcome.mean_fd = float(np.average(means, weights=[len(run["motion"]) for run in runs]))
    return outcome


def _t1(visit: Visit, path: Path, cache: Cache) -> tuple[Finding, Arrays | None]:
    """The entry comes back only if the scan passes."""
    try:
        place = cache.path("t1w", _content(path), _libraries())
        entry = read_entry(place)
        if not entry or not _is_intact(entry, cache):
            t1 = preprocess_t1(path)
            steps = (t1.brain / _T1_STEP).round().clip(0, np.iinfo(np.int16).max).astype(np.int16)
            content = _nifti(steps, T1_GRID.affine, _T1_STEP)
            _keep(content, _NIFTI, cache)
            entry = _entry(t1.measures, t1.notes, t1.picture, to_scan=t1.to_scan, volume=np.array(_sha(content)))
            write_entry(place, entry)
    except FailedScan as failure:
        return Finding(visit.row, "t1w", 1, path, Verdict.failed(str(failure))), None
    details = _details(entry)
    verdict = judge("t1w", details["measures"], visit.settings, visit.max_missing_regions)
    return Finding(visit.row, "t1w", 1, path, verdict, entry=place, **details), None if verdict.reason else entry


def _run(visit: Visit, number: int, path: Path, t1: Arrays | None, cache: Cache) -> tuple[Finding, Arrays | None]:
    assert visit.bold is not None
    try:
        place = cache.path("bold", _run_key(visit, visit.bold, path, t1), _libraries())
        if not (entry := read_entry(place)):
            write_entry(place, entry := _computed_run(visit, visit.bold, path, t1, cache))
    except FailedScan as failure:
        return Finding(visit.row, "bold", number, path, Verdict.failed(str(failure))), None
    details = _details(entry)
    if visit.atlas:
        details["measures"]["regions_missing"] = float(_uncovered(entry, visit.settings).mean())
    verdict = judge("bold", details["measures"], visit.settings, visit.max_missing_regions)
    return Finding(visit.row, "bold", number, path, verdict, entry=place, **details), None if verdict.reason else entry


def _run_key(visit: Visit, scan: RawScan, path: Path, t1: Arrays | None) -> dict[str, Any]:
    """Everything on which a run's numbers depend. The limits of quality control are applied afterwards."""
    tables = [confounds_file(path), confounds_file(path).with_suffix(".json")] if is_fmriprep(path) else []
    return {
        "content": _content(path),
        "sidecars": {} if path.is_dir() else read_sidecars(path),
        "confounds": [file_hash(table) for table in tables if table.is_file()],
        "route": scan.route,
        "tr": scan.tr,
        "anatomy": [str(t1["volume"]), t1["to_scan"].tolist()] if t1 and scan.route == RAW else None,
        "atlas": visit.atlas and visit.atlas.digest,
        "amplitude": "bold" in visit.columns,
        "settings": visit.settings.model_dump(include=set(BOLD_STEPS)),
    }


def _computed_run(visit: Visit, scan: RawScan, path: Path, t1: Arrays | None, cache: Cache) -> Arrays:
    wanted = visit.atlas, "bold" in visit.columns, visit.settings
    if scan.route == RAW:
        anatomy: Anatomy | None = (read_volume(_t1_file(t1, cache))[0], t1["to_scan"]) if t1 else None
        run = preprocess_raw_run(path, scan.tr, anatomy, *wanted)
    else:
        run = preprocess_mni_run(path, scan.tr, *wanted)
    arrays = {"series": run.series, "coverage": run.coverage}
    arrays |= {} if run.motion is None else {"motion": run.motion}
    arrays |= {"amplitude": run.amplitude.voxels, "affine": run.amplitude.affine} if run.amplitude else {}
    return _entry(run.measures, run.notes, run.picture, **arrays)


def _series_text(runs: list[Arrays], atlas: Atlas, settings: Preprocessing) -> str:
    series = join_runs([np.where(_uncovered(run, settings), np.nan, run["series"]) for run in runs])
    # With an exponent, no row of values can be mistaken for a header of codes.
    options: dict[str, Any] = {"sep": "\t", "na_rep": "n/a", "float_format": "%.9e", "lineterminator": "\n"}
    return pd.DataFrame(series, columns=atlas.names).to_csv(index=False, **options)


def _uncovered(run: Arrays, settings: Preprocessing) -> np.ndarray:
    return (run["coverage"] < settings.min_region_coverage) | (run["coverage"] == 0)


def _entry(measures: dict[str, float], notes: list[str], picture: bytes, **arrays: np.ndarray) -> Arrays:
    details = json.dumps({"measures": measures, "notes": notes})
    return {"details": np.array(details), "picture": np.frombuffer(picture, np.uint8), **arrays}


def _details(entry: Arrays) -> dict[str, Any]:
    return json.loads(str(entry["details"]))


def _content(path: Path) -> list[str]:
    if path.is_dir():
        require_one_scans_size(path)
    return [file_hash(file) for file in files_of(path)]


@functools.cache
def _libraries() -> list[str]:
    return [version(name) for name in ("dcm2niix", "deepbet", "nibabel", "nilearn", "scipy", "simpleitk")]


def _nifti(voxels: np.ndarray, affine: np.ndarray, step: float = 1) -> bytes:
    image = nibabel.Nifti1Image(voxels, affine)
    image.header.set_slope_inter(step, 0)
    image.header.set_xyzt_units("mm")
    image.set_sform(affine, "mni")
    image.set_qform(affine, "mni")
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)


def _keep(content: bytes, suffix: str, cache: Cache) -> Path:
    """A file beside the entries, named for its content, which the ordinary readers can open."""
    path = cache.path(_sha(content)).with_suffix(suffix)
    if not path.is_file() or path.read_bytes() != content:
        with atomic(path) as draft:
            draft.touch(mode=0o600)
            draft.write_bytes(content)
    return path


def _t1_file(entry: Arrays, cache: Cache) -> Path:
    return cache.path(str(entry["volume"])).with_suffix(_NIFTI)


def _is_intact(entry: Arrays, cache: Cache) -> bool:
    file = _t1_file(entry, cache)
    return file.is_file() and file_hash(file) == str(entry["volume"])


def _sha(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
