"""Linear classifiers of flattened features. Only their coefficients are kept, never a training row."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat
from scipy import optimize, special
from sklearn.svm import SVC

from neurocause.models.base import Classifier, Targets
from neurocause.models.calibration import Calibration, log_loss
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
    """Ridge logistic regression; the penalty is the one with the lowest validation log loss.

    If `ordinal`, the classes are stages of one severity, and each step up adds the same linear score
    (an adjacent-categories model).
    """

    ordinal: bool = False
    inner_folds: Folds = 5
    random_state: int = 0

    def _solve(self, features: np.ndarray, targets: Targets) -> tuple[np.ndarray, ...]:
        count = len(self.classes_)
        loadings = np.arange(count)[None] - (count - 1) / 2 if self.ordinal or count == 2 else np.eye(count)
        penalties = np.logspace(1, -2.5, 8) * max(features.var(axis=0).sum(), 1e-9)

        def solve(rows: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
            return softmax_regression(features[rows], targets.labels[rows], targets.weights[rows], loadings, penalty)

        def validate(fit: np.ndarray, held: np.ndarray, penalty: float) -> np.ndarray:
            coefficients, intercepts = solve(fit, penalty)
            return special.softmax(features[held] @ coefficients + intercepts, axis=1)

        paths = [np.concatenate([validate(*split, penalty) for split in targets.splits]) for penalty in penalties]
        best = int(np.argmin([log_loss(probabilities, *targets.validation) for probabilities in paths]))
        return *solve(targets.fit_rows, penalties[best]), paths[best]


def softmax_regression(
    features: np.ndarray, labels: np.ndarray, weights: np.ndarray, loadings: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the weighted log loss of softmax(features · B · loadings + intercepts) + penalty · ‖B‖² / 2."""
    rank, classes = loadings.shape
    # Scaling each feature by its curvature lets the optimiser finish in a few steps.
    scale = 1 / np.sqrt(weights @ features**2 / 4 + penalty)[:, None]
    truth, share = np.eye(classes)[labels], np.sqrt(weights.sum() / 4)

    def unpack(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return point[classes:].reshape(-1, rank) * scale, point[:classes] / share

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, intercepts = unpack(point)
        logs = special.log_softmax(features @ slopes @ loadings + intercepts, axis=1)
        errors = weights[:, None] * (np.exp(logs) - truth)
        gradient = (features.T @ (errors @ loadings.T) + penalty * slopes) * scale
        loss = penalty * (slopes**2).sum() / 2 - weights @ (logs * truth).sum(axis=1)
        return loss, np.concatenate([errors.sum(axis=0) / share, gradient.ravel()])

    start = np.zeros(classes + features.shape[1] * rank)
    slopes, intercepts = unpack(optimize.minimize(objective, start, jac=True, method="L-BFGS-B").x)
    return slopes @ loadings, intercepts


@dataclass(eq=False, repr=False)
class SVM(_Linear):
    """A linear support vector machine per class, with classes weighted equally.

    `C` is the usual cost on the features as they come; by default the validation rows choose it. Margins
    become probabilities through a calibration on those rows.
    """

    C: PositiveFloat | None = None
    inner_folds: Folds = 5
    random_state: int = 0

    def _solve(self, features: np.ndarray, targets: Targets) -> tuple[np.ndarray, ...]:
        kernel = features @ features.T
        if self.C is None:
            costs = np.logspace(-0.5, 2, 6) / max(kernel.diagonal().mean(), 1e-9)
        else:
            costs = np.array([self.C * max(self.scaling_.spread.max() ** 2, 1e-12)])

        def calibrated(cost: float) -> tuple[Calibration, np.ndarray]:
            machines = [(self._machines(kernel, targets, fit, cost), held) for fit, held in targets.splits]
            margins = np.concatenate([kernel[held] @ duals + intercepts for (duals, intercepts), held in machines])
            calibration = Calibration.fit(margins, *targets.validation, self.shares_)
            return calibration, calibration(margins)

        candidates = [calibrated(cost) for cost in costs]
        best = int(np.argmin([log_loss(probabilities, *targets.validation) for _, probabilities in candidates]))
        calibration, validation = candidates[best]
        duals, intercepts = self._machines(kernel, targets, targets.fit_rows, costs[best])
        sharpness = calibration.sharpness
        return sharpness * features.T @ duals, sharpness * intercepts + calibration.offsets, validation

    def _machines(self, kernel: np.ndarray, targets: Targets, rows: np.ndarray, cost: float) -> tuple[np.ndarray, ...]:
        """Dual coefficients (all rows, classes) and intercepts of the machines that are fitted to `rows`."""
        count, weights = len(self.classes_), targets.weights[rows]
        duals, intercepts = np.zeros((len(kernel), count)), np.zeros(count)
        for label in range(count) if count > 2 else [1]:
            inside = targets.labels[rows] == label
            balanced = weights * weights.sum() / (2 * np.bincount(inside, weights))[inside.astype(int)]
            machine = SVC(C=cost, kernel="precomputed").fit(kernel[np.ix_(rows, rows)], inside, balanced)
            duals[rows[machine.support_], label] = machine.dual_coef_[0]
            # With more features than rows, the machine's own threshold leans towards the larger class.
            intercepts[label] = -np.average(kernel[rows] @ duals[:, label], weights=balanced)
        return duals, intercepts
