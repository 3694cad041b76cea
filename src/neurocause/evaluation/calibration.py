"""Whether predicted risks are of the right size, and worth acting on.

All take (rows,) arrays: who is a case, the risk that each was given, and weights that add up to one.
"""

import numpy as np
from scipy import special

from neurocause.evaluation.intervals import Effects, mean_with_effects

_NEWTON_STEPS = 30
_MAX_STEP = 4.0  # log odds; a full step from far away can overshoot for ever


def calibration_metrics(is_case: np.ndarray, risks: np.ndarray, weights: np.ndarray) -> dict[str, Effects]:
    """The intercept is the shift in log odds that would make the mean risk right, with the slope held at one. The slope
    is that of a logistic regression on the log odds: under one, the risks are too extreme."""
    log_odds, constant = special.logit(risks.clip(1e-6, 1 - 1e-6)), np.ones((len(risks), 1))
    line = np.column_stack([constant, log_odds - log_odds.mean()])
    return {
        "brier": mean_with_effects((is_case - risks) ** 2, weights),
        "calibration_slope": _last_coefficient(line, 0, is_case, weights * (log_odds.std() > 1e-6)),
        "calibration_intercept": _last_coefficient(constant, log_odds, is_case, weights),
    }


def net_benefit(is_case: np.ndarray, risks: np.ndarray, weights: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Of acting on those whose risk reaches each threshold: true positives, less false ones at the threshold's odds
    (Vickers and Elkin 2006)."""
    order = risks.argsort()
    first = np.searchsorted(risks[order], thresholds)
    true, false = (np.append((weights * side)[order][::-1].cumsum()[::-1], 0)[first] for side in (is_case, ~is_case))
    return true - false * thresholds / (1 - thresholds)


def _last_coefficient(
    design: np.ndarray, offsets: np.ndarray | float, is_case: np.ndarray, weights: np.ndarray
) -> Effects:
    """Of a logistic regression. NaN if it has none, as when the risks part the cases from the rest entirely."""
    point = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS if weights @ is_case > 0 and weights @ ~is_case > 0 else 0):
        fitted = special.expit(design @ point + offsets)
        curvature = design.T @ (design * (weights * fitted * (1 - fitted))[:, None])
        effects = (design * (weights * (is_case - fitted))[:, None]) @ np.linalg.pinv(curvature)
        step = effects.sum(axis=0)
        point += step / max(np.abs(design @ step).mean() / _MAX_STEP, 1)
        if np.abs(step).max() < 1e-9:
            return float(point[-1]), effects[:, -1]
    return np.nan, np.zeros(len(is_case))
