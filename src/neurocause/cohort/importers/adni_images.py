"""Scans from the IDA archive: ADNI/<PTID>/<description>/<date and time>/<image id>/, and its image lists."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers.dates import day_numbers, parse_days
from neurocause.cohort.importers.finding import walk
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import Options
from neurocause.cohort.importers.scanners import NIFTI, dicom_header, preference, scan_kind, scanner
from neurocause.cohort.importers.tables import SourceTable, first_recorded
from neurocause.cohort.importers.visits import SCAN_LIST, SCANNER
from neurocause.errors import InputError, raise_problems

PTID = r"\d{3}_S_\d{4,5}"
LISTING = ("image_data_id|image_id", "subject|subject_id", "description", "acq_date|study_date")
GROUPS = {"cn": "CN", "smc": "SMC", "emci": "EMCI", "lmci": "LMCI", "mci": "MCI", "ad": "AD", "patient": None}
_FOLDER = re.compile(rf"(?:^|/)({PTID})/([^/]+)/(\d{{4}}-\d\d-\d\d)_[^/]*(?:/I(\d+))?")
_FILE = re.compile(rf"ADNI_({PTID})_[A-Z]+_(.*)_I(\d+)\.")
_LISTED = [ID, "session_id", "description", "date", "place", "group", "tr", *SCANNER]


def read_listings(paths: list[Path], ledger: Ledger) -> pd.DataFrame:
    """The rows of collection and advanced-search lists, with the image id as `session_id`."""
    frames = [pd.DataFrame(columns=_LISTED)]
    for path in dict.fromkeys(path.resolve() for path in paths):
        table = SourceTable(path, LISTING, ["group", "research_group", "imaging_protocol"], ledger)
        image, subject, _, date = (next(n for n in names.split("|") if n in table.cells) for names in LISTING)
        frame = pd.DataFrame(map(_protocol, table.text("imaging_protocol").fillna("")), index=table.cells.index)
        frames.append(
            frame.assign(
                participant_id=table.ids(subject, r"\d{3}_[A-Z]_\d+", "123_S_4567"),
                session_id="I" + table.ids(image, r"I?\d+(\.0)?", "I123456").str.extract(r"(\d+)")[0],
                description=table.text("description").fillna(""),
                date=table.text(date),
                place=table.place(date),
                group=first_recorded(table.codes("group", GROUPS), table.codes("research_group", GROUPS)),
            )
        )
        table.check()
    return pd.concat(frames)


def find_scans(folder: Path | None, listed: pd.DataFrame, options: Options, ledger: Ledger) -> pd.DataFrame | None:
    """T1 and resting scans. With lists but no files they have no path; with neither, there are none."""
    files = pd.DataFrame(
        _images(folder, ledger) if folder else [], columns=[ID, "session_id", "description", "date", "path"]
    )
    if files.empty and options.images:
        raise InputError(
            f"{options.images}: no scans in IDA's layout, such as 123_S_4567/MPRAGE/2011-03-25_10_00_00.0/I123456. "
            "Unzip the download there."
        )
    if files.empty:
        rows = "visits" if listed.empty else "the image list's scans"
        ledger.remarks.append(f"No scan files were found, so the rows are {rows}. Unzip them, or use --images.")
        if listed.empty:
            return None
    known = listed.groupby("session_id").first()
    if files.empty:
        scans = known[[ID, "description"]].reset_index().assign(day=float("nan"), path=None)
    else:
        scans = files.assign(day=day_numbers(pd.to_datetime(files["date"], format="%Y-%m-%d", errors="coerce")))
        wanted = known[known["description"].map(scan_kind).notna()].reset_index()
        ledger.drop(wanted, ~wanted["session_id"].isin(files["session_id"]), "the listed scan was not found")
    # A folder's date is unambiguous, so the lists' dates are read only when they are needed.
    if scans["day"].isna().any():
        scans["day"] = scans["day"].fillna(scans["session_id"].map(_listed_days(listed, options)).astype(float))
    scans = scans.join(known[["tr", *SCANNER]], on="session_id")
    scans = scans.assign(kind=scans["description"].map(scan_kind), rank=scans["description"].map(preference))
    ledger.pass_over("series", scans.loc[scans["kind"].isna(), "description"])
    scans = ledger.drop(scans, scans["kind"].isna(), "the scan is neither a T1 nor resting fMRI, by its description")
    return scans.assign(tr=scans["tr"].where(scans["kind"] == "bold"))[[*SCAN_LIST, "description"]]


def with_scanners(rows: pd.DataFrame) -> pd.DataFrame:
    """A DICOM header knows the scanner better than any table. A row's scanner is its T1's, if it has one."""
    rows = rows.reindex(columns=rows.columns.union(SCANNER, sort=False)).astype(dict.fromkeys(SCANNER, object))
    scans = rows.reindex(columns=["t1w", "bold"]).astype(object)
    for row, path in first_recorded(scans["t1w"], scans["bold"]).dropna().items():
        if path.is_dir():
            first = min(file for file in path.iterdir() if file.suffix.lower() == ".dcm" and file.name[0] != ".")
            for name, value in scanner(dicom_header(first)).items():
                rows.loc[row, name] = value
    return rows


def _images(folder: Path, ledger: Ledger) -> Iterator[tuple[str, str, str, str | None, Path]]:
    for parent, names in walk(folder):
        images = {name: parent / name for name in names if name.lower().endswith(NIFTI)}
        dicoms = [name for name in names if name.lower().endswith(".dcm")]
        if dicoms and not images:
            images = {dicoms[0]: parent}
        place = _FOLDER.search(parent.as_posix())
        for name, path in images.items():
            file = _FILE.match(name)
            if place:
                number = file[3] if file else place[4]
                yield place[1], f"I{number}" if number else parent.name, place[2], place[3], path
            elif file and (path.is_file() or all(f"_I{file[3]}." in other for other in dicoms)):
                # The time in a file's name is that of its processing, not of the scan.
                yield file[1], f"I{file[3]}", file[2], None, path
            else:
                ledger.pass_over("images that are not in IDA's layout", [path.name])


def _listed_days(listed: pd.DataFrame, options: Options) -> dict[str, float]:
    days: dict[str, float] = {}
    for place, rows in listed.dropna(subset="date").groupby("place"):
        parsed, problems = parse_days(rows["date"].astype(str), str(place), options.dates)
        raise_problems(problems)
        days |= dict(zip(rows["session_id"], parsed, strict=True))
    return days


def _protocol(text: str) -> dict[str, Any]:
    """From `Field Strength=3.0;Manufacturer=SIEMENS;TR=3000.0`."""
    fields = {key.strip().casefold(): value for key, value in re.findall(r"([^;=]+)=([^;]*)", text)}
    header = {"MagneticFieldStrength": fields.get("field strength"), "Manufacturer": fields.get("manufacturer")}
    milliseconds = re.fullmatch(r"\d+(\.\d+)?", fields.get("tr", "").strip())
    return scanner(header) | {"tr": float(milliseconds[0]) / 1000 if milliseconds else None}
