"""Taking out of a linear score what the confounders still add to it.

Adjustment keeps a model from seeking the site. But a strong scanner effect shifts its score all the same, wherever
it overlaps the signs of disease or the noise in the weights. Such an effect can be read from the features, so the
model subtracts as much of that reading as leaves its held-out scores free of it, and needs no site to do so.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from neurocause.models.targets import Targets

_MAX_EFFECTS = 4
_MIN_READABLE = 0.3  # the share of an effect's variance that its held-out reading must explain


@dataclass(frozen=True)
class ConfoundDirections:
    """The confounders' largest effects on the features.

    `directions` (features, effects) read them. `readings` (rows, effects) come from when a row was held out.
    `contrast` (effects, rows) measures a held-out score's tie to each effect, beyond the diagnosis.
    """

    directions: np.ndarray
    readings: np.ndarray
    contrast: np.ndarray

    @classmethod
    def find(cls, features: np.ndarray, targets: Targets) -> "ConfoundDirections | None":
        """From the training (rows, features). None if no effect can be read from held-out rows."""
        covariates, classes = targets.adjustment.covariates[:, 1:], targets.task.codes
        if not covariates.size:
            return None

        def beyond_labels(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
            root = np.zeros((len(values), 1))
            root[rows, 0] = np.sqrt(targets.weights[rows])
            basis = linalg.orth(root * classes)
            return root * values - basis @ (basis.T @ (root * values))

        def slopes(effects: np.ndarray, rows: np.ndarray) -> np.ndarray:
            """(effects, all rows): times a column of values, their regression on the effects among `rows`."""
            return np.linalg.pinv(beyond_labels(effects, rows), rcond=1e-6) * np.sqrt(targets.weights)

        axes, sizes, mixes = np.linalg.svd(beyond_labels(covariates, targets.fit_rows), full_matrices=False)
        rank = int((sizes > 1e-6).sum())
        largest = np.linalg.svd((axes[:, :rank].T * np.sqrt(targets.weights)) @ features, full_matrices=False)[0]
        effects = covariates @ (mixes[:rank].T / sizes[:rank]) @ largest[:, :_MAX_EFFECTS]
        readings = targets.by_row(
            [features[held] @ (slopes(effects, fit) @ features).T for fit, held in targets.splits]
        )

        held = np.concatenate([held for _, held in targets.splits])
        read, true = (beyond_labels(np.nan_to_num(each), held) for each in (readings, effects))
        explained = (read * true).sum(axis=0).clip(min=0) ** 2 / ((read**2).sum(axis=0) * (true**2).sum(axis=0) + 1e-30)
        by_chance = rank / len(set(targets.groups[targets.fit_rows]))  # the effects were picked on these very rows
        if not (kept := explained - by_chance > _MIN_READABLE * max(1 - by_chance, 0)).any():
            return None
        directions = (slopes(effects, targets.fit_rows) @ features).T
        return cls(directions[:, kept], readings[:, kept], slopes(effects[:, kept], held))

    def amounts(self, scores: np.ndarray) -> np.ndarray:
        """(effects, classes): how much of each reading to subtract from these held-out scores."""
        of_readings, of_scores = (self.contrast @ np.nan_to_num(each) for each in (self.readings, scores))
        return np.linalg.lstsq(of_readings, of_scores, rcond=1e-3)[0]


def fair_price(targets: Targets) -> float:
    """The validation log loss that taking the confounders' effects out may cost.

    It can take some of the disease with it, which is worth it only as far as the confounders go with the label.
    Where they do not, it has to bring a gain.
    """
    weights = targets.balanced_weights
    lost = 1 - weights.sum() ** 2 / (weights @ targets.adjustment.balance) / targets.weights.sum()
    if not targets.has_classes:  # no row is weighted down, so the share of the outcome that they explain stands in
        residuals = targets.task.residuals[:, 0]
        lost = 1 - np.var(residuals - _fitted(targets.adjustment.covariates, residuals)) / np.var(residuals)
    return float(np.interp(lost, [0, 0.5], [-0.01, 0.05]))


def _fitted(covariates: np.ndarray, values: np.ndarray) -> np.ndarray:
    return covariates @ np.linalg.lstsq(covariates, values, rcond=None)[0]
