"""Penalised regression under any task's loss, which the linear models and the model of confounders both solve."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from neurocause.tasks.classification import Classification
from neurocause.tasks.task import Loss

# Just enough to keep a site finite whose participants all have one diagnosis.
COVARIATE_PENALTY = 1e-3


class Solution(NamedTuple):
    """(features, classes) and (covariates, classes). `point` starts the search for a similar problem."""

    slopes: np.ndarray
    covariates: np.ndarray
    point: tuple[np.ndarray, np.ndarray]


def softmax_regression(
    features: np.ndarray,
    covariates: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    loadings: np.ndarray,
    penalty: float,
) -> Solution:
    """`penalised_regression` of (rows,) class `labels`.

    `features`, `covariates`, `weights`, `loadings` and `penalty` are as there.
    """
    loss = Classification(labels, list(range(loadings.shape[1]))).loss(weights)
    return penalised_regression(features, covariates, loss, weights, loadings, penalty)


def penalised_regression(
    features: np.ndarray,
    covariates: np.ndarray,
    loss: Loss,
    weights: np.ndarray,
    loadings: np.ndarray,
    penalty: float,
    start: Solution | None = None,
) -> Solution:
    """Minimise loss(features · B · loadings + covariates · G) + penalty · ‖B‖² / 2.

    G is all but free, so the residuals are orthogonal to the covariates. With more features than rows, B is a
    sum of rows weighted by their residuals, and therefore holds nothing of what a covariate adds to the rows.

    `features` and `covariates` are (rows, columns), `weights` the (rows,) of the `loss`, and `loadings` (rank, scores).
    `penalty` is the ridge's strength. The search begins at `start`, a similar problem's solution, or else at zero.
    """
    rank, classes = loadings.shape
    # Scaling each column by its curvature lets the optimiser finish in a few steps.
    scale = 1 / np.sqrt(np.einsum("r,rf,rf->f", weights, features, features) / 4 + penalty)[:, None]
    covariate_scale = 1 / np.sqrt(weights @ covariates**2 / 4 + COVARIATE_PENALTY)[:, None]
    split = features.shape[1] * rank

    def unpack(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return point[:split].reshape(-1, rank) * scale, point[split:].reshape(-1, classes) * covariate_scale

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, free = unpack(point)
        value, errors = loss(features @ slopes @ loadings + covariates @ free)
        gradients = (
            (features.T @ (errors @ loadings.T) + penalty * slopes) * scale,
            (covariates.T @ errors + COVARIATE_PENALTY * free) * covariate_scale,
        )
        size = penalty * (slopes**2).sum() + COVARIATE_PENALTY * (free**2).sum()
        return size / 2 + value, np.concatenate([g.ravel() for g in gradients])

    point = np.zeros(split + covariates.shape[1] * classes)
    if start:
        point = np.concatenate([(start.point[0] / scale).ravel(), (start.point[1] / covariate_scale).ravel()])
    slopes, free = unpack(optimize.minimize(objective, point, jac=True, method="L-BFGS-B", tol=1e-8).x)
    return Solution(slopes @ loadings, free, (slopes, free))


def log_loss(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The weighted mean, from (rows, classes) probabilities and (rows,) class indices and weights."""
    chosen = probabilities[np.arange(len(labels)), labels]
    return float(np.average(-np.log(np.maximum(chosen, 1e-12)), weights=weights))
