"""Linear classifiers of flattened features. Only their coefficients are kept, never a training row."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from neurocause.models.base import Classifier, Targets
from neurocause.models.calibration import fit_sharpness, log_loss
from neurocause.models.scaling import Scaling

Folds = Annotated[int, Field(ge=2)]


class _Linear(Classifier):
    """Takes (rows, ...) arrays, in which NaN is a missing value."""

    pooled_spread: ClassVar[bool] = True

    def _solve(self, features: np.ndarray, targets: Targets) -> tuple[np.ndarray, ...]:
        """Coefficients (features, classes) and intercepts of the logits, and the validation probabilities."""
        raise NotImplementedError

    def _fit(self, X: np.ndarray, targets: Targets) -> np.ndarray:
        values = np.asarray(X).reshape(len(X), -1)
        self.scaling_ = Scaling.fit(values, targets.weights, self.pooled_spread)
        features = self.scaling_(values).astype(np.float64)
        if features.shape[1] <= len(features):
            self.coef_, self.intercept_, validation = self._solve(features, targets)
            return validation
        # The solution lies in the span of the rows, and that is the smaller space to search.
        squares, vectors = np.linalg.eigh(features @ features.T)
        lengths = np.sqrt(np.maximum(squares, 1e-9 * squares[-1] + 1e-12))
        coefficients, self.intercept_, validation = self._solve(vectors * lengths, targets)
        self.coef_ = features.T @ (vectors / lengths @ coefficients)
        return validation

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        features = self.scaling_(np.asarray(X).reshape(len(X), -1)).astype(np.float64)
        return special.softmax(features @ self.coef_ + self.intercept_, axis=1)


@dataclass(eq=False, repr=False)
class Logistic(_Linear):
    """Ridge logistic regression; the penalty is the one with the lowest validation log loss."""

    inner_folds: Folds = 5
    random_state: int = 0

    def _solve(self, features: np.ndarray, targets: Targets) -> tuple[np.ndarray, ...]:
        labels, weights = targets.labels, targets.weights
        strengths = np.logspace(-1, 2.5, 8) / max(features.var(axis=0).sum(), 1e-9)
        paths = []
        for fit, held in targets.splits:
            model = LogisticRegression(max_iter=2000, warm_start=True)
            fitted = (model.set_params(C=C).fit(features[fit], labels[fit], weights[fit]) for C in strengths)
            paths.append([step.predict_proba(features[held]) for step in fitted])
        validation = np.concatenate(paths, axis=1)
        best = np.argmin([log_loss(probabilities, *targets.validation) for probabilities in validation])
        rows = targets.fit_rows
        model = LogisticRegression(C=strengths[best], max_iter=2000).fit(features[rows], labels[rows], weights[rows])
        return *_per_class(model.coef_, model.intercept_), validation[best]


@dataclass(eq=False, repr=False)
class SVM(_Linear):
    """A linear support vector machine per class, with classes weighted equally.

    Its margins become probabilities through one factor fitted on the validation rows.
    """

    C: PositiveFloat = 1.0
    inner_folds: Folds = 5
    random_state: int = 0

    def _solve(self, features: np.ndarray, targets: Targets) -> tuple[np.ndarray, ...]:
        kernel = features @ features.T
        margins = []
        for fit, held in targets.splits:
            coefficients, intercepts = self._machines(features, kernel, targets, fit)
            margins.append(features[held] @ coefficients + intercepts)
        prior = np.log(self.shares_)
        sharpness = fit_sharpness(np.concatenate(margins), *targets.validation, prior)
        validation = special.softmax(prior + sharpness * np.concatenate(margins), axis=1)
        coefficients, intercepts = self._machines(features, kernel, targets, targets.fit_rows)
        return sharpness * coefficients, sharpness * intercepts + prior, validation

    def _machines(
        self, features: np.ndarray, kernel: np.ndarray, targets: Targets, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        count = len(self.classes_)
        coefficients, intercepts = [], []
        for label in range(count) if count > 2 else [1]:
            inside, weights = targets.labels[rows] == label, targets.weights[rows]
            balanced = weights * weights.sum() / (2 * np.bincount(inside, weights))[inside.astype(int)]
            machine = SVC(C=self.C, kernel="precomputed").fit(kernel[np.ix_(rows, rows)], inside, balanced)
            direction = machine.dual_coef_[0] @ features[rows[machine.support_]]
            # With more features than rows the machine's own threshold leans to the larger class.
            centres = [np.average(features[rows[side]] @ direction, weights=weights[side]) for side in (inside, ~inside)]
            coefficients.append(direction)
            intercepts.append(-np.mean(centres))
        return _per_class(np.array(coefficients), np.array(intercepts))


def _per_class(coefficients: np.ndarray, intercepts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """scikit-learn gives two classes a single score; split it between them."""
    if len(coefficients) > 1:
        return coefficients.T, intercepts
    return coefficients.T * [-0.5, 0.5], intercepts * [-0.5, 0.5]
