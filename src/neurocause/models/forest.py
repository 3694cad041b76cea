"""The paper's random forest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import sklearn
from pydantic import PositiveInt

from neurocause.models.base import Folds
from neurocause.models.fields import MIN_PARTICIPANTS
from neurocause.models.targets import Targets
from neurocause.models.trees import Tree, TreeClassifier

_MATCHED_SAMPLES, _INNER_TREES = 10, 100
_WIDE = 100  # features
_PRIOR_EVENTS = 0.5  # so that a leaf with none has a logarithm


@dataclass(eq=False, repr=False)
class Forest(TreeClassifier):
    """A random forest on (rows, ...) arrays.

    Parameters
    ----------
    trees, depth : int
        How many trees, and the most splits from a root to a leaf.
    inner_folds : int
        The folds that calibrate it.
    random_state : int
    """

    trees: PositiveInt = 500
    depth: PositiveInt = 3
    inner_folds: Folds = 3
    random_state: int = 0
    rows_per_leaf: ClassVar[int] = 1

    def _fit(self, X: np.ndarray, targets: Targets) -> Iterator[np.ndarray]:
        features = self._fit_scaling(X, targets)
        yield (self._fit_classes if targets.has_classes else self._fit_amounts)(features, targets)

    def _fit_classes(self, features: np.ndarray, targets: Targets) -> np.ndarray:
        def grow(rows: np.ndarray, trees: int) -> list[Any]:
            forests, samples = [], targets.matched_samples(rows, min(_MATCHED_SAMPLES, trees), self.random_state)
            for part, own in enumerate(samples):
                forest = sklearn.ensemble.RandomForestClassifier(
                    len(range(part, trees, len(samples))),
                    max_depth=self.depth,
                    min_samples_leaf=self.rows_per_leaf,
                    random_state=self.random_state + part,
                )
                forests.append(forest.fit(features[own], targets.labels[own], targets.weights[own]))
            return forests

        forests = grow(targets.fit_rows, self.trees)
        self._keep([_as_tree(member.tree_) for forest in forests for member in forest.estimators_])
        # The splits only calibrate, for which smaller forests do.
        votes = [
            np.mean(
                [forest.predict_proba(features[held]) for forest in grow(fit, min(self.trees, _INNER_TREES))], axis=0
            )
            for fit, held in targets.splits
        ]
        return _as_scores(targets.by_row(votes))

    def _fit_amounts(self, features: np.ndarray, targets: Targets) -> np.ndarray:
        held_out = []
        for fit, held in targets.splits:
            self._keep(self._regression_trees(features, fit, targets, min(self.trees, _INNER_TREES)))
            held_out.append(self._scaled_leaf_values(features[held]).mean(axis=1))
        self._keep(self._regression_trees(features, targets.fit_rows, targets, self.trees))
        return targets.by_row(held_out)[:, None]

    def _regression_trees(self, features: np.ndarray, rows: np.ndarray, targets: Targets, count: int) -> list[Tree]:
        """A forest for each score. For a hazard, a leaf holds the logarithm of its events over those expected."""
        (responses, weights), width, trees = targets.responses(rows), targets.task.width, []
        for score in range(width):
            forest = sklearn.ensemble.RandomForestRegressor(
                -(-count // width),
                max_depth=self.depth,
                min_samples_leaf=MIN_PARTICIPANTS,
                max_features="sqrt" if features.shape[1] > _WIDE else 0.6,
                random_state=self.random_state,
            )
            for member in forest.fit(features[rows], responses[rows, score], weights[rows, score]).estimators_:
                tree, sizes = _as_tree(member.tree_), member.tree_.weighted_n_node_samples[:, None]
                values = tree.values
                if targets.task.is_multiplicative:
                    sizes = sizes * weights[rows, score].sum() / sizes[0]
                    values = np.log((values * sizes + _PRIOR_EVENTS) / (sizes + _PRIOR_EVENTS))
                trees.append(tree._replace(values=values * width * np.eye(width)[score]))
        return trees

    def _scores(self, X: np.ndarray, batched: bool = False) -> np.ndarray:
        means = self._leaf_values(X).mean(axis=1)
        return _as_scores(means) if self.has_classes else means[:, None]


def _as_tree(tree: Any) -> Tree:
    left, right = tree.children_left, tree.children_right
    return Tree(left < 0, left, right, tree.feature, tree.threshold, tree.value[:, 0])


def _as_scores(votes: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(votes, 1e-3))[:, None]
