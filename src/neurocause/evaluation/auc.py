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
    values, influence = [], np.zeros(len(rows))
    for own in rows.groupby("repeat").indices.values():
        present = [name for name in classes if (diagnoses[own] == name).any()]
        for name in present[1:] if len(classes) == 2 or len(present) < 2 else present:
            scores = rows[f"p_{name}"].to_numpy()[own]
            value, effects = _one_against_rest(diagnoses[own] == name, scores, weights[own], blocks[own])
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
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray, blocks: np.ndarray
) -> tuple[float, np.ndarray]:
    """The weighted share of (positive, negative) pairs in the right order, a tie counting half; and each row's part."""
    right, partners = np.zeros((2, len(scores)))
    for own in comparable_blocks(positive, blocks):
        place, is_positive = np.unique(scores[own], return_inverse=True)[1], positive[own]
        positives, negatives = (np.bincount(place, weights[own] * side) for side in (is_positive, ~is_positive))
        below, above = negatives.cumsum() - negatives / 2, positives.sum() - positives.cumsum() + positives / 2
        right[own] = np.where(is_positive, below[place], above[place])
        partners[own] = np.where(is_positive, negatives.sum(), positives.sum())
    pairs = weights @ (partners * positive)
    value = min(weights @ (right * positive) / pairs, 1.0)
    return float(value), weights * (right - value * partners) / pairs
