"""What every classifier shares."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from neurocause.models.calibration import Calibrations, has_part
from neurocause.models.targets import Targets
from neurocause.participants import Split

Folds = Annotated[int, Field(ge=2)]


class Attribution(NamedTuple):
    """Means over rows, each shaped like one row of a standardised input.

    `slope` is the gradient of a contrast of log odds. `share` is the gradient times the input: what each value's
    departure from the training mean adds.
    """

    slope: np.ndarray
    share: np.ndarray


class Classifier(ClassifierMixin, BaseEstimator):
    """Learned values are arrays and plain data, so that a model can be stored without code."""

    inner_folds: int
    random_state: int

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        splits: Sequence[Split] | None = None,
        confounders: pd.DataFrame | None = None,
    ) -> Self:
        """`groups` names each row's participant, who counts once and is never on both sides of a split.

        `splits` are the (fit, validation) rows for tuning and early stopping; by default, `inner_folds`
        stratified folds. `confounders` are numeric or categorical columns to adjust for.
        """
        classes, labels = np.unique(np.asarray(y), return_inverse=True)
        self.fit_targets(X, Targets.of(labels, groups, splits, confounders, self.inner_folds, self.random_state))
        self.classes_ = classes
        return self

    def fit_targets(self, X: Any, targets: Targets) -> np.ndarray:
        """Fit, and return each row's log odds from when it was held out (NaN if it never was)."""
        self.shares_, self.classes_ = targets.shares, np.arange(len(targets.shares))
        scores, *views = self._fit(X, targets)
        self.calibrations_ = Calibrations.fit(scores, views, targets)
        return np.where(has_part(scores).any(axis=1)[:, None], self._log_odds(scores), np.nan)

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes). A row's probabilities do not depend on the other rows."""
        return self.predict_sets(X)[0]

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_sets(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and the classes that cannot be ruled out, which keep 90% of each class's members."""
        check_is_fitted(self)
        if not len(X):
            return np.zeros((0, len(self.classes_))), np.zeros((0, len(self.classes_)), dtype=bool)
        scores = self._scores(X)
        probabilities = self.calibrations_(scores)
        return probabilities, probabilities >= [own.thresholds for own in self.calibrations_.of_rows(scores)]

    def log_odds(self, X: Any) -> np.ndarray:
        """log(probability / training share). Quicker than `predict_proba`, as rounding may depend on the batch."""
        return self._log_odds(self._scores(X, batched=True))

    def attribute(self, X: Any, contrast: np.ndarray) -> dict[str, Attribution]:
        """For the log odds weighted by `contrast`, by input: `features`, or `volumes` and `edges`."""
        raise NotImplementedError

    def _log_odds(self, scores: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(self.calibrations_(scores), 1e-12) / self.shares_)

    def _fit(self, X: Any, targets: Targets) -> Iterator[np.ndarray]:
        """Fit. Yield the rows' held-out scores, then any views of them with inputs hidden; see calibration.py."""
        raise NotImplementedError

    def _scores(self, X: Any, batched: bool = False) -> np.ndarray:
        """(rows, parts, classes)."""
        raise NotImplementedError
