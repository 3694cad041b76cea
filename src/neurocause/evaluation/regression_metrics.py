"""How close predicted numbers come. The rows have `observed`, `predicted`, `lower` and `upper`."""

import numpy as np
import pandas as pd

from neurocause.evaluation.intervals import Effects, mean_with_effects


def r_squared(rows: pd.DataFrame, weights: np.ndarray) -> Effects:
    """One less the mean squared error over the variance of these rows. `weights` add up to one."""
    observed = rows["observed"].to_numpy()
    error, on_error = mean_with_effects((observed - rows["predicted"].to_numpy()) ** 2, weights)
    spread, on_spread = mean_with_effects((observed - weights @ observed) ** 2, weights)
    if not np.ptp(observed):
        return np.nan, np.zeros(len(rows))
    return 1 - error / spread, (on_spread * error / spread - on_error) / spread


def regression_metrics(rows: pd.DataFrame, weights: np.ndarray) -> dict[str, Effects]:
    observed, predicted, lower, upper = rows[["observed", "predicted", "lower", "upper"]].to_numpy().T
    squared, on_squared = mean_with_effects((observed - predicted) ** 2, weights)
    return {
        "r2": r_squared(rows, weights),
        "mae": mean_with_effects(np.abs(observed - predicted), weights),
        "rmse": (squared**0.5, on_squared / max(2 * squared**0.5, 1e-300)),
        "coverage": mean_with_effects((lower <= observed) & (observed <= upper), weights),
        "calibration_slope": _slope(observed, predicted, weights),
        "calibration_intercept": mean_with_effects(observed - predicted, weights),
    }


def _slope(observed: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> Effects:
    """Of the observed numbers on the predicted ones: under one, the predictions are too extreme."""
    x, y = predicted - weights @ predicted, observed - weights @ observed
    if (spread := weights @ x**2) <= 1e-12 * (weights @ y**2):
        return np.nan, np.zeros(len(x))
    slope = weights @ (x * y) / spread
    return slope, weights * x * (y - slope * x) / spread
