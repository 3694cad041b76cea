"""What quality control found, by scan and by diagnosis."""

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort, file_stem
from neurocause.cohort.scans import MEAN_FD
from neurocause.imaging.quality import MEASURES, ScanQuality, Verdict

_NO_DIAGNOSIS = "(not given)"
# By how a reason for exclusion begins.
_SCAN_OF = {"t1w": "t1w", "bold": "bold", "timeseries": "bold"}


def quality_table(cohort: Cohort, findings: list[ScanQuality]) -> pd.DataFrame:
    """A row per T1 and per run, worst first. It names participants."""
    lines = []
    for finding in _with_refusals(cohort, findings):
        visit = cohort.rows.loc[finding.row]
        name = finding.name(file_stem(*visit[KEYS]))
        lines.append(
            {
                **visit[KEYS],
                "diagnosis": visit.get("diagnosis"),
                "scan": finding.column,
                "run": finding.run,
                "status": "excluded" if finding.verdict.reason else "used",
                "reason": finding.verdict.reason,
                "concern": finding.verdict.concern,
                "weakest": finding.verdict.weakest,
                **finding.measures,
                "notes": "; ".join(finding.notes),
                "overlay": f"overlays/{name}.jpg" if finding.entry else None,
                "source": finding.source and str(finding.source),
            }
        )
    first = [*KEYS, "diagnosis", "scan", "run", "status", "reason", "concern", "weakest"]
    table = pd.DataFrame(lines, columns=[*first, *MEASURES, "notes", "overlay", "source"])
    table = table.sort_values(["status", "concern"], ascending=[True, False], na_position="first", kind="stable")
    return table.reset_index(drop=True)


def exclusions_by_diagnosis(cohort: Cohort, findings: list[ScanQuality]) -> pd.DataFrame:
    """Counted in visits. If one class loses more scans than another, those that remain are a biased sample."""
    diagnoses = cohort.rows.reindex(columns=["diagnosis"])["diagnosis"].astype(object).fillna(_NO_DIAGNOSIS)
    findings, lines = _with_refusals(cohort, findings), []
    for column in ("t1w", "bold"):
        tried = {finding.row for finding in findings if finding.column == column}
        used = {finding.row for finding in findings if finding.column == column and not finding.verdict.reason}
        for name in [*cohort.schema.classes, _NO_DIAGNOSIS]:
            if rows := tried & set(diagnoses.index[diagnoses == name]):
                has_motion = column == "bold" and MEAN_FD in cohort.rows and cohort.schema.columns[MEAN_FD].numeric
                motion = cohort.rows.loc[sorted(rows & used), MEAN_FD].mean() if has_motion else np.nan
                lines.append((column, name, len(rows), len(rows - used), len(rows - used) / len(rows), motion))
    return pd.DataFrame(lines, columns=["scan", "diagnosis", "visits", "excluded", "share", "mean_fd_of_used"])


def _with_refusals(cohort: Cohort, findings: list[ScanQuality]) -> list[ScanQuality]:
    """Add the scans that their headers ruled out, and mark those whose result proved unusable."""
    reasons = {}
    for row, text in zip(cohort.excluded.index, cohort.excluded["reason"], strict=True):
        column, _, reason = text.partition(": ")
        if column in _SCAN_OF and row in cohort.rows.index:
            reasons[row, _SCAN_OF[column]] = reason
    seen = {(finding.row, finding.column) for finding in findings}
    refused = [ScanQuality(*key, 1, None, Verdict.failed(reason)) for key, reason in reasons.items() if key not in seen]
    return refused + [finding.failing(reasons.get((finding.row, finding.column), "")) for finding in findings]
