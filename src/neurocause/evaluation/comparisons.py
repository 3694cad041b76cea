"""Is one pipeline's AUC really higher than another's? Both are scored on the rows that both were tested on.

The test is DeLong's paired one, with the variance that training adds under cross-validation (stability.py). Few people
can show no spread by chance, so it takes no variance below what one unseen person per class would add.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from neurocause.evaluation.auc import estimate_auc
from neurocause.evaluation.intervals import unseen
from neurocause.evaluation.metrics import instability_of

COLUMNS = ["pipeline", "against", "split", "participants", "difference", "ci_low", "ci_high", "test", "p_value"]
TEST = "paired DeLong"
_VISIT = ["participant_id", "session_id", "repeat"]


class Difference(NamedTuple):
    """In AUC, with its 95% interval."""

    participants: int
    value: float
    low: float
    high: float
    p_value: float


def compare(predictions: pd.DataFrame, primary: str, classes: Sequence[str]) -> pd.DataFrame:
    """The `primary` pipeline's AUC over these `classes`, less that of each other one in a table of `predictions`.

    `p_corrected` is Holm's, over the comparisons of a split.
    """
    lines = []
    for split, rows in predictions.groupby("split", sort=False):
        by_name = dict(iter(rows.groupby("pipeline", sort=False)))
        ours = by_name.pop(primary)
        for name, theirs in by_name.items():
            if found := difference(ours, theirs, classes):
                lines.append((primary, name, split, *found[:-1], TEST, found.p_value))
    table = pd.DataFrame(lines, columns=COLUMNS)
    return table.assign(p_corrected=table.groupby("split")["p_value"].transform(holm))


def difference(ours: pd.DataFrame, theirs: pd.DataFrame, classes: Sequence[str]) -> Difference | None:
    """None if the rows that both were tested on hold one class at most."""
    ours, theirs = ours.merge(theirs[_VISIT]), theirs.merge(ours[_VISIT])
    members = ours.groupby("diagnosis")["participant_id"].nunique().to_numpy()
    if len(members) < 2:
        return None
    one, other = estimate_auc(ours, classes), estimate_auc(theirs, classes)
    gap = one - other
    # What the two models' chances have in common cancels, so they can at most double the variance of the gap.
    from_training = min(instability_of(ours) * one.variance + instability_of(theirs) * other.variance, gap.variance)
    error = max(gap.variance + from_training, unseen(members)[1]) ** 0.5
    # Among more than two classes, a tiny one can move the mean only so far.
    least_freedom = 1 if len(members) == 2 else 4
    freedom = max(min(members.min(), len(gap.influence)) - 1, least_freedom)
    margin = stats.t.ppf(0.975, freedom) * error
    p_value = 2 * stats.t.sf(abs(gap.value) / error, freedom)
    people = ours["participant_id"].nunique()
    return Difference(people, gap.value, max(gap.value - margin, -1), min(gap.value + margin, 1), p_value)


def holm(p_values: pd.Series) -> pd.Series:
    ordered = p_values.sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)
