"""Back-door adjustment for observed confounders S.

    P(Y | do(X)) = Σₛ P(Y | X, S = s) · P(S = s)        MediAD's Eq. 1

A classifier is fitted with S as a covariate, which is then dropped, and on rows in which S no longer goes with Y:
weighted rows for a linear model, and a matched sample for a network or forest, which would memorise the few rows that
carry the weight. Prediction needs no S, so it works for a new site. A number or a time to an event is adjusted for by
covariates alone, since weighting by the outcome would distort it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from neurocause.features.labels import Labels
from neurocause.participants import Split, class_prior
from neurocause.statistics.regression import COVARIATE_PENALTY, log_loss, penalised_regression, softmax_regression
from neurocause.tasks.classification import Classification
from neurocause.tasks.task import Task

_PENALTIES = (300, 30, 3, 0.3, 0.03)
_MIN_OVERLAP = 3  # participants
_CERTAIN = 0.99
_OFFSET_PENALTY = 0.3  # keeps a site with no event finite


@dataclass(frozen=True)
class Adjustment:
    """Per training row: `covariates`, starting with a constant, and `balance`, a factor on its weight.

    `penalty` is that of the propensity model, which predicts the label from the covariates.
    """

    covariates: np.ndarray
    balance: np.ndarray
    penalty: float

    @classmethod
    def fit(
        cls, confounders: pd.DataFrame | None, task: Task, weights: np.ndarray, splits: Sequence[Split]
    ) -> "Adjustment":
        """From (rows, columns) confounders, the rows' outcome and weights, and the splits that tune it."""
        labels = task.strata
        totals, table = np.bincount(labels, weights), pd.DataFrame(index=range(len(labels)))
        if confounders is not None:
            table = confounders.drop(columns=passed_over(confounders, labels, weights))
        covariates = design(table)
        if covariates.shape[1] == 1 or not isinstance(task, Classification):
            return cls(covariates, np.ones(len(labels)), 0.0)

        # Overlap weights (Li and Li 2019), which stay bounded where a site lacks a class.
        penalty = best_penalty(covariates, labels, weights, splits)
        odds = _odds(covariates, labels, weights, penalty)
        balance = 1 / (odds[np.arange(len(labels)), labels] * (totals / odds).sum(axis=1))
        return cls(covariates, balance * (totals / np.bincount(labels, weights * balance))[labels], penalty)

    def __getitem__(self, rows: np.ndarray) -> "Adjustment":
        return Adjustment(self.covariates[rows], self.balance[rows], self.penalty)

    def matched(self, labels: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Rows that leave each class with the same mix of confounders, by dropping from where it is too common."""
        if not self.penalty:
            return np.arange(len(labels))
        odds = _odds(self.covariates, labels, weights, self.penalty)
        chances, kept = odds.min(axis=1) / odds[np.arange(len(labels)), labels], []
        for label in np.unique(labels):
            # Even steps through rows sorted by their chance give each site its expected number.
            rows = random.permutation(np.flatnonzero(labels == label))
            rows = rows[chances[rows].argsort(kind="stable")]
            reach = chances[rows].cumsum()
            count = max(2, round(reach[-1]))
            kept += [rows[np.searchsorted(reach, (np.arange(count) + random.random()) * reach[-1] / count)]]
        return np.unique(np.concatenate(kept))

    def unshrunk(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(rows, classes): the log odds that the confounders give when nothing holds them back."""
        return np.log(_odds(self.covariates, labels, weights, COVARIATE_PENALTY))

    def offsets(self, task: Task, weights: np.ndarray) -> np.ndarray:
        """(rows, width): the scores that the confounders give by themselves, fitted under these `weights`."""
        constant, varying = self.covariates[:, :1], self.covariates[:, 1:]
        found = penalised_regression(
            varying, constant, task.loss(weights), weights, np.eye(task.width), _OFFSET_PENALTY
        )
        return varying @ found.slopes + constant @ found.covariates

    def effective_size(self, labels: np.ndarray, weights: np.ndarray) -> float:
        """Kish's, less the participants whose confounders leave no doubt of their label, as they teach nothing."""
        prior = class_prior(labels, weights)
        own = np.exp(self.unshrunk(labels, weights)[np.arange(len(labels)), labels]) * prior[labels]
        balance = np.where(own < _CERTAIN, self.balance, 0)
        return float((weights @ balance) ** 2 / max(weights @ balance**2, 1e-12))


def design(table: pd.DataFrame) -> np.ndarray:
    """A constant, then standardised numbers and a column per category. A gap is a category of its own."""
    columns = [np.ones(len(table))]
    for _, cells in table.items():
        if pd.api.types.is_numeric_dtype(cells):
            varying = [((cells - cells.mean()) / cells.std()).fillna(0).clip(-6, 6), cells.isna()]
        else:
            codes = pd.factorize(cells, sort=True, use_na_sentinel=False)[0]
            varying = [pd.Series(codes == code) for code in np.unique(codes)]
        columns += [column.to_numpy(dtype=float) for column in varying if column.nunique() > 1]
    return np.column_stack(columns)


def propensity(covariates: np.ndarray, labels: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    """(covariates, classes) logits of the label."""
    found = softmax_regression(covariates[:, 1:], covariates[:, :1], labels, weights, np.eye(labels.max() + 1), penalty)
    return np.vstack([found.covariates, found.slopes])


def best_penalty(covariates: np.ndarray, labels: np.ndarray, weights: np.ndarray, splits: Sequence[Split]) -> float:
    """Small sites are noisy, so the propensity is shrunk as far as the validation rows ask."""

    def loss(fit: np.ndarray, held: np.ndarray, penalty: float) -> float:
        logits = covariates[held] @ propensity(covariates[fit], labels[fit], weights[fit], penalty)
        return log_loss(special.softmax(logits, axis=1), labels[held], weights[held])

    return min(_PENALTIES, key=lambda penalty: sum(loss(*split, penalty) for split in splits))


def _odds(covariates: np.ndarray, labels: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    """P(class | confounders) / P(class)."""
    probabilities = special.softmax(covariates @ propensity(covariates, labels, weights, penalty), axis=1)
    return np.maximum(probabilities, 1e-9) * weights.sum() / np.bincount(labels, weights)


def passed_over(confounders: pd.DataFrame, labels: np.ndarray, weights: np.ndarray) -> list[Any]:
    """The confounders that give the label away entirely: nothing could be learned beside them."""
    return [name for name, cells in confounders.items() if len(comparable(cells, labels, weights, 1e-6)) > labels.max()]


def scanners_to_adjust_for(labels: Labels) -> pd.Series | None:
    """The apparent scanners of these rows. Groups that set a class apart may be the disease, and are only reported."""
    if (scanners := labels.scanners) is None:
        return None
    placed = scanners.notna().to_numpy()
    return scanners if len(comparable(scanners[placed], labels.y[placed], labels.weights[placed])) == 1 else None


def comparable(
    cells: pd.Series, labels: np.ndarray, weights: np.ndarray, people: float = _MIN_OVERLAP
) -> list[list[int]]:
    """The classes, grouped so that those in a group have some `people` at equal values of this confounder."""
    members = np.eye(labels.max() + 1)[labels] * weights[:, None]
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.to_numpy(dtype=float)
        spans = pd.Series(values).groupby(labels).agg(["min", "max"]).reindex(range(members.shape[1])).to_numpy()
        within = members.T @ ~((values[:, None] < spans[:, 0]) | (values[:, None] > spans[:, 1]))
        overlap = np.maximum(within, within.T)
    else:
        counts = pd.DataFrame(members).groupby(pd.factorize(cells)[0]).sum().to_numpy()
        overlap = np.minimum(counts[:, :, None], counts[:, None, :]).sum(axis=0)
    sizes = members.sum(axis=0)
    needed = np.minimum(people, np.minimum.outer(sizes, sizes) / 4)
    count, group = sparse.csgraph.connected_components(overlap >= needed - 1e-9, directed=False)
    return [np.flatnonzero(group == number).tolist() for number in range(count)]
