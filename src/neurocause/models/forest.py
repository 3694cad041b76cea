"""The paper's random forest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt
from sklearn.ensemble import RandomForestClassifier

from neurocause.models.base import Folds
from neurocause.models.targets import Targets
from neurocause.models.trees import Tree, TreeClassifier

_MATCHED_SAMPLES = 10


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

        def grow(rows: np.ndarray, trees: int) -> list[RandomForestClassifier]:
            forests, samples = [], targets.matched_samples(rows, min(_MATCHED_SAMPLES, trees), self.random_state)
            for part, own in enumerate(samples):
                forest = RandomForestClassifier(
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
            np.mean([forest.predict_proba(features[held]) for forest in grow(fit, min(self.trees, 100))], axis=0)
            for fit, held in targets.splits
        ]
        yield _as_scores(targets.by_row(votes))

    def _scores(self, X: np.ndarray, batched: bool = False) -> np.ndarray:
        return _as_scores(self._leaf_values(X).mean(axis=1))


def _as_tree(tree: Any) -> Tree:
    left, right = tree.children_left, tree.children_right
    return Tree(left < 0, left, right, tree.feature, tree.threshold, tree.value[:, 0])


def _as_scores(votes: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(votes, 1e-3))[:, None]
