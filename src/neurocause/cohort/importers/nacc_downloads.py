"""The files and folders that NACCMRFI names: one zip file for a scan, or a list with a file for each series."""

from collections import defaultdict
from collections.abc import Hashable
from pathlib import Path

import pandas as pd

from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers.dates import date_of
from neurocause.cohort.importers.finding import walk
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.scanners import NIFTI
from neurocause.errors import InputError, some

_AMBIGUOUS = "other scans list a file of the same name; put each in a folder named after its NACCID and date"


def find_downloads(folder: Path, scans: pd.DataFrame, ledger: Ledger) -> dict[Hashable, list[Path]]:
    """For each row of `scans`. The NIfTI download of `x.zip`, `xni.zip`, is preferred, as is an unpacked folder."""
    present = _present(folder)
    listed = {row: _stems(cell) for row, cell in scans["session_id"].items()}
    owners: dict[str, set[tuple[str, float]]] = defaultdict(set)
    for stems, participant, day in zip(listed.values(), scans[ID], scans["day"], strict=True):
        for stem in stems:
            owners[stem].add((participant, day))

    downloads: dict[Hashable, list[Path]] = {}
    unclear = set()
    for row, participant, cell, day in scans[[ID, "session_id", "day"]].itertuples():
        downloads[row] = []
        for stem in listed[row]:
            named = present.get(f"{stem}ni") or present.get(stem, [])
            own = _own(named, participant, day, owners[stem])
            if named and not own:
                ledger.exclude(participant, cell, _AMBIGUOUS)
                unclear.add(named[0].name)
            downloads[row] += sorted(own, key=Path.is_file)[:1]
    if unclear and not any(downloads.values()):
        raise InputError(f"{folder}: it is not clear whose scan {some(sorted(unclear))} is: {_AMBIGUOUS}.")
    unlisted = (paths for stem, paths in present.items() if not {stem, stem.removesuffix("ni")} & owners.keys())
    archives = (path.name for paths in unlisted for path in paths if path.suffix.lower() == ".zip")
    ledger.pass_over("zip files that the MRI file does not list with a T1", archives)
    return downloads


def _stems(cell: str) -> list[str]:
    return [name.strip().casefold().removesuffix(".zip") for name in cell.split(",") if name.strip()]


def _present(folder: Path) -> dict[str, list[Path]]:
    present = defaultdict(list)
    for parent, names in walk(folder):
        present[parent.name.casefold()].append(parent)
        for name in names:
            if name.lower().endswith((".zip", *NIFTI)):
                present[name.casefold().removesuffix(".zip")].append(parent / name)
    return dict(present)


def _own(paths: list[Path], participant: str, day: float, owners: set[tuple[str, float]]) -> list[Path]:
    """A name such as MPRAGE.zip may be listed for many scans. Then only the path can say whose a file is."""
    theirs = [path for path in paths if participant in str(path).upper()]
    if theirs or any(who != participant for who, _ in owners):
        paths = theirs
    if sum(who == participant for who, _ in owners) == 1:
        return paths
    if pd.isna(day):
        return []
    return [path for path in paths if f"{date_of(day):%Y%m%d}" in str(path).replace("-", "").replace("_", "")]
