"""Where the diagnosis goes with less grey matter and more fluid, or the reverse, as it does wherever tissue is lost.

A scanner changes the whole brain a little, and mostly the border of grey with white. Atrophy changes a few places a
lot, and fluid fills the gap. So reading only those leaves a model less noise, and little of the scanner to go by.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurocause.features.tissue_fractions import FLUID, GREY
from neurocause.lazy_array import LazyArray
from neurocause.models.linear import Logistic, Solver
from neurocause.models.targets import Targets
from neurocause.statistics.scaling import Scaling

_PLACES = 500
_POWER = 1.5
_FLUID_SHARE = 0.2  # small, or the ventricles drown the rest; with none, a loss of white matter would go unseen
_FLOOR = 0.3  # of the mean spread, added to each, so that a place which hardly varies cannot win by chance


def focus(maps: LazyArray, targets: Targets, samples: Sequence[np.ndarray], ordinal: bool) -> np.ndarray:
    """(samples, features) weights with a sum of squares of one, from the (rows, 2, ...) `maps` of each sample of rows.

    Grey matter's weight is max(−r_grey · r_fluid, 0) to a power, and fluid's a share of r_fluid² to that power. r is
    the correlation with the diagnosis, beyond the confounders.
    """
    weights = np.zeros((len(samples), len(maps)))
    for own, rows in zip(weights, samples, strict=True):
        own[rows] = (targets.balanced_weights * maps.present)[rows]
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    contrasts = np.stack([_contrasts(targets, own, ordinal) for own in weights])
    products, spreads = [], []
    for _, block in maps.column_blocks():
        values = block.astype(np.float32)
        products.append(contrasts @ values)
        spreads.append(np.sqrt(np.maximum(weights @ values**2 - (weights @ values) ** 2, 0)))
    spread = np.concatenate(spreads, axis=-1).reshape(len(samples), 1, 2, -1)
    usual = spread.sum(axis=-1, keepdims=True) / np.maximum((spread > 0).sum(axis=-1, keepdims=True), 1)
    r = np.concatenate(products, axis=-1).reshape(*contrasts.shape[:2], 2, -1) / (spread + _FLOOR * usual + 1e-12)
    of_fluid, of_grey = (r[:, :, FLUID] ** 2).sum(axis=1), np.maximum(-r[:, :, GREY] * r[:, :, FLUID], 0).sum(axis=1)
    sizes = np.hstack([_FLUID_SHARE * of_fluid**_POWER, of_grey**_POWER])
    np.put_along_axis(sizes, np.argsort(-sizes, axis=1, kind="stable")[:, _PLACES:], 0, axis=1)
    return sizes / np.maximum(np.linalg.norm(sizes, axis=1, keepdims=True), 1e-30)


def _contrasts(targets: Targets, weights: np.ndarray, ordinal: bool) -> np.ndarray:
    """(contrasts, rows): the outcome, less what the confounders tell of it, times the `weights`."""
    if targets.has_classes:
        codes = targets.labels[:, None] if ordinal else targets.task.codes
    else:
        codes = targets.task.residuals[:, :1]
    root, covariates = np.sqrt(weights)[:, None], targets.adjustment.covariates
    left = codes - covariates @ np.linalg.lstsq(root * covariates, root * codes, rcond=None)[0]
    return weights * left.T


@dataclass(eq=False, repr=False)
class FocusedLogistic(Logistic):
    """A ridge regression on (rows, 2, x, y, z) tissue fractions, weighted by their `focus`.

    Each inner split finds a focus of its own, so that its validation rows have no say in it. The weighted features
    have a total variance of one, and the penalty is one too: tuning it on a few hundred people only added noise.
    """

    def _fit(self, X: Any, targets: Targets) -> Iterator[np.ndarray]:
        maps, samples = LazyArray.of(X), [targets.fit_rows, *(fit for fit, _ in targets.splits)]
        weights = focus(maps, targets, samples, self.ordinal)
        places = np.flatnonzero(weights.any(axis=0)) if weights.any() else np.arange(1)
        self._focus = {rows.tobytes(): own[places] for rows, own in zip(samples, weights, strict=True)}
        self.scaling_ = Scaling.fit(maps, targets.weights, pooled=True)
        features = np.array([self.scaling_(row).ravel()[places] for row in maps], float)
        coefficients, self.intercept_, scores = self._tuned(features, targets)
        self.coef_ = np.zeros((self.scaling_.mean.size, len(self.classes_)))
        self.coef_[places] = coefficients
        yield scores[:, None]

    def _solver(self, features: np.ndarray, targets: Targets) -> tuple[Solver, np.ndarray]:
        solvers = {}
        for key, weights in self._focus.items():
            used = np.flatnonzero(weights) if weights.any() else np.arange(1)
            scale = weights[used] / np.sqrt(weights**2 @ features.var(axis=0) + 1e-30)
            solver, _ = super()._solver(features[:, used] * scale, targets)
            solvers[key] = solver, used, scale

        def solve(rows: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
            solver, used, scale = solvers[rows.tobytes()]
            slopes, intercepts = solver(rows, penalty)
            coefficients = np.zeros((features.shape[1], len(intercepts)))
            coefficients[used] = scale[:, None] * slopes
            return coefficients, intercepts

        return solve, np.array([1 / targets.weights.mean()])
