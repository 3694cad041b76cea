"""Whether predicted risks are of the right size, and worth acting on.

All take (rows,) arrays: who is a case, the risk that each was given, and weights that add up to one.
"""

import numpy as np
from scipy import optimize, special

from neurocause.evaluation.intervals import Effects, mean_with_effects

_NEWTON_STEPS = 30


def calibration_metrics(
    is_case: np.ndarray, risks: np.ndarray, weights: np.ndarray, everyone: np.ndarray | None = None
) -> dict[str, Effects]:
    """The intercept is the shift in log odds that would make the mean risk right, with the slope held at one. The slope
    is that of a logistic regression on the log odds: under one, the risks are too extreme.

    Under censoring, `weights` are those of the people whose status is known, and `everyone` has the plain ones.
    """
    log_odds, nothing = special.logit(risks.clip(1e-6, 1 - 1e-6)), (np.nan, np.zeros(len(risks)))
    has_both, plain = weights @ is_case > 0 and weights @ ~is_case > 0, weights if everyone is None else everyone
    return {
        "brier": mean_with_effects((is_case - risks) ** 2, weights),
        "calibration_slope": _slope(is_case, log_odds, weights) if has_both else nothing,
        "calibration_intercept": _shift(mean_with_effects(is_case, weights), log_odds, plain) if has_both else nothing,
    }


def net_benefit(is_case: np.ndarray, risks: np.ndarray, weights: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Of acting on those whose risk reaches each threshold: true positives, less false ones at the threshold's odds
    (Vickers and Elkin 2006)."""
    order = risks.argsort()
    first = np.searchsorted(risks[order], thresholds)
    true, false = (np.append((weights * side)[order][::-1].cumsum()[::-1], 0)[first] for side in (is_case, ~is_case))
    return true - false * thresholds / (1 - thresholds)


def _shift(observed: Effects, log_odds: np.ndarray, weights: np.ndarray) -> Effects:
    share, on_share = min(observed[0], 1 - 1e-9), observed[1]
    shift = optimize.brentq(lambda each: weights @ special.expit(log_odds + each) - share, -50, 50, xtol=1e-12)
    risks = special.expit(log_odds + shift)
    return shift, (on_share - mean_with_effects(risks, weights)[1]) / (weights @ (risks * (1 - risks)))


def _slope(is_case: np.ndarray, log_odds: np.ndarray, weights: np.ndarray) -> Effects:
    design, point = np.column_stack([np.ones(len(log_odds)), log_odds - log_odds.mean()]), np.zeros(2)
    for _ in range(_NEWTON_STEPS if log_odds.std() > 1e-6 else 0):
        fitted = special.expit(design @ point)
        curvature = design.T @ (design * (weights * fitted * (1 - fitted))[:, None])
        effects = (design * (weights * (is_case - fitted))[:, None]) @ np.linalg.pinv(curvature)
        point += (step := effects.sum(axis=0))
        if np.abs(step).max() < 1e-9 and np.linalg.matrix_rank(curvature, 1e-12) == 2:
            return float(point[1]), effects[:, 1]
    return np.nan, np.zeros(len(is_case))  # the risks are all alike, or part the cases from the rest entirely
