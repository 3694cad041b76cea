"""What every classifier shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from neurocause.errors import InputError
from neurocause.models.calibration import set_thresholds
from neurocause.participants import Split, inner_splits, participant_weights


@dataclass(frozen=True)
class Targets:
    """The training rows' class indices, participants, weights, and (fit, validation) splits."""

    labels: np.ndarray
    groups: np.ndarray
    weights: np.ndarray
    splits: Sequence[Split]

    @property
    def fit_rows(self) -> np.ndarray:
        """The rows that may be fitted: all of them, unless some are reserved for validation alone."""
        return np.unique(np.concatenate([fit for fit, _ in self.splits]))

    @property
    def validation(self) -> tuple[np.ndarray, np.ndarray]:
        """Labels and weights of each split's validation rows, end to end."""
        rows = np.concatenate([held for _, held in self.splits])
        return self.labels[rows], self.weights[rows]


class Classifier(ClassifierMixin, BaseEstimator):
    """Learned values are arrays and plain data, so that a model can be stored without code."""

    inner_folds: int
    random_state: int

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, splits: Sequence[Split] | None = None) -> Self:
        """`groups` names each row's participant, who counts once and is never on both sides of a split.

        `splits` are the (fit, validation) rows for tuning and early stopping; by default, `inner_folds`
        stratified folds.
        """
        self.classes_, labels = np.unique(np.asarray(y), return_inverse=True)
        groups = np.arange(len(labels)) if groups is None else np.asarray(groups)
        splits = splits or inner_splits(labels, groups, self.inner_folds, self.random_state)
        if len(self.classes_) < 2 or not splits:
            raise InputError("Training needs two or more classes, each with two or more participants.")
        targets = Targets(labels, groups, participant_weights(groups), splits)
        self.shares_ = np.bincount(labels, targets.weights) / targets.weights.sum()
        self.set_thresholds_ = set_thresholds(self._fit(X, targets), *targets.validation)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes). A row's probabilities do not depend on the other rows."""
        check_is_fitted(self)
        return self._predict_proba(X)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def prediction_sets(self, probabilities: np.ndarray) -> np.ndarray:
        """(rows, classes): the classes that cannot be ruled out, keeping 90% of each class's members."""
        return probabilities >= self.set_thresholds_

    def _fit(self, X: Any, targets: Targets) -> np.ndarray:
        """Fit, and return the probabilities that each split gave its validation rows, end to end."""
        raise NotImplementedError

    def _predict_proba(self, X: Any) -> np.ndarray:
        raise NotImplementedError
