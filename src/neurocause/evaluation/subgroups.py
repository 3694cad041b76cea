"""A pipeline's results within each site and sex, and among people matched by age, sex or site."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort
from neurocause.evaluation.metrics import auc_with_interval, resampled_scores
from neurocause.evaluation.scoring import Scoring
from neurocause.participants import prediction_weights

COLUMNS = ["by", "group", "split", "participants", "auc", "ci_low", "ci_high", "balanced_accuracy"]
MATCHED = "matched"
TELLING_CHANGE = 0.05
_AGE_BAND = 5  # years
_MIN_PER_CLASS = 5  # fewer would be noise, and would describe individuals


def subgroup_results(predictions: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """A row per site, sex and matching, from one pipeline's `predictions` on one split of `cohort`.

    Where the classes cannot be matched, the figures are NaN.
    """
    if cohort.schema.outcome:
        return _of_amounts(predictions.reset_index(drop=True), cohort)
    classes, split = cohort.schema.classes, predictions["split"].iloc[0]
    lines: list[tuple[object, ...]] = []
    everyone = predictions.groupby("diagnosis")["participant_id"].nunique()
    for by, group, members in _subgroups(predictions.reset_index(drop=True), cohort):
        people = members.groupby("diagnosis")["participant_id"].nunique()
        enough = people.index[people >= _MIN_PER_CLASS]
        members = members[members["diagnosis"].isin(enough)]
        members = members[members.groupby("repeat")["diagnosis"].transform("nunique") > 1]
        # A matched AUC is read against the one in everyone, so it has to be of the same classes.
        if group.startswith(MATCHED) and len(enough) < len(everyone):
            if by == "age" and everyone.min() >= 4 * _MIN_PER_CLASS:
                lines.append((by, group, split, 0, *[np.nan] * 4))
        elif len(members):
            accuracy = resampled_scores(members, classes, None, 0, resamples=0)["balanced_accuracy"][0]
            count = members["participant_id"].nunique()
            lines.append((by, group, split, count, *auc_with_interval(members, classes), accuracy))
    return pd.DataFrame(lines, columns=COLUMNS)


def _of_amounts(rows: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Only classes can be matched."""
    scoring, lines = Scoring.of(cohort.schema), []
    for by, group, members in _within(rows, _traits(rows, cohort)):
        sides, people = scoring.members(members), members["participant_id"].nunique()
        if len(sides) > 1 and sides.min() >= _MIN_PER_CLASS and people >= 4 * _MIN_PER_CLASS:
            lines.append((by, group, rows["split"].iloc[0], people, *scoring.with_interval(members)))
    return pd.DataFrame(lines, columns=[*COLUMNS[:4], scoring.metric, "ci_low", "ci_high"])


def matched(rows: pd.DataFrame, strata: pd.Series) -> pd.DataFrame:
    """The rows with a `weight` under which every class has the same mix of strata (coarsened exact matching).

    Those with no value form a stratum, or leaving them out would pass for an effect of matching.
    """
    cells = rows.assign(stratum=pd.factorize(strata)[0], weight=prediction_weights(rows))
    counts = cells.pivot_table("weight", ["repeat", "stratum"], "diagnosis", "sum", fill_value=0)
    shares = counts / counts.groupby("repeat").transform("sum")
    factors = shares.rdiv(shares.min(axis=1), axis=0).stack().rename("weight").reset_index()
    return cells.drop(columns="weight").merge(factors).query("weight > 0")


def _subgroups(rows: pd.DataFrame, cohort: Cohort) -> Iterator[tuple[str, str, pd.DataFrame]]:
    traits = _traits(rows, cohort)
    for by, cells in traits.items():
        title, strata = _age_bands(cells) if by == "age" else (MATCHED, cells)
        yield by, title, matched(rows, strata)
    yield from _within(rows, traits)


def _traits(rows: pd.DataFrame, cohort: Cohort) -> dict[str, pd.Series]:
    places = pd.MultiIndex.from_frame(cohort.rows[KEYS]).get_indexer(pd.MultiIndex.from_frame(rows[KEYS]))
    named = {trait: name for trait in ("age", "sex") if (name := cohort.schema.trait(trait))}
    columns = {trait: cohort.rows[name] for trait, name in named.items()} | {"site": cohort.sites}
    traits = {by: cells.iloc[places].reset_index(drop=True) for by, cells in columns.items()}
    return {by: cells for by, cells in traits.items() if cells.nunique() > 1}


def _within(rows: pd.DataFrame, traits: dict[str, pd.Series]) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for by in (by for by in ("site", "sex") if by in traits):
        for value, members in rows.groupby(traits[by]):
            yield by, f"{value:g}" if isinstance(value, float) else str(value), members


def _age_bands(cells: pd.Series) -> tuple[str, pd.Series]:
    """Ages in other units than years, or transformed, are banded by their spread."""
    ages = pd.to_numeric(cells.map(lambda age: str(age).replace(",", "."), na_action="ignore"), errors="coerce")
    if ages.count() < cells.count() / 2:
        return MATCHED, cells
    if ages.min() >= 0 and ages.max() <= 120 and ages.std() >= _AGE_BAND:
        return f"{MATCHED} in {_AGE_BAND}-year bands", np.floor(ages / _AGE_BAND)
    return f"{MATCHED} in bands of half a standard deviation", np.floor(2 * ages / ages.std())
