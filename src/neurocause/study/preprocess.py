"""The `preprocess` workflow."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort, Scan, file_stem
from neurocause.cohort.columns import FURTHER_SCANS, VOLUME_COLUMNS
from neurocause.cohort.descriptions import Description, merged_entry
from neurocause.cohort.formats.atlas import Atlas
from neurocause.cohort.formats.confounds import MOTION
from neurocause.cohort.preparation import ATLAS_FILE, KEY
from neurocause.cohort.raw import RawScan
from neurocause.cohort.scans import scans_in
from neurocause.errors import InputError
from neurocause.execution.cache import read_entry
from neurocause.execution.outputs import OutputFolder
from neurocause.features.opening import CohortSource, loaded
from neurocause.files import write_json, write_text, write_tsv
from neurocause.imaging import motion
from neurocause.imaging.preparing import prepare
from neurocause.imaging.quality import ScanQuality
from neurocause.report.quality import MAX_PICTURES, quality_report
from neurocause.report.quality_tables import exclusions_by_diagnosis, quality_table
from neurocause.scan_settings import Preprocessing
from neurocause.settings import Settings

_MADE = {
    "t1w": "T1, brain-extracted and aligned to MNI space",
    "bold": "Amplitude of BOLD at each voxel",
    "timeseries": "Region series",
}


@dataclass(frozen=True, repr=False)
class Preprocessed:
    """`table` is the new cohort's. `quality` has a row per scan, worst first; `exclusions` counts by diagnosis."""

    table: Path
    cohort: Cohort
    quality: pd.DataFrame
    exclusions: pd.DataFrame


def preprocess(
    cohort: CohortSource, out: str | Path, *, atlas: str | Path | None = None, settings: Settings | None = None
) -> Preprocessed:
    """Write a cohort of aligned T1 volumes and region series, with a report on the quality of every scan."""
    settings = settings or Settings()
    if atlas is not None:
        asked = settings.preprocessing.overridden_by(Preprocessing(atlas=str(atlas)))
        settings = settings.model_copy(update={"preprocessing": asked})
    folder = OutputFolder(out, "preprocess", settings)
    columns = list(dict.fromkeys(["t1w", settings.visual_input, "timeseries"]))
    source = loaded(cohort, settings, [*columns, FURTHER_SCANS])
    if source.excluded.empty and not any(scans_in(source, name, RawScan) for name in columns):
        raise InputError(
            f"{source.path}: nothing to preprocess. That needs a t1w column that is not marked as Preprocessed, "
            "or a bold column in rows that have no timeseries."
        )
    if source.origin.frame is None and folder.path.resolve() == source.path.resolve().parent:
        raise InputError(f"{folder.path} holds the cohort itself. Give --out a new or empty folder.")
    ready, findings = prepare(source, columns, settings)
    quality = quality_table(ready, findings)
    exclusions = exclusions_by_diagnosis(ready, findings)
    made = ready.schema.prepared
    details = {
        "preprocessing": {name: each.record() for name, each in made.items()},
        "simulated": ready.simulated,
        "inputs": {"cohort": ready.hashes},
    }
    with folder.writing(ready.excluded, **details) as draft:
        _write_cohort(source, ready, draft)
        source.origin.write_unmatched(draft)
        regions = made["timeseries"].atlas if "timeseries" in made else None
        if regions:
            nibabel.save(regions.image(), draft / ATLAS_FILE)
            write_tsv(draft / "atlas.tsv", pd.DataFrame({"index": regions.codes, "name": regions.names}))
        _write_evidence(ready, findings, regions, draft)
        write_tsv(draft / "quality.tsv", quality)
        write_tsv(draft / "exclusions_by_diagnosis.tsv", exclusions)
        shown = quality["overlay"].dropna().head(MAX_PICTURES)
        pictures = {name: (draft / name).read_bytes() for name in shown}
        write_text(draft / "report.html", quality_report(ready, quality, exclusions, pictures))
    return Preprocessed(folder.path / "participants.tsv", ready, quality, exclusions)


def _write_cohort(source: Cohort, ready: Cohort, folder: Path) -> None:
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
        waited, cells = scans_in(source, name, RawScan), {}
        for row, scan in scans_in(ready, name, Scan).items():
            cells[row] = str(scan.path)
            if row in waited:
                cells[row] = f"{name}/{file_stem(*rows.loc[row, KEYS])}{''.join(scan.path.suffixes)}"
                (folder / name).mkdir(exist_ok=True)
                shutil.copyfile(scan.path, folder / cells[row])
        rows[name] = pd.Series(cells, dtype=object)
        if made := ready.schema.prepared.get(name):
            aligned = {"Preprocessed": True} if name in VOLUME_COLUMNS else {}
            entries[name] = {"Description": _MADE[name], **aligned, KEY: made.record()}
    if not rows["session_id"].any():
        rows = rows.drop(columns="session_id")
    write_tsv(folder / "participants.tsv", rows)
    write_json(folder / "participants.json", {name: entries[name] for name in rows if name in entries})


def _write_evidence(cohort: Cohort, findings: list[ScanQuality], atlas: Atlas | None, folder: Path) -> None:
    """Each scan's overlay, each run's motion, and the coverage of every region."""
    coverage = []
    for finding in findings:
        if not finding.entry or not (entry := read_entry(finding.entry)):
            continue
        key = cohort.rows.loc[finding.row, KEYS].tolist()
        name = finding.name(file_stem(*key))
        (folder / "overlays").mkdir(exist_ok=True)
        (folder / "overlays" / f"{name}.jpg").write_bytes(entry["picture"].tobytes())
        if "motion" in entry:
            table = pd.DataFrame(entry["motion"], columns=MOTION)
            table["framewise_displacement"] = motion.framewise_displacement(entry["motion"])
            write_tsv(folder / "motion" / f"{name}.tsv", table)
        if len(entry.get("coverage", ())):
            coverage.append([*key, finding.run, *entry["coverage"].round(3)])
    if atlas and coverage:
        write_tsv(folder / "coverage.tsv", pd.DataFrame(coverage, columns=[*KEYS, "run", *atlas.names]))
