"""How often a class turns out true, by the probability that it was given."""

import numpy as np
import pandas as pd

_BINS = 10
_MIN_PER_BIN = 15  # participants


def reliability(probabilities: np.ndarray, happened: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """Rows in up to ten bins of equal size: their mean `predicted` probability, the `observed` share, the `weight`."""
    count = int(np.clip(round(weights.sum()) // _MIN_PER_BIN, 2, _BINS))
    bins = np.searchsorted(np.quantile(probabilities, np.arange(1, count) / count), probabilities)
    sums = pd.DataFrame({"predicted": probabilities * weights, "observed": happened * weights, "weight": weights})
    sums = sums.groupby(bins).sum()
    return sums[["predicted", "observed"]].div(sums["weight"], axis=0).assign(weight=sums["weight"])


def calibration_error(probabilities: np.ndarray, happened: np.ndarray, weights: np.ndarray) -> float:
    """The mean gap over those bins."""
    bins = reliability(probabilities, happened, weights)
    return float(np.average((bins["predicted"] - bins["observed"]).abs(), weights=bins["weight"]))
