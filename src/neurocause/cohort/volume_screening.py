"""Opening a cohort's aligned volumes: T1 intensities, or quantitative maps that keep their values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Scan, Schema
from neurocause.cohort.descriptions import Description
from neurocause.cohort.formats.volumes import FieldOfView, load_image, read_volume, volume_hash
from neurocause.cohort.screening import Screening, commonest
from neurocause.settings import Settings

MAPS = {"grey": "grey-matter maps", "pet": "PET maps", "other": "quantitative maps"}
_OTHER_UNITS = 8.0  # times the usual peak; people differ far less, and units by ten or more
_MAX_THREADS = 4
# Grey matter in a template's space, as SPM, CAT12, FSL-VBM and fMRIPrep name it.
_GREY_MATTER = re.compile(r"(s\d*)?(m0?)?w(r?c|r?p)1.*|.*_GM_to_template_GM.*|.*_space-.*_label-GM_.*probseg\..*")


@dataclass(frozen=True)
class VolumeScan(Scan):
    """`axes` are those of an Analyze file. A map's `peak` shows its units; T1 intensities have none."""

    axes: str = ""
    peak: float | None = None

    def volume(self) -> tuple[np.ndarray, np.ndarray]:
        """The voxels and their affine."""
        return self._as_screened(partial(read_volume, axes=self.axes), lambda volume: volume_hash(*volume))

    def measured(self) -> np.ndarray:
        """Where the file has numbers. `volume` gives zero elsewhere."""
        image = load_image(self.path)
        return np.isfinite(image.get_fdata(dtype=np.float32)).reshape(image.shape[:3])


def screen_volumes(
    table: Path, cells: pd.Series, described: Description, like: Schema | None, settings: Settings
) -> tuple[Screening, FieldOfView | None]:
    """Open the files in `cells`. Also returns the box that they cover: the same as in training, or as most do."""
    found = Screening(table, str(cells.name))
    views = {}
    # Unzipping and hashing release the interpreter's lock.
    threads = min(settings.jobs or joblib.cpu_count(), _MAX_THREADS)
    for row, _, (view, scan) in found.read_all(cells, partial(_open, described), threads):
        if scan is None:
            found.exclusions[row] = f"{found.column}: the volume is blank"
        else:
            views[row], found.scans[row] = view, scan
    expected = (like and like.view_of(found.column)) or commonest(list(views.values()))
    usual = usual_peak(list(found.scans.values()))
    for row, scan in found.scans.items():
        if expected and not views[row].matches(expected):
            whose = "the training volumes" if like else "most volumes"
            found.complain(row, scan.path, f"it covers {views[row]}, but {whose} cover {expected}. Align it to them")
        if usual and in_other_units(scan.peak, usual):
            text = f"its values reach {scan.peak:.3g}, but those of most maps {usual:.3g}. Put all in one unit"
            found.complain(row, scan.path, text)
    return found, expected


def usual_peak(scans: Iterable[Any]) -> float | None:
    """The median `peak` of the maps or matrices that have one."""
    peaks = [scan.peak for scan in scans if scan.peak]
    return float(np.quantile(peaks, 0.5, method="lower")) if peaks else None


def in_other_units(peak: float | None, usual: float) -> bool:
    """Whether a peak is further from the `usual` one than people differ."""
    return peak is not None and not usual / _OTHER_UNITS < peak < usual * _OTHER_UNITS


def names_grey_matter(cell: str) -> bool:
    """Whether a file is named as a grey-matter map in a template's space."""
    return bool(_GREY_MATTER.fullmatch(re.split(r"[/\\]", cell)[-1]))


def _open(described: Description, path: Path) -> tuple[FieldOfView, VolumeScan | None]:
    """A blank volume gives no scan."""
    voxels, affine = read_volume(path, described.orientation)
    view, low, high = FieldOfView.of(voxels.shape, affine), voxels.min(), voxels.max()
    if low == high or (high <= 0 and not described.map):
        return view, None
    peak = float(np.percentile(np.abs(voxels[voxels != 0]), 99)) if described.map else None
    return view, VolumeScan(path, volume_hash(voxels, affine), axes=described.orientation, peak=peak)
