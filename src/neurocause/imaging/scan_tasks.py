"""One visit's scans through preprocessing and quality control. Only small results come back; images stay on disk."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.formats.atlas import Atlas
from neurocause.cohort.formats.headers import FailedScan
from neurocause.encoding import Arrays
from neurocause.errors import InputError
from neurocause.execution.cache import Cache
from neurocause.imaging.cleaning import join_runs
from neurocause.imaging.quality import ScanQuality, Verdict, judge
from neurocause.imaging.scan_entries import (
    IMAGES,
    NIFTI,
    Visit,
    entry_details,
    image_file,
    keep_file,
    nifti_bytes,
    run_entry,
    t1_entry,
)
from neurocause.imaging.volume import Volume
from neurocause.scan_settings import Preprocessing


@dataclass
class PreparedVisit:
    """`files` lie in the cache, by the column that they fill. `problems` are mistakes for the user to correct."""

    files: dict[str, Path] = field(default_factory=dict)
    qualities: list[ScanQuality] = field(default_factory=list)
    volumes: dict[str, float] = field(default_factory=dict)
    has_skull: bool | None = None
    mean_fd: float | None = None
    tr: float | None = None
    slices_corrected: bool | None = None
    problems: list[str] = field(default_factory=list)


def prepare_visit(visit: Visit, cache: Cache) -> PreparedVisit:
    prepared, t1 = PreparedVisit(), None
    if visit.t1:
        quality, t1 = _t1(visit, visit.t1.paths[0], cache)
        if not t1:
            visit.t1.require_unchanged()
        if "t1w" in visit.columns:
            prepared.qualities.append(quality)
            if t1:
                prepared.files |= {name: image_file(t1, name, cache) for name in IMAGES if name in t1}
            if t1 and "volumes" in t1:
                prepared.volumes, prepared.has_skull = json.loads(str(t1["volumes"])), bool(t1["has_skull"])
    runs = []
    for number, path in enumerate(visit.bold.paths if visit.bold else (), 1):
        try:
            quality, run = _run(visit, number, path, t1, cache)
        except InputError as error:
            prepared.problems.append(f"column bold: {path}: {str(error).removeprefix(f'{path}: ').rstrip('.')}.")
            continue
        prepared.qualities.append(quality)
        if run:
            runs.append(run)
    if visit.bold and len(runs) < len(visit.bold.paths):
        visit.bold.require_unchanged()
    if runs and visit.atlas:
        text = _series_text(runs, visit.atlas, visit.settings)
        prepared.files["timeseries"] = keep_file(text.encode(), ".tsv", cache)
        prepared.tr = float(runs[0]["tr"]) if "tr" in runs[0] else None
    if runs and "bold" in visit.columns:
        first, *others = (Volume(run["amplitude"], run["affine"]) for run in runs)
        maps = [first.voxels, *(other.onto(first.voxels.shape, first.affine) for other in others)]
        prepared.files["bold"] = keep_file(nifti_bytes(np.mean(maps, axis=0), first.affine), NIFTI, cache)
    if runs and "slices_corrected" in runs[0]:
        prepared.slices_corrected = all(run.get("slices_corrected", False) for run in runs)
    if runs and "motion" in runs[0]:
        means = [entry_details(run)["measures"]["mean_fd"] for run in runs]
        prepared.mean_fd = float(np.average(means, weights=[len(run["motion"]) for run in runs]))
    return prepared


def _t1(visit: Visit, path: Path, cache: Cache) -> tuple[ScanQuality, Arrays | None]:
    """The entry comes back only if the scan passes."""
    try:
        place, entry = t1_entry(visit, path, cache)
    except FailedScan as failure:
        return ScanQuality(visit.row, "t1w", 1, path, Verdict.failed(str(failure))), None
    details = entry_details(entry)
    verdict = judge("t1w", details["measures"], visit.settings, visit.max_missing_regions)
    quality = ScanQuality(visit.row, "t1w", 1, path, verdict, entry=place, **details)
    return quality, None if verdict.reason else entry


def _run(visit: Visit, number: int, path: Path, t1: Arrays | None, cache: Cache) -> tuple[ScanQuality, Arrays | None]:
    try:
        place, entry = run_entry(visit, path, t1, cache)
    except FailedScan as failure:
        return ScanQuality(visit.row, "bold", number, path, Verdict.failed(str(failure))), None
    details = entry_details(entry)
    if visit.atlas:
        details["measures"]["regions_missing"] = float(_uncovered(entry, visit.settings).mean())
    verdict = judge("bold", details["measures"], visit.settings, visit.max_missing_regions)
    quality = ScanQuality(visit.row, "bold", number, path, verdict, entry=place, **details)
    return quality, None if verdict.reason else entry


def _series_text(runs: list[Arrays], atlas: Atlas, settings: Preprocessing) -> str:
    series = join_runs([np.where(_uncovered(run, settings), np.nan, run["series"]) for run in runs])
    # With an exponent, no row of values can be mistaken for a header of codes.
    options: dict[str, Any] = {"sep": "\t", "na_rep": "n/a", "float_format": "%.9e", "lineterminator": "\n"}
    return pd.DataFrame(series, columns=atlas.names).to_csv(index=False, **options)


def _uncovered(run: Arrays, settings: Preprocessing) -> np.ndarray:
    return (run["coverage"] < settings.min_region_coverage) | (run["coverage"] == 0)
