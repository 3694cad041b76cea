"""Linear classifiers of flattened features. Only their coefficients are kept, never a training row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import sklearn
from pydantic import PositiveFloat
from scipy import linalg

from neurocause.lazy_array import LazyArray
from neurocause.models.base import Attribution, Classifier, Folds
from neurocause.models.calibration import validation_loss
from neurocause.models.confound_directions import ConfoundDirections, fair_price
from neurocause.models.targets import Targets
from neurocause.statistics.regression import Solution, penalised_regression
from neurocause.statistics.row_space import MAX_PAIRED, row_space
from neurocause.statistics.scaling import Scaling
from neurocause.tasks.regression import Regression
from neurocause.tasks.task import Loss

# Coefficients (features, classes) and intercepts for some rows, at a penalty or cost.
Solver = Callable[[np.ndarray, float], tuple[np.ndarray, np.ndarray]]
# How much larger than the features a covariate is made in an SVM's kernel, which leaves it all but unpenalised.
_COVARIATE_SIZE = 30


class _Linear(Classifier):
    """Takes (rows, ...) arrays or a `LazyArray`, in which NaN is a missing value."""

    learned: ClassVar[tuple[str, ...]] = ("scaling_", "coef_", "intercept_")
    takes_arrays: ClassVar[bool] = True

    def _solver(self, features: np.ndarray, targets: Targets) -> tuple[Solver, np.ndarray]:
        """The solver, and the values of its one setting among which the validation rows choose."""
        raise NotImplementedError

    def _fit(self, X: Any, targets: Targets) -> Iterator[np.ndarray]:
        rows = LazyArray.of(X)
        self.scaling_ = Scaling.fit(rows, targets.weights, pooled=True)
        if self.scaling_.mean.size <= (len(rows) if len(rows) <= MAX_PAIRED else 2 * MAX_PAIRED):
            features = self.scaling_(np.asarray(rows)).reshape(len(rows), -1).astype(np.float64)
            self.coef_, self.intercept_, scores = self._tuned(features, targets)
        else:
            # The solution lies in the span of the rows, and that is the smaller space to search.
            features, to_rows = row_space(rows, self.scaling_)
            coefficients, self.intercept_, scores = self._tuned(features, targets)
            self.coef_ = np.zeros((self.scaling_.mean.size, len(self.classes_)), order="F")
            for row, duals in zip(rows, to_rows(coefficients), strict=True):
                linalg.blas.dger(1, self.scaling_(row).ravel(), duals, a=self.coef_, overwrite_a=True)
        yield scores[:, None]

    def _tuned(self, features: np.ndarray, targets: Targets) -> tuple[np.ndarray, ...]:
        solve, candidates = self._solver(features, targets)

        def held_out(fit: np.ndarray, held: np.ndarray, candidate: float) -> np.ndarray:
            coefficients, intercepts = solve(fit, candidate)
            return features[held] @ coefficients + intercepts

        # A solver starts from its last solution, so every other split walks the path backwards.
        steps = [(-1) ** number for number in range(len(targets.splits))]
        paths = [
            [held_out(*split, candidate) for candidate in candidates[::step]][::step]
            for split, step in zip(targets.splits, steps, strict=True)
        ]
        scores = [targets.by_row(held) for held in zip(*paths, strict=True)]
        losses = [validation_loss(each, targets) for each in scores]
        if confounds := ConfoundDirections.find(features, targets):
            cleaned = [each - confounds.readings @ confounds.amounts(each) for each in scores]
            clean_losses = [validation_loss(each, targets) for each in cleaned]
            if min(clean_losses) <= min(losses) + fair_price(targets):
                best = int(np.argmin(clean_losses))
                coefficients, intercepts = solve(targets.fit_rows, candidates[best])
                return coefficients - confounds.directions @ confounds.amounts(scores[best]), intercepts, cleaned[best]
        best = int(np.argmin(losses))
        return *solve(targets.fit_rows, candidates[best]), scores[best]

    def _scores(self, X: Any, batched: bool = False) -> np.ndarray:
        return np.array([[self.scaling_(row).ravel() @ self.coef_ + self.intercept_] for row in LazyArray.of(X)])

    def attribute(self, X: Any, contrast: np.ndarray) -> dict[str, Attribution]:
        slope = (self.coef_ @ contrast * self.calibrations_.overall.inverse_temperature).reshape(
            self.scaling_.mean.shape
        )
        return {"features": Attribution(slope, slope * sum(map(self.scaling_, LazyArray.of(X))) / len(X))}


@dataclass(eq=False, repr=False)
class Logistic(_Linear):
    """Ridge logistic regression; the penalty is the one with the lowest validation loss.

    For a number it is ridge regression, and for the time to an event a ridge Cox model of each cause.

    Parameters
    ----------
    ordinal : bool
        Whether the classes are stages of one severity, so that each step up adds the same linear score (an
        adjacent-categories model).
    inner_folds : int
        The folds that choose the penalty and calibrate it.
    random_state : int
    """

    ordinal: bool = False
    inner_folds: Folds = 5
    random_state: int = 0

    def _solver(self, features: np.ndarray, targets: Targets) -> tuple[Solver, np.ndarray]:
        count = len(self.classes_)
        is_one_score = targets.has_classes and (self.ordinal or count == 2)
        loadings = np.arange(count)[None] - (count - 1) / 2 if is_one_score else np.eye(count)
        return _ridge(features, targets, targets.task.loss, loadings)


@dataclass(eq=False, repr=False)
class SVM(_Linear):
    """A linear support vector machine per class, with classes weighted equally.

    For a number it is support vector regression, and for the time to an event a ranking machine. Those square their
    hinge loss, and so does one of many thousand rows, whose kernel would not fit in memory.

    Parameters
    ----------
    C : float
        The usual cost on the features as they come; by default the validation rows choose it.
    inner_folds : int
        The folds that choose the cost and calibrate it.
    random_state : int
    """

    C: PositiveFloat | None = None
    inner_folds: Folds = 5
    random_state: int = 0

    def _solver(self, features: np.ndarray, targets: Targets) -> tuple[Solver, np.ndarray]:
        if not targets.has_classes or len(features) > MAX_PAIRED:
            solver, penalties = _ridge(features, targets, targets.task.hinge, np.eye(targets.task.width))
            spread = max(self.scaling_.spread.max() ** 2, 1e-12)
            return solver, penalties if self.C is None else np.array([1 / (2 * self.C * spread)])
        kernel, covariates, count = features @ features.T, targets.adjustment.covariates[:, 1:], len(self.classes_)
        size = max(kernel.diagonal().mean(), 1e-9)
        kernel += _COVARIATE_SIZE * size * covariates @ covariates.T

        def solve(rows: np.ndarray, cost: float) -> tuple[np.ndarray, np.ndarray]:
            weights, own = targets.balanced_weights[rows], features[rows]
            cost *= targets.balanced_weights[targets.fit_rows].sum() / weights.sum()  # as in Logistic
            coefficients, intercepts = np.zeros((features.shape[1], count)), np.zeros(count)
            for label in range(count) if count > 2 else [1]:
                inside = targets.labels[rows] == label
                balanced = weights * weights.sum() / (2 * np.bincount(inside, weights))[inside.astype(int)]
                machine = sklearn.svm.SVC(C=cost, kernel="precomputed").fit(
                    kernel[np.ix_(rows, rows)], inside, balanced
                )
                coefficients[:, label] = machine.dual_coef_[0] @ own[machine.support_]
                # With more features than rows, the machine's own threshold leans towards the larger class.
                intercepts[label] = -np.average(own @ coefficients[:, label], weights=balanced)
            return coefficients, intercepts

        if self.C is None:
            return solve, np.logspace(-0.5, 2, 6) / size
        return solve, np.array([self.C * max(self.scaling_.spread.max() ** 2, 1e-12)])


def _ridge(
    features: np.ndarray, targets: Targets, loss: Callable[[np.ndarray], Loss], loadings: np.ndarray
) -> tuple[Solver, np.ndarray]:
    """The solver and its penalties, for a `loss` that is made from the rows' weights."""
    covariates = targets.adjustment.covariates
    last: Solution | None = None

    def solve(rows: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        nonlocal last
        # Rows are left out by a weight of zero, which spares a copy of the features. The penalty follows
        # their number, so that the last fit's scores are on the scale that was calibrated.
        weights = np.zeros(len(features))
        weights[rows] = targets.balanced_weights[rows]
        last = penalised_regression(
            features, covariates, loss(weights), weights, loadings, penalty * weights.mean(), last
        )
        return last.slopes, -np.average(features @ last.slopes, axis=0, weights=weights)

    steps = 15 if isinstance(targets.task, Regression) else 8  # squared error has the sharper optimum
    return solve, np.logspace(1.1, -2.4, steps) * max(features.var(axis=0).sum(), 1e-9) / targets.weights.mean()
