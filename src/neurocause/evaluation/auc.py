"""The AUC of one pipeline's predictions, and how much it depends on who happened to be in the cohort.

Beside the columns of predictions.tsv, these are read where the rows have them:

    score_<class>  what is ranked in place of `p_<class>`; see `on_one_scale`
    group          the rows that are not independent: a participant's, or a family's
    weight         a factor on the row's weight, for dropout or from matching
    instability    see stability.py
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from neurocause.evaluation.intervals import Statistic
from neurocause.participants import prediction_weights, scoring_weights

_TINY = 1e-30


def on_one_scale(rows: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """One pipeline's predictions from random folds, with scores that can be pooled.

    A fold that holds the people who fit the pattern worst leaves the most convincing ones to train on, so its model is
    the surest just where it is most wrong. Pooled probabilities would count that against the pipeline. So a score is
    the log odds of a class, less those of its share in the other folds, divided by the fold's root mean square.

    The odds are against the classes that these rows have. Among CN and MCI alone, a high probability of AD speaks for
    MCI, though it lowers the probability of that.
    """
    weights, probabilities = prediction_weights(rows), rows[[f"p_{name}" for name in classes]].to_numpy()
    is_member = rows["diagnosis"].to_numpy()[:, None] == np.array(classes)
    is_present = is_member.any(axis=0)
    others = probabilities * is_present @ (1 - np.eye(len(classes)))
    scores = np.log(probabilities.clip(_TINY)) - np.log(others.clip(_TINY))
    members = np.where(is_member, (weights * np.asarray(rows.get("weight", 1)))[:, None], 0)
    repeats, folds = rows["repeat"].to_numpy(), rows["fold"].to_numpy()
    for own in rows.groupby(["repeat", "fold"]).indices.values():
        trained = members[(repeats == repeats[own[0]]) & (folds != folds[own[0]])].sum(axis=0)
        if trained[is_present].all() and is_present.sum() > 1:
            # A model with nothing to go on gives the class prior, apart from its optimiser's last digits.
            centred = scores[own] - np.where(is_present, special.logit(trained / trained.sum()), 0)
            size = np.sqrt(np.average(centred**2, axis=0, weights=weights[own]))
            scores[own] = centred / np.where(size > 1e-4, size, np.inf)
    return rows.assign(**{f"score_{name}": column for name, column in zip(classes, scores.T, strict=True)})


def scores_of(rows: pd.DataFrame, name: str) -> np.ndarray:
    return rows[f"score_{name}" if f"score_{name}" in rows else f"p_{name}"].to_numpy()


def groups_of(rows: pd.DataFrame) -> pd.Series:
    return rows["group" if "group" in rows else "participant_id"]


def as_written(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that only serve the statistics."""
    return rows.drop(columns=["group", "instability", *rows.filter(regex="^score_")], errors="ignore")


def estimate_auc(rows: pd.DataFrame, classes: Sequence[str]) -> Statistic:
    """The mean over repeats, and over the classes that are present, each against the rest."""
    if len(classes) > rows["diagnosis"].nunique() > 1:
        rows = on_one_scale(rows, classes)
    weights = scoring_weights(rows)
    diagnoses, values, influence = rows["diagnosis"].to_numpy(), [], np.zeros(len(rows))
    for own in rows.groupby("repeat").indices.values():
        present = [name for name in classes if (diagnoses[own] == name).any()]
        if len(classes) == 2 or len(present) < 2:
            present = present[1:]  # two classes have one AUC between them, and one class has none
        for name in present:
            value, effects = one_against_rest(diagnoses[own] == name, scores_of(rows, name)[own], weights[own])
            values.append(value)
            influence[own] += effects
    by_group = pd.Series(influence / max(len(values), 1)).groupby(groups_of(rows).to_numpy()).sum()
    return Statistic(float(np.mean(values)) if values else np.nan, by_group)


def one_against_rest(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The weighted share of (positive, negative) pairs in the right order, a tie counting half; and each row's part in
    its error."""
    place = np.unique(scores, return_inverse=True)[1]
    shares = weights / np.where(positive, weights @ positive, weights @ ~positive)
    positives = np.bincount(place, np.where(positive, shares, 0))
    negatives = np.bincount(place, np.where(positive, 0, shares))
    # At each distinct score: the share of negatives below it, and of positives above it.
    below = negatives.cumsum() - negatives / 2
    above = 1 - positives.cumsum() + positives / 2
    value = float(np.clip(positives @ below, 0, 1).round(14))
    return value, shares * (np.where(positive, below[place], above[place]) - value)
