"""The page of an evaluation that names participants, and so is not for sharing."""

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.evaluation.result import Evaluation
from neurocause.report.page import render_page
from neurocause.report.tables import readable
from neurocause.report.words import input_name, listed
from neurocause.tasks.survival import EVENT

_MAX_LISTED = 500
_SPLITS = {"cv": "cross-validation", "holdout": "hold-out"}


def private_page(result: Evaluation, twins: list[list[str]]) -> str:
    rows = result.predictions[result.predictions["pipeline"] == result.primary]
    people = _by_error(rows) if (outcome := result.cohort.schema.outcome) else _by_probability(rows)
    schema = result.cohort.schema
    in_words = {names: listed([input_name(name, schema) for name in names.split("+")]) for names in set(rows["inputs"])}
    cohorts = {"the cohort": result.cohort, "the external cohort": result.external}
    return render_page(
        "private.html",
        simulated=result.cohort.simulated,
        primary=result.primary,
        twins=twins,
        outcome=outcome,
        excluded={name: readable(cohort.excluded) for name, cohort in cohorts.items() if cohort},
        people=readable(
            people.loc[:, (people != "").any()].head(_MAX_LISTED).replace({"inputs": in_words, "split": _SPLITS})
        ),
        unlisted=max(len(people) - _MAX_LISTED, 0),
    )


def _by_probability(rows: pd.DataFrame) -> pd.DataFrame:
    own = [row[f"p_{row['diagnosis']}"] for row in rows.to_dict("records")]
    people = rows.assign(p_diagnosis=own).groupby([*KEYS, "split", "diagnosis"], as_index=False)
    return people.agg(
        predicted=("predicted", lambda each: each.mode()[0]),
        p_diagnosis=("p_diagnosis", "mean"),
        inputs=("inputs", "first"),
    ).sort_values("p_diagnosis", kind="stable")


def _by_error(rows: pd.DataFrame) -> pd.DataFrame:
    """The largest errors first or, of follow-up, the events that were given the lowest risk."""
    people = (
        rows.drop(columns=["pipeline", "repeat", "fold"]).groupby([*KEYS, "split", "inputs"], as_index=False).mean()
    )
    if "observed" in people:
        return people.iloc[(people["observed"] - people["predicted"]).abs().argsort(kind="stable")[::-1]]
    return people.iloc[np.lexsort([people.iloc[:, -1], people["event"] != EVENT])]
