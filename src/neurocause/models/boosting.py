"""Gradient-boosted trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from pydantic import PositiveFloat, PositiveInt

from neurocause.models.base import Folds
from neurocause.models.fields import MIN_PARTICIPANTS
from neurocause.models.targets import Targets
from neurocause.models.trees import Tree, TreeClassifier

_MATCHED_SAMPLES = 3
_BINS = 32  # a few hundred people support no finer thresholds, and the time grows with their number


@dataclass(eq=False, repr=False)
class Boosting(TreeClassifier):
    """scikit-learn's histogram gradient boosting on (rows, ...) arrays.

    Parameters
    ----------
    rounds, depth : int
        How many trees are added for each class, and the most splits from a root to a leaf.
    learning_rate : float
        The factor on each tree's values.
    inner_folds : int
        The folds that calibrate it.
    random_state : int
    """

    rounds: PositiveInt = 100
    depth: PositiveInt = 3
    learning_rate: PositiveFloat = 0.05
    inner_folds: Folds = 3
    random_state: int = 0

    def _fit(self, X: np.ndarray, targets: Targets) -> Iterator[np.ndarray]:
        features, held_out = self._fit_scaling(X, targets).astype(np.float32), []
        for fit, held in targets.splits:
            self._grow(features, fit, targets)
            held_out.append(Boosting._scores(self, np.asarray(X)[held]))  # X is numbers here, even for a table
        self._grow(features, targets.fit_rows, targets)
        yield targets.by_row(held_out)

    def _scores(self, X: np.ndarray, batched: bool = False) -> np.ndarray:
        """The trees' sum is the log odds beyond the class prior of their sample."""
        return self._leaf_values(X).sum(axis=1)[:, None]

    def _grow(self, features: np.ndarray, rows: np.ndarray, targets: Targets) -> None:
        self._keep((self._class_trees if targets.has_classes else self._amount_trees)(features, rows, targets))

    def _class_trees(self, features: np.ndarray, rows: np.ndarray, targets: Targets) -> list[Tree]:
        samples, trees = targets.matched_samples(rows, _MATCHED_SAMPLES, self.random_state), list[Tree]()
        for part, own in enumerate(samples):
            weights, booster = (
                targets.weights[own],
                sklearn.ensemble.HistGradientBoostingClassifier(**self._settings(part)),
            )
            booster.fit(features[own], targets.labels[own], None if np.all(weights == 1) else weights)
            # With two classes, a round has one tree, for the second.
            loadings = np.eye(len(booster.classes_))[-booster.n_trees_per_iteration_ :]
            trees += _trees(booster, loadings / len(samples))
        return trees

    def _amount_trees(self, features: np.ndarray, rows: np.ndarray, targets: Targets) -> list[Tree]:
        (responses, weights), trees = targets.responses(rows), list[Tree]()
        loss = "poisson" if targets.task.is_multiplicative else "squared_error"
        for score, loadings in enumerate(np.eye(targets.task.width)):
            if responses[rows, score].any():  # a rare competing event may be absent
                booster = sklearn.ensemble.HistGradientBoostingRegressor(loss, **self._settings(0))
                booster.fit(features[rows], responses[rows, score], weights[rows, score])
                trees += _trees(booster, loadings[None])
        return trees

    def _settings(self, part: int) -> dict[str, Any]:
        return {
            "learning_rate": self.learning_rate,
            "max_iter": self.rounds,
            "max_depth": self.depth,
            "min_samples_leaf": MIN_PARTICIPANTS,
            "l2_regularization": 1.0,
            "max_features": 0.3,
            "max_bins": _BINS,
            "early_stopping": False,  # its split would part a participant's rows
            "random_state": self.random_state + part,
        }


def _trees(booster: Any, loadings: np.ndarray) -> Iterator[Tree]:
    """scikit-learn has no public view of these. `loadings` are (trees of a round, scores)."""
    for predictors in booster._predictors:
        for loading, predictor in zip(loadings, predictors, strict=True):
            nodes = predictor.nodes
            values = np.outer(nodes["value"], loading)
            left, right = nodes["left"].astype(int), nodes["right"].astype(int)
            yield Tree(nodes["is_leaf"] == 1, left, right, nodes["feature_idx"], nodes["num_threshold"], values)
