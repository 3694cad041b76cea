"""Trees kept as arrays of nodes, which unlike scikit-learn's own any release can read."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from neurocause.models.base import Attribution, Classifier
from neurocause.models.targets import Targets
from neurocause.statistics.scaling import Scaling


class Tree(NamedTuple):
    """Each is (nodes,), and `values` is (nodes, classes). A row goes `left` if its feature is at most the threshold."""

    is_leaf: np.ndarray
    left: np.ndarray
    right: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray


class TreeClassifier(Classifier):
    """Takes (rows, ...) arrays, in which NaN is a missing value."""

    depth: int
    learned: ClassVar[tuple[str, ...]] = ("scaling_", "roots_", "children_", "features_", "thresholds_", "leaves_")
    has_signed_slopes: ClassVar[bool] = False
    takes_arrays: ClassVar[bool] = True

    def attribute(self, X: np.ndarray, contrast: np.ndarray) -> dict[str, Attribution]:
        """Trees have no gradient. The slope is how often a tree splits on a feature, and no row has a share.

        So `X` gives only the shape, and `contrast` has no effect.
        """
        splits = self.features_[self.children_[:, 0] != np.arange(len(self.children_))]
        counts = np.bincount(splits, minlength=self.scaling_.mean.size).reshape(X.shape[1:])
        return {"features": Attribution(counts / len(self.roots_), np.zeros(counts.shape))}

    def _fit_scaling(self, X: Any, targets: Targets) -> np.ndarray:
        """Returns the (rows, features) that the trees are grown on."""
        values = np.asarray(X).reshape(len(X), -1)
        self.scaling_ = Scaling.fit(values, targets.weights)
        return self.scaling_(values)

    def _keep(self, trees: Sequence[Tree]) -> None:
        self.roots_ = np.cumsum([0] + [len(tree.is_leaf) for tree in trees[:-1]])
        children = []
        for root, tree in zip(self.roots_, trees, strict=True):
            # A leaf is its own child, so every path can take the same number of steps.
            own = np.where(tree.is_leaf, np.arange(len(tree.is_leaf)), [tree.left, tree.right])
            children.append(root + own.T)
        self.children_ = np.concatenate(children)
        self.features_ = np.concatenate([tree.features.clip(min=0) for tree in trees])
        self.thresholds_ = np.concatenate([tree.thresholds for tree in trees])
        self.leaves_ = np.concatenate([tree.values for tree in trees])

    def _leaf_values(self, X: Any) -> np.ndarray:
        """(rows, trees, classes)."""
        return self._scaled_leaf_values(self.scaling_(np.asarray(X).reshape(len(X), -1)))

    def _scaled_leaf_values(self, features: np.ndarray) -> np.ndarray:
        features = features.astype(np.float32)
        nodes = np.tile(self.roots_, (len(features), 1))
        for _ in range(self.depth):
            goes_right = np.take_along_axis(features, self.features_[nodes], axis=1) > self.thresholds_[nodes]
            nodes = self.children_[nodes, goes_right.astype(int)]
        return self.leaves_[nodes]
