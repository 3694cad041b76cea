"""The `preprocess` workflow."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import EVERY_MAP, MATRICES
from neurocause.cohort.raw import RawScan
from neurocause.cohort.scans import scans_in
from neurocause.errors import InputError
from neurocause.execution.outputs import OutputFolder
from neurocause.features.opening import CohortSource, loaded
from neurocause.files import write_text, write_tsv
from neurocause.imaging.preparing import prepare
from neurocause.imaging.writing import write_anatomy, write_atlases, write_cohort, write_evidence
from neurocause.report.quality import MAX_PICTURES, quality_report
from neurocause.report.quality_tables import exclusions_by_diagnosis, quality_table
from neurocause.scan_settings import Preprocessing
from neurocause.settings import Settings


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
    """Write a cohort of aligned T1 volumes, their anatomy and region series, with a report on each scan's quality.

    Parameters
    ----------
    cohort : path, DataFrame or Cohort
        With raw scans in `t1w` or `bold`.
    out : path
        The folder of the new cohort.
    atlas : str or path
        "aal" or an image of labels, by which series are made. It replaces the one in `settings`.
    settings : Settings
        Its `preprocessing` says how scans are prepared.
    """
    settings = settings or Settings()
    if atlas is not None:
        asked = settings.preprocessing.overridden_by(Preprocessing(atlas=str(atlas)))
        settings = settings.model_copy(update={"preprocessing": asked})
    folder = OutputFolder(out, "preprocess", settings)
    columns = list(dict.fromkeys(["t1w", settings.visual_input, "timeseries"]))
    source = loaded(cohort, settings, [*columns, MATRICES, EVERY_MAP])
    if source.excluded.empty and not any(scans_in(source, name, RawScan) for name in columns):
        raise InputError(
            f"{source.path}: nothing to preprocess. That needs a t1w column that is not marked as Preprocessed, "
            "or a bold column in rows that have no timeseries."
        )
    if source.origin.frame is None and folder.path.resolve() == source.path.resolve().parent:
        raise InputError(f"{folder.path} holds the cohort itself. Give --out a new or empty folder.")
    prepared = prepare(source, columns, settings)
    ready, qualities = prepared.cohort, prepared.qualities
    quality = quality_table(ready, qualities)
    exclusions = exclusions_by_diagnosis(ready, qualities)
    details = {
        "preprocessing": {name: each.record(name) for name, each in ready.schema.prepared.items()},
        "simulated": ready.simulated,
        "inputs": {"cohort": ready.hashes},
    }
    with folder.writing(ready.excluded, **details) as draft:
        write_cohort(source, ready, draft)
        source.origin.write_unmatched(draft)
        write_atlases(prepared, draft)
        write_anatomy(prepared, draft)
        write_evidence(prepared, draft)
        write_tsv(draft / "quality.tsv", quality)
        write_tsv(draft / "exclusions_by_diagnosis.tsv", exclusions)
        shown = quality["overlay"].dropna().head(MAX_PICTURES)
        pictures = {name: (draft / name).read_bytes() for name in shown}
        write_text(draft / "report.html", quality_report(ready, quality, exclusions, pictures))
    return Preprocessed(folder.path / "participants.tsv", ready, quality, exclusions)
