"""Slice times of Philips's fMRI runs, which their DICOM files lack, from the Mayo Clinic's NFQ tables.

SLICETIMING has the time of day, in seconds, of each slice of the first volume, from the lowest slice up.
"""

import re
from collections import defaultdict
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from neurocause.cohort.formats.headers import FailedScan, open_image
from neurocause.cohort.importers.adni_codes import MISSING
from neurocause.cohort.importers.adni_keys import rids
from neurocause.cohort.importers.finding import Layout
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import Options
from neurocause.cohort.importers.scanners import scanner
from neurocause.cohort.importers.tables import SourceTable, first_recorded
from neurocause.errors import InputError

LAYOUT = Layout(("rid", "scandate|studydate", "slicetiming", "repetitiontime"), ["slicetiming"], "nfq")
# For multiband runs, which are faster than this, the table gives times as if each slice were taken by itself.
_SHORTEST_SINGLE_BAND_TR = 2.0
_MULTIBAND = r"(?<![a-z])(mb|hb|multiband)(?![a-z])"
_SAME_SECONDS = 0.005
_Timing = tuple[float, np.ndarray]  # the repetition time and the slices' times


def slice_times(
    rows: pd.DataFrame, scans: pd.DataFrame, tables: list[Path], options: Options, ledger: Ledger
) -> pd.Series:
    """The cohort's cells. `scans` gives each run's day and description."""
    cells = pd.Series(None, index=rows.index, dtype=object)
    runs = rows[rows["bold"].notna()]
    if runs.empty:
        return cells
    timings, philips_days = _read(tables, options, ledger)
    by_path = scans.dropna(subset="path").set_index("path")
    lacking = 0
    for row, rid, path, vendor, tr in runs[["rid", "bold", "vendor", "tr"]].itertuples():
        day, description = by_path.loc[path, ["day", "description"]]
        if vendor != "Philips" and (rid, day) not in philips_days:
            continue
        times = None if re.search(_MULTIBAND, description, re.IGNORECASE) else _agreed(timings[rid, day], tr)
        times = None if times is None else _in_stored_order(times, path)
        if times is None:
            lacking += 1
        else:
            cells[row] = " ".join(f"{time:g}" for time in times)
    if cells.count():
        ledger.remarks.append(f"The slice times of {cells.count()} Philips runs are from the NFQ table.")
    if lacking:
        remedy = "No one row of the NFQ table fits them" if tables else "Add the table MAYOADIRL_MRI_FMRI_NFQ"
        ledger.remarks.append(f"{lacking} Philips runs have no slice times, which their DICOM files lack. {remedy}.")
    return cells


def _read(
    paths: list[Path], options: Options, ledger: Ledger
) -> tuple[dict[tuple[int, float], list[_Timing]], set[tuple[int, float]]]:
    """The timings of each person's day, and the days that were on a Philips scanner."""
    timings, philips_days = defaultdict(list), set()
    for path in paths:
        table = SourceTable(path, LAYOUT.needs, ["manufacturer"], ledger, MISSING)
        days = first_recorded(table.days("scandate", options.dates), table.days("studydate", options.dates))
        seconds = table.numbers("repetitiontime", (0, 100_000)) / 1000
        cells = (table.text(name).fillna("") for name in ("slicetiming", "manufacturer"))
        for rid, day, tr, clock, maker in zip(rids(table), days, seconds, *cells, strict=True):
            if scanner({"Manufacturer": maker}).get("vendor") == "Philips":
                philips_days.add((rid, day))
            if re.fullmatch(r"\d+(\.\d+)?(_\d+(\.\d+)?)+", clock):
                times = np.array(clock.split("_"), dtype=float)
                timings[rid, day].append((tr, (times - times.min()).round(4)))
        table.check()
    return timings, philips_days


def _agreed(timings: list[_Timing], stated_tr: float) -> np.ndarray | None:
    """The table names no image, so all of the day's runs that could be this one must have the same times."""
    fitting = [
        times
        for tr, times in timings
        # Slices fill most of the repetition time; a list that does not has lost its decimals.
        if tr >= _SHORTEST_SINGLE_BAND_TR and tr / 2 < times.max() < tr and len(set(times)) == len(times)
        if pd.isna(stated_tr) or abs(tr - stated_tr) < 0.01 * tr
    ]
    for times in fitting[1:]:
        if times.shape != fitting[0].shape or np.abs(times - fitting[0]).max() > _SAME_SECONDS:
            return None
    return fitting[0] if fitting else None


def _in_stored_order(times: np.ndarray, path: Path) -> np.ndarray | None:
    if path.is_dir():  # dcm2niix stores axial slices from the lowest up
        return times
    try:
        image = open_image(path)
    except (FailedScan, InputError, OSError):  # `check` says what is wrong with it
        return None
    if image.shape[2:3] != times.shape:
        return None
    return {"S": times, "I": times[::-1]}.get(nibabel.aff2axcodes(image.affine)[2])
