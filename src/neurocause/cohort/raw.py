"""Scans that await preprocessing. Only their headers are read here."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import pandas as pd

from neurocause.cohort.columns import SLICE_CORRECTION
from neurocause.cohort.descriptions import Description
from neurocause.cohort.formats.confounds import BadConfounds, read_confounds
from neurocause.cohort.formats.fmriprep import ADULT_MNI, is_fmriprep, needs_its_confounds
from neurocause.cohort.formats.headers import FailedScan, files_of, open_bold, open_volume
from neurocause.cohort.formats.timing import Stated, is_repetition_time, read_timing
from neurocause.cohort.formats.volumes import FieldOfView, aligned_affine
from neurocause.cohort.preparation import ALIGNED, FMRIPREP, RAW
from neurocause.cohort.screening import NO_FILE, Screening
from neurocause.errors import InputError, changed_meanwhile
from neurocause.files import json_hash
from neurocause.scan_settings import Preprocessing

T = TypeVar("T")
Stamp = tuple[tuple[int, int], ...]  # the size and time of each of a scan's files, or of its DICOM folder
MNI_BRAIN = FieldOfView((-73.0, -107.0, -62.0), (73.0, 74.0, 82.0))
_MIN_SHARE_OF_ATLAS = 0.3


@dataclass(frozen=True)
class RawScan:
    """A T1, or a visit's BOLD runs. `anatomy` is the visit's raw T1, through which raw runs are registered."""

    paths: tuple[Path, ...]
    route: str = RAW
    stated: Stated = field(default_factory=Stated)
    anatomy: "RawScan | None" = None
    axes: str = ""  # of Analyze files that are already aligned
    stamps: tuple[Stamp, ...] = field(default=(), compare=False, repr=False)

    def stamped(self) -> "RawScan":
        return replace(self, stamps=tuple(map(_stamp, self.paths)))

    def require_unchanged(self) -> None:
        for path, stamp in zip(self.paths, self.stamps, strict=True):
            if _stamp(path) != stamp:
                raise changed_meanwhile(path)

    @property
    def digest(self) -> str:
        """Stands for the files' names only: the contents have not been read."""
        return json_hash([path.resolve() for path in self.paths])


def screen_raw_t1(table: Path, cells: pd.Series) -> Screening:
    """Check the headers of the files in `cells`, which are relative to the `table`."""
    found = Screening(table, "t1w")
    for row, cell in zip(cells.index, cells, strict=True):
        path = found.locate(cell)
        if _inspect(found, row, path, open_volume) is not None:
            found.scans[row] = RawScan((path,)).stamped()
    return found


def screen_bold(
    table: Path, rows: pd.DataFrame, described: Description, anatomy: dict[int, RawScan], settings: Preprocessing
) -> tuple[Screening, dict[int, list[FieldOfView]]]:
    """Also returns the box that each run covers, for the rows that should be in MNI space already."""
    found, views = Screening(table, "bold"), {}
    runs = {
        row: tuple(found.locate(run.strip()) for run in cell.split("|") if run.strip())
        for row, cell in zip(rows.index, rows["bold"], strict=True)
    }
    named = [path for paths in runs.values() for path in paths if is_fmriprep(path)]
    # C-PAC names its denoised scans as fMRIPrep names those that still need their confounds.
    are_clean = described.preprocessed and not any(map(needs_its_confounds, named))
    other_route = ALIGNED if described.preprocessed else RAW
    checker = _RunChecker(settings)
    for row, paths in runs.items():
        routes = {FMRIPREP if is_fmriprep(path) and not are_clean else other_route for path in paths}
        if len(routes) != 1 or len(set(paths)) < len(paths):
            text = "its runs must be distinct, and all from fMRIPrep or none. Correct it"
            found.complain(row, Path(str(rows.at[row, "bold"])), text)
            continue
        route = routes.pop()
        t1 = anatomy.get(row) if route == RAW else None
        scan = RawScan(paths, route, _stated(found, row, rows), t1, described.orientation)
        inspected = (_inspect(found, row, path, partial(checker.check, scan), dicom=route == RAW) for path in paths)
        if usable := [run for run in inspected if run is not None]:
            found.scans[row] = scan.stamped()
            found.exclusions.pop(row, None)  # its other runs go on
            views[row] = [run for run in usable if isinstance(run, FieldOfView) and route != RAW]
    if named and len(checker.bad_confounds) == len(named):
        path, failure = checker.bad_confounds[0]
        found.problems.append(
            f"{table}, column bold: no run has usable confounds. For {path}, {failure}. Use the files as fMRIPrep "
            'wrote them or, if the scans are denoised already, add "bold": {"Preprocessed": true} to the JSON file.'
        )
    if len(set(checker.has_slice_times)) > 1:
        found.remarks.append(
            f"Slice times are known for {sum(checker.has_slice_times)} of {len(checker.has_slice_times)} raw runs, so "
            f"only those are corrected. That is a confounder, in the column {SLICE_CORRECTION}. To treat all alike, "
            "add a column slice_times, or set slice_timing = false under [preprocessing]."
        )
    return found, views


@dataclass
class _RunChecker:
    """Checks one run at a time, and keeps what matters of the cohort as a whole."""

    settings: Preprocessing
    bad_confounds: list[tuple[Path, str]] = field(default_factory=list)
    has_slice_times: list[bool] = field(default_factory=list)

    def check(self, scan: RawScan, path: Path) -> FieldOfView:
        is_raw = scan.route == RAW
        if scan.route == FMRIPREP and not ADULT_MNI.search(path.name):
            raise InputError("this fMRIPrep scan is not in adult MNI space. Name the run's space-MNI152 file")
        image = open_bold(path, self.settings.drop_volumes if is_raw else 0, aligned=not is_raw)
        timing = read_timing(path, image, scan.stated, is_raw, self.settings)
        if is_raw:
            self.has_slice_times.append(bool(timing.slice_times))
        if scan.route == FMRIPREP:
            try:
                read_confounds(path, image.shape[3], self.settings)
            except BadConfounds as failure:
                self.bad_confounds.append((path, str(failure)))
                raise
        return FieldOfView.of(image.shape[:3], image.affine if is_raw else aligned_affine(image, scan.axes))


def misses(view: FieldOfView, atlas: FieldOfView) -> bool:
    """Whether a scan's box covers too little of the atlas's."""
    return view.share_of(atlas) < _MIN_SHARE_OF_ATLAS


def _inspect(found: Screening, row: int, path: Path, check: Callable[[Path], T], dicom: bool = True) -> T | Path | None:
    """What `check` finds, or a DICOM folder, whose headers are read on conversion. None if it is of no use."""
    try:
        if path.is_dir() and not dicom:
            raise InputError('a DICOM folder is not in MNI space. Remove "Preprocessed" from the JSON file')
        if path.is_dir() and not any(path.iterdir()):
            raise FailedScan("the DICOM folder is empty")
        if not path.exists():
            raise InputError(NO_FILE)
        return path if path.is_dir() else check(path)
    except FailedScan as failure:
        found.exclusions[row] = f"{found.column}: {failure}"
    except InputError as error:
        found.complain(row, path, str(error).rstrip("."))
    except OSError as error:
        found.complain(row, path, f"cannot be opened ({error.strerror or error}). Correct that, or empty the cell")
    return None


def _stamp(path: Path) -> Stamp:
    """Empty for a scan that cannot be opened."""
    with suppress(FailedScan, InputError, OSError):
        parts = [path] if path.is_dir() else files_of(path)
        return tuple((found.st_size, found.st_mtime_ns) for found in map(Path.stat, parts))
    return ()


def _stated(found: Screening, row: int, rows: pd.DataFrame) -> Stated:
    slice_times = rows["slice_times"][row] if "slice_times" in rows else None
    return Stated(_stated_tr(found, row, rows), "" if pd.isna(slice_times) else str(slice_times))


def _stated_tr(found: Screening, row: int, rows: pd.DataFrame) -> float | None:
    if "tr" not in rows or pd.isna(cell := rows["tr"][row]):
        return None
    tr = float(pd.to_numeric(str(cell).replace(",", "."), errors="coerce"))
    if is_repetition_time(tr):
        return tr
    found.problems.append(
        f"{found.table}, row {row}, column tr: {cell!r} is not a repetition time in seconds. Write 2 for 2000 ms."
    )
    return None
