"""From all of a study's visits and scans to a cohort's rows.

Visits have `participant_id`, `session_id`, `day` (on any calendar) and `diagnosis`, which is a class or else the
reason why the visit has none of ours. Scans have the same keys and `day`, then `kind` (the column they go to),
`path`, `rank` (lower is better) and the `SCANNER` columns.
"""

from collections.abc import Sequence

import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.cohort.columns import SCAN_COLUMNS
from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers.follow_up import DEMENTIAS, with_slope, with_time_to_dementia
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import Options
from neurocause.cohort.importers.progression import label_progression
from neurocause.cohort.importers.vocabulary import FIELDS
from neurocause.errors import InputError

SCANNER = ["field_strength", "vendor"]
_FROM_ANY_VISIT = ["family_history"]  # NACC sets it in every row once a relative is reported
SCAN_LIST = [*KEYS, "day", "kind", "path", "rank", "tr", *SCANNER]


def choose_rows(visits: pd.DataFrame, scans: pd.DataFrame | None, options: Options, ledger: Ledger) -> pd.DataFrame:
    usable = usable_visits(visits, ledger)
    rows = usable if scans is None else pair(usable, scans, options.window, ledger)
    rows = label_rows(rows, visits, options, ledger)
    _remark_on_empty_fields(rows, ledger)
    return rows


def usable_visits(visits: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """One diagnosed visit per person and day, in order of time."""
    visits = visits.drop_duplicates().sort_values([ID, "day", "session_id"])
    visits = ledger.drop(visits, visits["diagnosis"].isna(), "no diagnosis at this visit")
    visits = ledger.drop(visits, visits["day"].isna(), "the visit has no date")
    clash = visits.duplicated([*KEYS, "day"], keep=False)
    clash |= visits.groupby([ID, "day"])["diagnosis"].transform("nunique") > 1
    visits = ledger.drop(visits, clash, "two rows for one day disagree")
    visits = ledger.drop(visits, visits.duplicated([ID, "day"]), "a second visit on the same day")
    return _own_sessions(visits)


def pair(visits: pd.DataFrame, scans: pd.DataFrame, window: int, ledger: Ledger) -> pd.DataFrame:
    """A row per day of scanning, with the nearest visit's record. Of two equally near, the earlier counts."""
    ledger.drop(first := visits.drop_duplicates(ID), ~first[ID].isin(scans[ID]), "no scan of this participant")
    scans = ledger.drop(scans, scans["day"].isna(), "the scan has no date")
    scans = scans.astype({ID: object, "day": float}).sort_values(["day", "rank", "session_id"])
    scans = ledger.drop(scans, scans.duplicated([ID, "day", "kind"]), "another scan of the same day is used")
    dates = visits[[ID, "day"]].astype({ID: object}).assign(visit=visits.index).sort_values("day")
    scans = pd.merge_asof(scans, dates, on="day", by=ID, direction="nearest", tolerance=float(window))
    scans = ledger.drop(scans, scans["visit"].isna(), f"no diagnosed visit within {window} days of the scan")

    days: dict[int, list[dict[str, object]]] = {}
    for scan in scans.sort_values(["kind", "day"], ascending=[False, True]).to_dict("records"):
        same_visit = days.setdefault(int(scan["visit"]), [])
        # An fMRI run joins the T1 of its own day or, failing that, of its visit.
        partners = [
            row for row in same_visit if scan["kind"] not in row and abs(row["scan_day"] - scan["day"]) <= window
        ]
        row = min(partners, key=lambda row: abs(row["scan_day"] - scan["day"]), default=None)
        if row is None or (row["scan_day"] != scan["day"] and _has_own_run(scans, scan, row["scan_day"])):
            same_visit.append(row := {"visit": int(scan["visit"]), "scan_day": scan["day"]})
        row[scan["kind"]] = scan["path"]
        row |= {name: scan[name] for name in ("tr", *SCANNER) if pd.notna(scan[name]) and name not in row}
    paired = pd.DataFrame([row for rows in days.values() for row in rows])
    paired = paired.reindex(columns=["visit", "scan_day", "t1w", "bold", "tr", *SCANNER])
    rows = visits.loc[paired["visit"]].reset_index(drop=True)
    for name in paired:
        rows[name] = paired[name].astype(object).fillna(rows[name]) if name in rows else paired[name]
    rows["days_to_scan"] = rows["scan_day"] - rows["day"]
    return _own_sessions(rows.sort_values([ID, "scan_day"]))


def label_rows(rows: pd.DataFrame, history: pd.DataFrame, options: Options, ledger: Ledger) -> pd.DataFrame:
    """`rows` are in order of time; `history` is every visit, scanned or not."""
    rows = with_required_scan(rows, options, ledger)
    if options.outcome == "diagnosis":
        rows = _among(rows, options.classes, ledger)
        return rows if options.visits == "all" else earliest(rows, ledger)
    rows = earliest(rows, ledger).drop(columns=_FROM_ANY_VISIT, errors="ignore")
    if options.horizon:
        return label_progression(rows, history, options.horizon, ledger)
    rows = _among(rows, [*options.classes, *DEMENTIAS], ledger)
    if options.outcome == "dementia":
        return with_time_to_dementia(rows, history, ledger)
    scores = [name for name in history if name in FIELDS and FIELDS[name].limits and history[name].notna().any()]
    if (score := str(options.score).casefold()) not in scores:
        raise InputError(f"--score is {options.score}, which no visit has. Choose from: {', '.join(scores)}.")
    return with_slope(rows, history, score, ledger)


def _among(rows: pd.DataFrame, diagnoses: Sequence[str], ledger: Ledger) -> pd.DataFrame:
    for reason in set(rows["diagnosis"]) - set(diagnoses):
        rows = ledger.drop(rows, rows["diagnosis"] == reason, reason)
    return rows


def with_required_scan(rows: pd.DataFrame, options: Options, ledger: Ledger) -> pd.DataFrame:
    if not options.require:
        return rows
    lacking = rows.reindex(columns=[options.require])[options.require].isna()
    return ledger.drop(rows, lacking, f"no {options.require} at this visit")


def earliest(rows: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    first = rows.drop_duplicates(ID)
    if later := len(rows) - len(first):
        ledger.remarks.append(f"Each participant's earliest usable row is kept, and {later} later ones are not.")
    for name in rows.columns.intersection(SCAN_COLUMNS):
        if lost := rows.loc[rows[name].notna(), ID].nunique() - first[name].count():
            ledger.remarks.append(f"{lost} participants have {name} only at a later visit; --require {name} takes it.")
    return first


def _remark_on_empty_fields(rows: pd.DataFrame, ledger: Ledger) -> None:
    """A field that a whole phase lacks was not collected then, or has a name that we do not know."""
    recorded = rows[[name for name, field in FIELDS.items() if field.role == "feature" and name in rows]].notna()
    if absent := list(recorded.columns[~recorded.any()]):
        ledger.remarks.append(f"No row has {', '.join(absent)}.")
    for phase, in_phase in recorded.drop(columns=absent).groupby(rows["study_phase"]):
        if empty := list(in_phase.columns[~in_phase.any()]):
            ledger.remarks.append(f"None of the {len(in_phase)} rows of {phase} has {', '.join(empty)}.")


def _has_own_run(scans: pd.DataFrame, scan: dict[object, object], day: object) -> bool:
    return bool(((scans["visit"] == scan["visit"]) & (scans["kind"] == scan["kind"]) & (scans["day"] == day)).any())


def _own_sessions(rows: pd.DataFrame) -> pd.DataFrame:
    """A name that a person has twice becomes bl, bl-2."""
    while (repeat := rows.groupby(KEYS).cumcount()).any():
        again = rows["session_id"].astype(str) + "-" + (repeat + 1).astype(str)
        rows = rows.assign(session_id=rows["session_id"].where(repeat == 0, again))
    return rows
