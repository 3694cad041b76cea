"""Outcomes from the visits after a baseline: the time to dementia, or the yearly change of a score.

`baselines` have a row per person, and `history` one per visit. Both are as in visits.py, and may have a `death_day`.
The same rows come out, with nothing of a later visit but the outcome.
"""

import numpy as np
import pandas as pd

from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.vocabulary import OTHER_DEMENTIA
from neurocause.tasks.survival import CENSORED, COMPETING, EVENT

DAYS_PER_YEAR = 365.25
DEMENTIAS = ("AD", OTHER_DEMENTIA)
AT_BASELINE = "dementia at or before baseline"
_LAST_SEEN_YEARS = 3  # a death that comes later says nothing of dementia in between
_SHORTEST_SLOPE_DAYS = 300  # a yearly visit may come early
_MIDWAY = "An onset is dated midway between the last visit without dementia and the first with it."


def follow_up(baselines: pd.DataFrame, history: pd.DataFrame) -> pd.DataFrame:
    """For each baseline: `years` and `event`, and a dementia's `cause`. Where none can be told, `problem` says why.

    The clock starts with the last of the baseline's visit, scan and sample. A stated `onset_day` wins over the visits,
    and a `contact_day` is a last one without dementia.
    """
    start = baselines.reindex(columns=["day", "scan_day", "sample_day"]).astype(float).max(axis=1)
    visits = history[history["diagnosis"].notna()].sort_values("day")
    has_dementia = visits["diagnosis"].isin(DEMENTIAS)

    def of_each(values: pd.Series, how: str) -> pd.Series:
        return baselines[ID].map(values.groupby(visits[ID]).agg(how))

    found = of_each(visits["day"].where(has_dementia), "min").astype(float)
    first_found = visits["day"].where(has_dementia).groupby(visits[ID]).transform("min")
    last_free = of_each(visits["day"].where(~has_dementia & ~(visits["day"] >= first_found)), "max").astype(float)
    last_free = np.fmax(np.fmax(last_free, start), baselines.get("contact_day", np.nan))
    onset = baselines.get("onset_day", (last_free + found) / 2)
    death = baselines.reindex(columns=["death_day"])["death_day"].astype(float)
    has_died = (death > start) & (death - last_free <= _LAST_SEEN_YEARS * DAYS_PER_YEAR)
    event = np.select([onset.notna(), has_died], [EVENT, COMPETING], CENSORED)
    end = onset.fillna(np.fmax(death.where(has_died), last_free))
    problems = {
        AT_BASELINE: (found <= start) | (onset <= start),
        "the visit that found dementia has no date": of_each(has_dementia, "any").eq(True) & onset.isna(),
        "no follow-up after baseline": end <= start,
    }
    return pd.DataFrame(
        {
            "years": (end - start) / DAYS_PER_YEAR,
            "event": event,
            "cause": of_each(visits["diagnosis"].where(has_dementia), "first"),
            "problem": np.select(list(problems.values()), list(problems), ""),
        },
        index=baselines.index,
    )


def with_time_to_dementia(baselines: pd.DataFrame, history: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    found, rows = follow_up(baselines, history), baselines
    for problem in set(found["problem"]) - {""}:
        rows = ledger.drop(rows, found["problem"][rows.index] == problem, problem)
    found = found.loc[rows.index]
    dating = "The onset is as the table states it." if "onset_day" in rows else _MIDWAY
    meanings = {CENSORED: "censored", EVENT: "dementia", COMPETING: "death without dementia"}
    has_deaths = "death_day" in rows and rows["death_day"].notna().any()
    if not has_deaths:
        del meanings[COMPETING]
    ledger.derived |= {
        "time": {"Description": f"From baseline to dementia, death or the last visit. {dating}", "Units": "years"},
        "event": {"Description": "What ended the follow-up", "Levels": {str(k): v for k, v in meanings.items()}},
    }
    for name in ("time", "event"):
        ledger.derived[name]["Role"] = "label_source"
    counts = ", ".join(f"{name}: {(found['event'] == code).sum()}" for code, name in meanings.items())
    deaths = (
        f"A death counts if it came within {_LAST_SEEN_YEARS} years of the last visit; otherwise that visit is the end."
        if has_deaths
        else "No deaths were read, so those who died count as censored, and risks are those of people who live on."
    )
    ledger.remarks += [
        f"Follow-up ended in {counts}. {dating} {deaths}",
        "To predict it, evaluate with --time time --event event --horizon 3,5, or other horizons in years.",
    ]
    return _with_baseline_diagnosis(rows, ledger).assign(time=found["years"].round(5), event=found["event"])


def with_slope(baselines: pd.DataFrame, history: pd.DataFrame, score: str, ledger: Ledger) -> pd.DataFrame:
    """By least squares, over the baseline and all later visits that have the `score`."""
    rows = ledger.drop(baselines, follow_up(baselines, history)["problem"] == AT_BASELINE, AT_BASELINE)
    since = history["day"] - history[ID].map(dict(zip(rows[ID], rows["day"], strict=True))).astype(float)
    visits = pd.DataFrame({ID: history[ID], "years": since / DAYS_PER_YEAR, "score": history[score].astype(float)})
    visits = visits[visits["years"] >= 0].dropna().drop_duplicates()
    centred = visits[["years", "score"]] - visits.groupby(ID).transform("mean")
    sums = centred.mul(centred["years"], axis=0).groupby(visits[ID]).sum()
    spans = rows[ID].map(visits.groupby(ID)["years"].agg(np.ptp)).astype(float) * DAYS_PER_YEAR
    rows = ledger.drop(rows, ~(spans >= _SHORTEST_SLOPE_DAYS), f"no two values of {score} that lie about a year apart")
    name = f"{score}_slope"
    ledger.derived[name] = {
        "Description": f"Change of {score}, by least squares over the baseline and all later visits",
        "Units": "per year",
        "Role": "label_source",
        "Range": [-1e6, 1e6],  # or a pile of steep declines would pass for a code
    }
    ledger.described[score] = ledger.described.get(score, {}) | {"Role": "label_source"}
    ledger.remarks += [
        f"The baseline's {score} is no feature. Its error is part of the slope, so it would predict even noise.",
        f"To predict the slope, evaluate with --outcome {name}.",
    ]
    slopes = rows[ID].map(sums["score"] / sums["years"]).astype(float)
    return _with_baseline_diagnosis(rows, ledger).assign(**{name: slopes.round(6)})


def _with_baseline_diagnosis(rows: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """The clinician knows it, so a scan must add to it."""
    if rows["diagnosis"].nunique() < 2:
        return rows
    ledger.derived["baseline_diagnosis"] = {"Description": "The diagnosis at baseline", "Role": "feature"}
    return rows.assign(baseline_diagnosis=rows["diagnosis"])
