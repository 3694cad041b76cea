"""What quality control found, by scan and by diagnosis."""

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort, file_stem
from neurocause.cohort.scans import MEAN_FD
from neurocause.imaging.quality import MEASURES, ScanQuality, Verdict

_NO_DIAGNOSIS = "(not given)"
# By how a reason for exclusion begins.
_SCAN_OF = {"t1w": "t1w", "bold": "bold", "timeseries": "bold"}


def quality_table(cohort: Cohort, qualities: list[ScanQuality]) -> pd.DataFrame:
    """A row per T1 and per run, worst first. It names participants."""
    lines = []
    for quality in _with_refusals(cohort, qualities):
        visit = cohort.rows.loc[quality.row]
        name = quality.name(file_stem(*visit[KEYS]))
        lines.append(
            {
                **visit[KEYS],
                "diagnosis": visit.get("diagnosis"),
                "scan": quality.column,
                "run": quality.run,
                "status": "excluded" if quality.verdict.reason else "used",
                "reason": quality.verdict.reason,
                "concern": quality.verdict.concern,
                "weakest": quality.verdict.weakest,
                **quality.measures,
                "notes": "; ".join(quality.notes),
                "overlay": f"overlays/{name}.jpg" if quality.entry else None,
                "source": quality.source and str(quality.source),
            }
        )
    first = [*KEYS, "diagnosis", "scan", "run", "status", "reason", "concern", "weakest"]
    table = pd.DataFrame(lines, columns=[*first, *MEASURES, "notes", "overlay", "source"])
    table = table.sort_values(["status", "concern"], ascending=[True, False], na_position="first", kind="stable")
    return table.reset_index(drop=True)


def exclusions_by_diagnosis(cohort: Cohort, qualities: list[ScanQuality]) -> pd.DataFrame:
    """Counted in visits. If one class loses more scans than another, those that remain are a biased sample."""
    diagnoses = cohort.rows.reindex(columns=["diagnosis"])["diagnosis"].astype(object).fillna(_NO_DIAGNOSIS)
    qualities, lines = _with_refusals(cohort, qualities), []
    for column in ("t1w", "bold"):
        tried = {quality.row for quality in qualities if quality.column == column}
        used = {quality.row for quality in qualities if quality.column == column and not quality.verdict.reason}
        for name in [*cohort.schema.classes, _NO_DIAGNOSIS]:
            if rows := tried & set(diagnoses.index[diagnoses == name]):
                has_motion = column == "bold" and MEAN_FD in cohort.rows and cohort.schema.columns[MEAN_FD].numeric
                motion = cohort.rows.loc[sorted(rows & used), MEAN_FD].mean() if has_motion else np.nan
                lines.append((column, name, len(rows), len(rows - used), len(rows - used) / len(rows), motion))
    return pd.DataFrame(lines, columns=["scan", "diagnosis", "visits", "excluded", "share", "mean_fd_of_used"])


def _with_refusals(cohort: Cohort, qualities: list[ScanQuality]) -> list[ScanQuality]:
    """Add the scans that their headers ruled out, and mark those whose result proved unusable."""
    reasons = {}
    for row, text in zip(cohort.excluded.index, cohort.excluded["reason"], strict=True):
        column, _, reason = text.partition(": ")
        if column in _SCAN_OF and row in cohort.rows.index:
            reasons[row, _SCAN_OF[column]] = reason
    seen = {(quality.row, quality.column) for quality in qualities}
    refused = [ScanQuality(*key, 1, None, Verdict.failed(reason)) for key, reason in reasons.items() if key not in seen]
    return refused + [quality.failing(reasons.get((quality.row, quality.column), "")) for quality in qualities]
