"""Is one pipeline really better than another's? Both are scored on the rows that both were tested on.

For AUCs the test is DeLong's paired one, and for other metrics its like, with the variance that training adds under
cross-validation (stability.py).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from neurocause.evaluation.metrics import instability_of
from neurocause.evaluation.scoring import ClassScoring, NumberScoring, Scoring

COLUMNS = ["pipeline", "against", "split", "participants", "difference", "ci_low", "ci_high", "test", "p_value"]
_VISIT = ["participant_id", "session_id", "repeat"]


class Difference(NamedTuple):
    """In the task's main metric, with its 95% interval."""

    participants: int
    value: float
    low: float
    high: float
    p_value: float


def compare(predictions: pd.DataFrame, primary: str, classes: Sequence[str] | Scoring) -> pd.DataFrame:
    """The `primary` pipeline's AUC over these `classes`, less that of each other one in a table of `predictions`.

    With a `Scoring` in their place, it is that one's metric. `p_corrected` is Holm's, over the comparisons of a split.
    """
    lines, scoring = [], classes if isinstance(classes, Scoring) else ClassScoring(classes)
    for split, rows in predictions.groupby("split", sort=False):
        by_name = dict(iter(rows.groupby("pipeline", sort=False)))
        ours = by_name.pop(primary)
        for name, theirs in by_name.items():
            if found := difference(ours, theirs, scoring):
                lines.append((primary, name, split, *found[:-1], scoring.test, found.p_value))
    table = pd.DataFrame(lines, columns=COLUMNS)
    return table.assign(p_corrected=table.groupby("split")["p_value"].transform(holm))


def difference(ours: pd.DataFrame, theirs: pd.DataFrame, scoring: Scoring) -> Difference | None:
    """None if the rows that both were tested on all have one outcome."""
    ours, theirs = ours.merge(theirs[_VISIT]), theirs.merge(ours[_VISIT])
    if ours.empty or len(members := scoring.members(ours)) < 2:
        return None
    one, other = scoring.estimate(ours), scoring.estimate(theirs)
    gap = one - other
    # What the two models' chances have in common cancels, so they can at most double the variance of the gap.
    from_training = min(instability_of(ours) * one.variance + instability_of(theirs) * other.variance, gap.variance)
    error = max(gap.variance + from_training, scoring.least_variance(ours)) ** 0.5
    # Among more than two classes, a tiny one can move the mean only so far.
    least_freedom = 1 if len(members) == 2 else 4
    freedom = max(min(members.min(), len(gap.influence)) - 1, least_freedom)
    margin = stats.t.ppf(0.975, freedom) * error
    p_value = 2 * stats.t.sf(abs(gap.value) / error, freedom)
    people = ours["participant_id"].nunique()
    most = np.inf if isinstance(scoring, NumberScoring) else 1
    return Difference(people, gap.value, max(gap.value - margin, -most), min(gap.value + margin, most), p_value)


def holm(p_values: pd.Series) -> pd.Series:
    ordered = p_values.sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)
