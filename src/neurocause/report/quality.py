"""The report on the quality of a cohort's scans. Unlike the other reports, it names participants."""

import base64
from collections.abc import Mapping
from typing import Any

import pandas as pd

from neurocause.cohort.cohort import Cohort, visit_name
from neurocause.imaging.quality import LIMITS, MEASURES
from neurocause.report.page import render_page

MAX_PICTURES = 200
_SCANS = {"t1w": "T1", "bold": "BOLD"}


def quality_summary(quality: pd.DataFrame) -> str:
    counts = [
        f"{(scans['status'] == 'used').sum()} of {len(scans)} {noun}"
        for column, noun in (("t1w", "T1 scans"), ("bold", "BOLD runs"))
        if len(scans := quality[quality["scan"] == column])
    ]
    return f"{' and '.join(counts) or 'No scans'} passed quality control."


def readable_exclusions(exclusions: pd.DataFrame) -> pd.DataFrame:
    table = exclusions.assign(scan=exclusions["scan"].map(_SCANS), share=exclusions["share"].map("{:.0%}".format))
    table["mean displacement of those used"] = [
        "" if pd.isna(mean) else f"{mean:.2f} mm" for mean in table.pop("mean_fd_of_used")
    ]
    return table


def quality_report(
    cohort: Cohort, quality: pd.DataFrame, exclusions: pd.DataFrame, pictures: Mapping[str, bytes]
) -> str:
    """`pictures` holds JPEG images by their name in the column `overlay`."""
    shown = quality[quality["overlay"].isin(list(pictures)) | (quality["status"] == "excluded")]
    settings = next((made.settings for made in cohort.schema.prepared.values()), cohort.preprocessing)
    limits = [
        (_SCANS[column], MEASURES[limit.measure][0], limit.setting, f"{getattr(settings, limit.setting):g}")
        for column in _SCANS
        if (quality["scan"] == column).any()
        for limit in LIMITS[column]
    ]
    return render_page(
        "quality.html",
        simulated=cohort.simulated,
        summary=quality_summary(quality),
        remarks=cohort.remarks,
        exclusions=readable_exclusions(exclusions),
        scans=[_scan(line, pictures) for _, line in shown.iterrows()],
        unshown=len(quality) - len(shown),
        limits=pd.DataFrame(limits, columns=["scan", "measure", "setting", "limit"]),
    )


def _scan(line: pd.Series, pictures: Mapping[str, bytes]) -> dict[str, Any]:
    picture = pictures.get(line["overlay"])
    return {
        "visit": visit_name(line["participant_id"], line["session_id"]),
        "kind": f"{_SCANS['bold']}, run {line['run']}" if line["scan"] == "bold" else _SCANS[line["scan"]],
        "reason": line["reason"],
        "measures": [
            (f"{title} {form.format(line[name])}", name == line["weakest"])
            for name, (title, form) in MEASURES.items()
            if pd.notna(line[name])
        ],
        "notes": line["notes"],
        "picture": picture and f"data:image/jpeg;base64,{base64.b64encode(picture).decode()}",
    }
