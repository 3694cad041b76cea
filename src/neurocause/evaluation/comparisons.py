"""Is one pipeline's AUC really higher than another's? Both are scored on the rows that both were tested on.

Folds share most of their training rows, so their scores are not independent. Nadeau and Bengio's (2003) t-test
allows for that: the variance of the mean of J differences is (1/J + test size / training size) · s². A single
split has no such spread to measure, so there participants are resampled. Few people can show no spread by chance, so
neither test takes a variance below what one unseen person per class would add.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from neurocause.evaluation.intervals import unseen
from neurocause.evaluation.metrics import pooled_auc, resampled_scores

COLUMNS = ["pipeline", "against", "split", "participants", "difference", "ci_low", "ci_high", "test", "p_value"]
_VISIT = ["participant_id", "session_id", "repeat"]
_MIN_FOLDS = 2.5  # in effect, after weighting


def compare(predictions: pd.DataFrame, primary: str, classes: Sequence[str], seed: int) -> pd.DataFrame:
    """The primary pipeline's AUC less each other's. `p_corrected` is Holm's, over the comparisons of a split."""
    lines = []
    for split, rows in predictions.groupby("split", sort=False):
        by_name = dict(iter(rows.groupby("pipeline", sort=False)))
        ours = by_name.pop(primary)
        for name, theirs in by_name.items():
            one, other = (a.merge(b[_VISIT]).sort_values(_VISIT) for a, b in ((ours, theirs), (theirs, ours)))
            if one["diagnosis"].nunique() > 1:
                people = one["participant_id"].nunique()
                lines.append((primary, name, split, people, *difference(one, other, classes, seed)))
    table = pd.DataFrame(lines, columns=COLUMNS)
    return table.assign(p_corrected=table.groupby("split")["p_value"].transform(holm))


def difference(one: pd.DataFrame, other: pd.DataFrame, classes: Sequence[str], seed: int) -> tuple[object, ...]:
    """The difference in AUC, its 95% interval, the test and its p-value."""
    folds = [
        (pooled_auc(a, classes) - pooled_auc(b, classes), sizes.sum(), sizes.sum() - (sizes**2).sum() / sizes.sum())
        for (_, a), (_, b) in zip(one.groupby(["repeat", "fold"]), other.groupby(["repeat", "fold"]), strict=True)
        if len(sizes := a.groupby("diagnosis")["participant_id"].nunique()) > 1
    ]
    # A fold counts by its precision, since sites can be of any size and mix.
    differences, people, weights = np.reshape(folds, (-1, 3)).T
    if not folds or weights.sum() ** 2 / (weights**2).sum() < _MIN_FOLDS:
        ours, theirs = (resampled_scores(rows, classes, seed)["auc"] for rows in (one, other))
        members = _members(one)
        variance = max(np.nanvar((ours - theirs)[1:]), unseen(members)[1])
        # Among more than two classes, a tiny one can move the mean only so far.
        freedom = max(members.min() - 1, 1 if len(members) == 2 else 4)
        return _t_test(ours[0] - theirs[0], variance, freedom, "paired bootstrap")
    tested = np.average(people, weights=weights) / one["participant_id"].nunique()
    tested = 0.2 if one["split"].iloc[0] == "holdout" else tested  # a hold-out tests a fifth of the cohort
    in_scored_fold = one.groupby(["repeat", "fold"])["diagnosis"].transform("nunique") > 1
    return corrected_t_test(differences, weights, tested / (1 - tested), unseen(_members(one[in_scored_fold]))[1])


def corrected_t_test(
    differences: np.ndarray, weights: np.ndarray, test_to_training: float, least_variance: float = 0
) -> tuple[float, float, float, str, float]:
    mean, count = np.average(differences, weights=weights), weights.sum() ** 2 / (weights**2).sum()
    variance = (1 / count + test_to_training) * np.cov(differences, aweights=weights)
    return _t_test(mean, max(variance, least_variance), count - 1, "corrected t-test")


def _t_test(mean: float, variance: float, freedom: float, name: str) -> tuple[float, float, float, str, float]:
    margin, p_value = stats.t.ppf(0.975, freedom) * variance**0.5, 2 * stats.t.sf(abs(mean) / variance**0.5, freedom)
    return mean, max(mean - margin, -1), min(mean + margin, 1), name, p_value


def _members(rows: pd.DataFrame) -> np.ndarray:
    return rows.groupby("diagnosis")["participant_id"].nunique().to_numpy()


def holm(p_values: pd.Series) -> pd.Series:
    ordered = p_values.sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)
