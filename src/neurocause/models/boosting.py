"""Gradient-boosted trees."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from sklearn.ensemble import HistGradientBoostingClassifier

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
        samples, trees = targets.matched_samples(rows, _MATCHED_SAMPLES, self.random_state), []
        for part, own in enumerate(samples):
            weights = targets.weights[own]
            booster = self._booster(self.random_state + part)
            booster.fit(features[own], targets.labels[own], None if np.all(weights == 1) else weights)
            trees += [tree._replace(values=tree.values / len(samples)) for tree in _trees(booster)]
        self._keep(trees)

    def _booster(self, seed: int) -> HistGradientBoostingClassifier:
        return HistGradientBoostingClassifier(
            learning_rate=self.learning_rate,
            max_iter=self.rounds,
            max_depth=self.depth,
            min_samples_leaf=MIN_PARTICIPANTS,
            l2_regularization=1.0,
            max_features=0.3,
            max_bins=_BINS,
            early_stopping=False,  # its split would part a participant's rows
            random_state=seed,
        )


def _trees(booster: HistGradientBoostingClassifier) -> Iterator[Tree]:
    """scikit-learn has no public view of these. With two classes, a round has one tree, for the second."""
    classes = len(booster.classes_)
    for predictors in booster._predictors:
        for label, predictor in enumerate(predictors, classes - len(predictors)):
            nodes = predictor.nodes
            values = np.zeros((len(nodes), classes))
            values[:, label] = nodes["value"]
            left, right = nodes["left"].astype(int), nodes["right"].astype(int)
            yield Tree(nodes["is_leaf"] == 1, left, right, nodes["feature_idx"], nodes["num_threshold"], values)
