"""The AUC of one pipeline's predictions, and how much it depends on who happened to be in the cohort.

People are compared within their fold. Each fold's model has a scale of its own, and pooling the folds would count that
against the pipeline. Beside the columns of predictions.tsv, these are read where the rows have them:

    block        rows are compared only within it
    group        the rows that are not independent: a participant's, or a family's
    weight       a factor on the row's weight, from matching
    instability  see stability.py
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.participants import prediction_weights

DESIGN_COLUMNS = ["block", "group", "instability"]


@dataclass(frozen=True)
class AucEstimate:
    """`influence` is what each group adds to the error of `value` (DeLong et al. 1988; Obuchowski 1997 for groups)."""

    value: float
    influence: pd.Series

    @property
    def variance(self) -> float:
        """For models that are fixed."""
        count = max(len(self.influence), 2)
        return float((self.influence**2).sum() * count / (count - 1))

    def __sub__(self, other: "AucEstimate") -> "AucEstimate":
        return AucEstimate(self.value - other.value, self.influence.sub(other.influence, fill_value=0))


def estimate_auc(rows: pd.DataFrame, classes: Sequence[str]) -> AucEstimate:
    """The mean over repeats, and over the classes that are present, each against the rest."""
    weights = prediction_weights(rows) * np.asarray(rows.get("weight", 1))
    diagnoses, blocks = rows["diagnosis"].to_numpy(), np.asarray(rows.get("block", np.zeros(len(rows))))
    values, influence, groups = [], np.zeros(len(rows)), pd.factorize(groups_of(rows))[0]
    for own in rows.groupby("repeat").indices.values():
        present = [name for name in classes if (diagnoses[own] == name).any()]
        for name in present[1:] if len(classes) == 2 or len(present) < 2 else present:
            scores = rows[f"p_{name}"].to_numpy()[own]
            value, effects = _one_against_rest(diagnoses[own] == name, scores, weights[own], blocks[own], groups[own])
            values.append(value)
            influence[own] += effects
    by_group = pd.Series(influence / max(len(values), 1)).groupby(groups_of(rows).to_numpy()).sum()
    return AucEstimate(float(np.mean(values)) if values else np.nan, by_group)


def groups_of(rows: pd.DataFrame) -> pd.Series:
    return rows["group" if "group" in rows else "participant_id"]


def comparable_blocks(positive: np.ndarray, blocks: np.ndarray) -> list[np.ndarray]:
    """The rows of each block that holds both sides. If no block does, all rows are one."""
    found = [np.flatnonzero(blocks == block) for block in np.unique(blocks)]
    return [own for own in found if 0 < positive[own].sum() < len(own)] or [np.arange(len(positive))]


def _one_against_rest(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray, blocks: np.ndarray, groups: np.ndarray
) -> tuple[float, np.ndarray]:
    """The weighted share of (positive, negative) pairs in the right order, and each row's part in its error."""
    tallies = np.zeros((2, len(scores)))
    for own in (compared := comparable_blocks(positive, blocks)):
        tallies[:, own] = _tally(positive[own], scores[own], weights[own])
    if len(compared) > 1:
        # A person's visits are easier to tell apart than strangers, and always share a fold. Their pairs keep the
        # share that they have in the whole cohort.
        is_mixed = np.isin(groups, np.intersect1d(groups[positive], groups[~positive]))
        for places in pd.Series(groups[is_mixed]).groupby(groups[is_mixed]).indices.values():
            own = np.flatnonzero(is_mixed)[places]
            tallies[:, own] -= (1 - 1 / len(compared)) * _tally(positive[own], scores[own], weights[own])
    right, partners = tallies
    pairs = weights @ (partners * positive)
    value = np.clip(weights @ (right * positive) / pairs, 0, 1)
    return float(value), weights * (right - value * partners) / pairs


def _tally(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the weight of the other side that it is rightly ordered against, and that of all of it.

    A tie counts half.
    """
    place = np.unique(scores, return_inverse=True)[1]
    positives, negatives = (np.bincount(place, weights * side) for side in (positive, ~positive))
    below, above = negatives.cumsum() - negatives / 2, positives.sum() - positives.cumsum() + positives / 2
    return np.array(
        [np.where(positive, below[place], above[place]), np.where(positive, negatives.sum(), positives.sum())]
    )
