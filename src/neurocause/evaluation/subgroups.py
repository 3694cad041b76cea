"""A pipeline's results within each site and sex, and among people matched by age or by site."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort
from neurocause.evaluation.metrics import summarise
from neurocause.participants import prediction_weights

COLUMNS = ["by", "group", "split", "participants", "auc", "ci_low", "ci_high", "balanced_accuracy"]
AGE_BAND = 5  # years
_MIN_PER_CLASS = 5  # fewer would be noise, and would describe individuals


def subgroup_results(predictions: pd.DataFrame, cohort: Cohort, seed: int) -> pd.DataFrame:
    """For one pipeline's predictions on `cohort`."""
    traits = [name for name in ("site", "sex", "gender", "age") if cohort.has(name).any()]
    rows = predictions.merge(cohort.rows[[*KEYS, *traits]], on=KEYS)
    lines = []
    for by, group, members in _subgroups(rows, traits):
        people = members.groupby("diagnosis")["participant_id"].nunique()
        members = members[members["diagnosis"].isin(people.index[people >= _MIN_PER_CLASS])]
        members = members[members.groupby("repeat")["diagnosis"].transform("nunique") > 1]
        if len(members):
            metrics = summarise(members, cohort.schema.classes, seed, resamples=500).set_index("metric")
            auc = metrics.loc["auc", ["split", "participants", "value", "ci_low", "ci_high"]]
            lines.append((by, group, *auc, metrics["value"]["balanced_accuracy"]))
    return pd.DataFrame(lines, columns=COLUMNS)


def matched(rows: pd.DataFrame, strata: pd.Series) -> pd.DataFrame:
    """The rows with a `weight` under which every class has the same mix of strata (coarsened exact matching)."""
    cells = rows.assign(stratum=strata, weight=prediction_weights(rows))
    cells = cells.dropna(subset="stratum")
    counts = cells.pivot_table("weight", ["repeat", "stratum"], "diagnosis", "sum", fill_value=0)
    shares = counts / counts.groupby("repeat").transform("sum")
    factors = shares.rdiv(shares.min(axis=1), axis=0).stack().rename("weight").reset_index()
    return cells.drop(columns="weight").merge(factors).query("weight > 0")


def _subgroups(rows: pd.DataFrame, traits: Sequence[str]) -> Iterator[tuple[str, str, pd.DataFrame]]:
    if "age" in traits and pd.api.types.is_numeric_dtype(rows["age"]):
        yield "age", f"matched in {AGE_BAND}-year bands", matched(rows, np.floor(rows["age"] / AGE_BAND))
    if "site" in traits and rows["site"].nunique() > 1:
        yield "site", "matched", matched(rows, rows["site"])
    for by in (name for name in traits if name != "age" and rows[name].nunique() > 1):
        yield from ((by, str(group), members) for group, members in rows.groupby(by))
