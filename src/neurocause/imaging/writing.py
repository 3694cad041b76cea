"""The folder of a preprocessed cohort: its table, its scans and the evidence of their quality."""

import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort, Scan, file_stem
from neurocause.cohort.columns import VOLUME_COLUMNS
from neurocause.cohort.descriptions import Description, merged_entry
from neurocause.cohort.formats.atlas import Atlas
from neurocause.cohort.formats.confounds import MOTION
from neurocause.cohort.preparation import ATLAS_FILES, KEY
from neurocause.cohort.raw import RawScan
from neurocause.cohort.scans import scans_in
from neurocause.execution.cache import read_entry
from neurocause.files import write_json, write_tsv
from neurocause.imaging import motion
from neurocause.imaging.anatomy_columns import volumes_table
from neurocause.imaging.preparing import Prepared
from neurocause.imaging.scan_entries import LABELS, NIFTI

_MADE = {
    "t1w": "T1, brain-extracted and aligned to MNI space",
    "bold": "Amplitude of BOLD at each voxel",
    "timeseries": "Region series",
}


def write_cohort(source: Cohort, ready: Cohort, folder: Path) -> None:
    """New files are copied from the cache. Those that were ready before stay where they are."""
    rows = ready.rows.sort_index().drop(columns=list(ready.schema.scan_columns), errors="ignore")
    for name in [name for name in rows if ready.schema.columns[name].numeric]:
        rows[name] = rows[name].map(lambda value: np.format_float_positional(value, trim="-"), na_action="ignore")
    entries = dict(ready.origin.entries)
    for name, column in ready.schema.columns.items():
        # Besides the JSON file, a description has what the table's own labels and units said.
        if (found := column.described.entry()) and Description.of(entries.get(name, {})) != column.described:
            given = entries.get(name)
            others = {key: given[key] for key in given if key.title() not in found} if isinstance(given, dict) else {}
            entries[name] = others | found
        if column.block:
            entries[name] = merged_entry(entries.get(name), {"Block": column.block})
    for name in [name for name in ready.schema.scan_columns if name in ready.rows]:
        # A column that the source lacks was made here.
        waited, cells = scans_in(source, name, RawScan) if name in source.rows else ready.rows.index, {}
        for row, scan in scans_in(ready, name, Scan).items():
            cells[row] = str(scan.path)
            if row in waited:
                cells[row] = f"{name}/{file_stem(*rows.loc[row, KEYS])}{''.join(scan.path.suffixes)}"
                (folder / name).mkdir(exist_ok=True)
                shutil.copyfile(scan.path, folder / cells[row])
        rows[name] = pd.Series(cells, dtype=object)
        if made := ready.schema.prepared.get(name):
            aligned = {"Preprocessed": True} if name in VOLUME_COLUMNS else {}
            entries[name] = {"Description": _MADE[name], **aligned, KEY: made.record(name)}
    if not rows["session_id"].any():
        rows = rows.drop(columns="session_id")
    write_tsv(folder / "participants.tsv", rows)
    write_json(folder / "participants.json", {name: entries[name] for name in rows if name in entries})


def write_atlases(prepared: Prepared, folder: Path) -> None:
    """Each beside a table of its names, from which a model that is trained on this cohort takes it."""
    for column, made in prepared.cohort.schema.prepared.items():
        if made.atlas:
            nibabel.save(made.atlas.image(), folder / ATLAS_FILES[column])
            write_tsv(folder / ATLAS_FILES[column].replace(NIFTI, ".tsv"), _names(made.atlas))


def write_anatomy(prepared: Prepared, folder: Path) -> None:
    """The table of volumes, and each T1's labels."""
    cohort = prepared.cohort
    if len(volumes := volumes_table(cohort, prepared.visits)):
        write_tsv(folder / "volumes.tsv", volumes)
    labelled = {row: visit.files[LABELS] for row, visit in prepared.visits.items() if LABELS in visit.files}
    if labelled and (atlas := cohort.schema.prepared["t1w"].atlas):
        write_tsv(folder / "labels.tsv", _names(atlas))
        (folder / LABELS).mkdir()
    for row, file in labelled.items():
        shutil.copyfile(file, folder / LABELS / f"{file_stem(*cohort.rows.loc[row, KEYS])}{NIFTI}")


def _names(atlas: Atlas) -> pd.DataFrame:
    return pd.DataFrame({"index": atlas.codes, "name": atlas.names})


def write_evidence(prepared: Prepared, folder: Path) -> None:
    """Each scan's overlay, each run's motion, and the coverage of every region."""
    cohort, coverage = prepared.cohort, []
    atlas = cohort.schema.prepared["timeseries"].atlas if "timeseries" in cohort.schema.prepared else None
    for quality in prepared.qualities:
        if not quality.entry or not (entry := read_entry(quality.entry)):
            continue
        key = cohort.rows.loc[quality.row, KEYS].tolist()
        name = quality.name(file_stem(*key))
        (folder / "overlays").mkdir(exist_ok=True)
        (folder / "overlays" / f"{name}.jpg").write_bytes(entry["picture"].tobytes())
        if "motion" in entry:
            table = pd.DataFrame(entry["motion"], columns=MOTION)
            table["framewise_displacement"] = motion.framewise_displacement(entry["motion"])
            write_tsv(folder / "motion" / f"{name}.tsv", table)
        if len(entry.get("coverage", ())):
            coverage.append([*key, quality.run, *entry["coverage"].round(3)])
    if atlas and coverage:
        write_tsv(folder / "coverage.tsv", pd.DataFrame(coverage, columns=[*KEYS, "run", *atlas.names]))
