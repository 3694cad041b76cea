"""Stable or progressive MCI, from the diagnoses that follow a baseline visit."""

import numpy as np
import pandas as pd

from neurocause.cohort.columns import DROPOUT_WEIGHT
from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers.follow_up import DAYS_PER_YEAR, DEMENTIAS, follow_up
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.vocabulary import OTHER_DEMENTIA
from neurocause.tasks.survival import COMPETING, Survival

_DAYS_PER_MONTH = DAYS_PER_YEAR / 12


def label_progression(baselines: pd.DataFrame, history: pd.DataFrame, horizon: int, ledger: Ledger) -> pd.DataFrame:
    """One row per person in, the same rows out: nothing of a later visit is kept but the label."""
    rows = ledger.drop(baselines, baselines["diagnosis"] != "MCI", "not MCI at baseline")
    risk = _risk(follow_up(rows, history), horizon)
    history = history.loc[history[ID].isin(rows[ID]) & history["diagnosis"].notna(), [ID, "day", "diagnosis"]]
    clash = history.groupby([ID, "day"])["diagnosis"].transform("nunique") > 1
    history = history[~clash]
    since = history["day"] - history[ID].map(dict(zip(rows[ID], rows["day"], strict=True))).astype(float)
    history = history.assign(since=since, months=(since / _DAYS_PER_MONTH).round())
    demented = history["diagnosis"].isin(DEMENTIAS)

    def anyone(which: pd.Series) -> pd.Series:
        return rows[ID].isin(history.loc[which, ID])

    rows = ledger.drop(rows, anyone(demented & (history["since"] < 0)), "dementia before baseline")
    in_time = demented & (history["months"] <= horizon)
    to_ad = in_time & (history["diagnosis"] == "AD")
    onset = history["day"].where(demented).groupby(history[ID]).transform("min")
    rows = ledger.drop(rows, anyone(in_time & ~to_ad & (history["day"] == onset)), f"progressed to {OTHER_DEMENTIA}")
    last = history["day"] == history.groupby(ID)["day"].transform("max")
    rows = ledger.drop(rows, anyone(to_ad) & anyone(last & ~demented), "dementia was found, but not at the last visit")
    undated = demented & history["day"].isna()
    rows = ledger.drop(rows, anyone(undated) & ~anyone(to_ad), "the visit that found dementia has no date")
    still_free = ~demented & (history["months"] >= horizon)
    rows = ledger.drop(
        rows,
        ~anyone(to_ad | still_free) & anyone(demented),
        f"dementia first found after {horizon} months, with no visit to show when it began",
    )
    rows = ledger.drop(rows, ~anyone(to_ad | still_free), f"followed for less than {horizon} months")
    ledger.described["diagnosis"] = {
        "Description": "The course of MCI after the baseline visit",
        # As a unit, the horizon stops a cohort with another one from serving as the external test.
        "Units": f"outcome at {horizon} months",
        "Levels": {
            "stable": f"free of dementia after {horizon} months",
            "progressive": f"dementia with Alzheimer's disease as a presumed cause within {horizon} months",
        },
    }
    progressed = anyone(to_ad)
    rows = rows.assign(diagnosis=progressed.map({True: "progressive", False: "stable"}))
    if progressed.nunique() < 2 or not 0 < risk < 1:
        return rows
    ledger.derived[DROPOUT_WEIGHT] = {"Description": "Restores each class's share among all who had MCI at baseline"}
    ledger.remarks.append(
        f"{progressed.mean():.1%} of those who are kept progressed, but the risk among everyone is {risk:.1%}, "
        f"allowing for death and dropout. The column {DROPOUT_WEIGHT} makes probabilities hold for everyone."
    )
    weights = {True: risk / progressed.mean(), False: (1 - risk) / (1 - progressed.mean())}
    return rows.assign(**{DROPOUT_WEIGHT: progressed.map(weights).round(6)})


def _risk(followed: pd.DataFrame, horizon: int) -> float:
    """Aalen and Johansen's, of AD within `horizon` months. Another dementia competes with it, as death does."""
    followed = followed[followed["problem"] == ""]
    if followed.empty:
        return np.nan
    events = followed["event"].mask(followed["cause"] == OTHER_DEMENTIA, COMPETING)
    task = Survival(followed["years"].to_numpy(), events.to_numpy(), (horizon / 12,))
    return float(task.incidence(np.ones(len(task)), np.array(task.horizons))[0])
