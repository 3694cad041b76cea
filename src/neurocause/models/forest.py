"""The paper's random forest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt
from sklearn.ensemble import RandomForestClassifier

from neurocause.models.base import Attribution, Classifier, Folds
from neurocause.models.targets import Targets
from neurocause.statistics.scaling import Scaling

_MATCHED_SAMPLES = 10


@dataclass(eq=False, repr=False)
class Forest(Classifier):
    """Takes (rows, ...) arrays. The trees are kept as arrays of nodes, which any release can read."""

    trees: PositiveInt = 500
    depth: PositiveInt = 3
    inner_folds: Folds = 3
    random_state: int = 0
    learned: ClassVar[tuple[str, ...]] = ("scaling_", "roots_", "children_", "features_", "thresholds_", "leaves_")
    has_signed_slopes: ClassVar[bool] = False

    def _fit(self, X: np.ndarray, targets: Targets) -> Iterator[np.ndarray]:
        values = np.asarray(X).reshape(len(X), -1)
        self.scaling_ = Scaling.fit(values, targets.weights)
        features = self.scaling_(values)

        def grow(rows: np.ndarray, trees: int) -> list[RandomForestClassifier]:
            """Trees would memorise a few heavy rows, so with confounders each part grows on a matched sample."""
            parts = min(_MATCHED_SAMPLES, trees) if targets.adjustment.penalty else 1
            random, forests = np.random.default_rng(self.random_state), []
            for part in range(parts):
                own = rows[targets.adjustment[rows].matched(targets.labels[rows], targets.weights[rows], random)]
                size = len(range(part, trees, parts))
                forest = RandomForestClassifier(size, max_depth=self.depth, random_state=self.random_state + part)
                forests.append(forest.fit(features[own], targets.labels[own], targets.weights[own]))
            return forests

        self._keep([member.tree_ for forest in grow(targets.fit_rows, self.trees) for member in forest.estimators_])
        # The splits only calibrate, for which smaller forests do.
        votes = [
            np.mean([forest.predict_proba(features[held]) for forest in grow(fit, min(self.trees, 100))], axis=0)
            for fit, held in targets.splits
        ]
        yield _as_scores(targets.by_row(votes))

    def _keep(self, trees: list[Any]) -> None:
        self.roots_ = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        # A leaf is its own child, so every path can take the same number of steps.
        self.children_ = np.concatenate(
            [
                root
                + np.where(
                    tree.children_left < 0, np.arange(tree.node_count), [tree.children_left, tree.children_right]
                ).T
                for root, tree in zip(self.roots_, trees, strict=True)
            ]
        )
        self.features_ = np.concatenate([tree.feature.clip(min=0) for tree in trees])
        self.thresholds_ = np.concatenate([tree.threshold for tree in trees])
        self.leaves_ = np.concatenate([tree.value[:, 0] for tree in trees])

    def _scores(self, X: np.ndarray, batched: bool = False) -> np.ndarray:
        features = self.scaling_(np.asarray(X).reshape(len(X), -1)).astype(np.float32)
        nodes = np.tile(self.roots_, (len(features), 1))
        for _ in range(self.depth):
            goes_right = np.take_along_axis(features, self.features_[nodes], axis=1) > self.thresholds_[nodes]
            nodes = self.children_[nodes, goes_right.astype(int)]
        return _as_scores(self.leaves_[nodes].mean(axis=1))

    def attribute(self, X: np.ndarray, contrast: np.ndarray) -> dict[str, Attribution]:
        """Trees have no gradient. The slope is how often a feature is split on, and no row has a share."""
        splits = self.features_[self.children_[:, 0] != np.arange(len(self.children_))]
        counts = np.bincount(splits, minlength=self.scaling_.mean.size).reshape(X.shape[1:])
        return {"features": Attribution(counts / self.trees, np.zeros(counts.shape))}


def _as_scores(votes: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(votes, 1e-3))[:, None]
