"""Keeping the pattern of what is missing from telling the diagnosis.

Which tests were done often depends on the diagnosis. So in training, an input whose presence goes with
the class is hidden at random in the classes that have it more often, until all have it equally often.
"""

import numpy as np
from scipy import sparse, stats

_ALPHA = 0.05
_TOGETHER = 0.5  # the correlation of two inputs' presence


def presence_rates(present: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How often each input is present, as (classes, inputs), and the (inputs,) χ² p-values of those being equal.

    `present` is (rows, inputs); `labels` and `weights` are (rows,).
    """
    members = np.eye(labels.max() + 1)[labels].T * weights
    sizes = members.sum(axis=1, keepdims=True)
    rates, overall = members @ present / sizes, weights @ present / weights.sum()
    chi_square = (sizes * (rates - overall) ** 2).sum(axis=0) / np.maximum(overall * (1 - overall), 1e-9)
    return rates, stats.chi2.sf(chi_square, len(sizes) - 1)


def keep_rates(present: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(classes, inputs): how often to show an input that is present. All zero if some class never has it."""
    rates, p_values = presence_rates(present, labels, weights)
    return np.where(p_values < _ALPHA, rates.min(axis=0) / np.maximum(rates, 1e-9), 1.0)


def cells_to_hide(present: np.ndarray, labels: np.ndarray, weights: np.ndarray, seed: int) -> np.ndarray:
    """(rows, inputs): one draw by `keep_rates`, for a model that sees its training rows once.

    Inputs that are missing together, as a panel's are, are hidden together, or the pattern would tell the class.
    """
    hidden, rates = np.zeros(present.shape, dtype=bool), keep_rates(present, labels, weights)
    telling = np.flatnonzero((rates < 1).any(axis=0))
    if not len(telling):
        return hidden
    own = present[:, telling]
    within_class = own - presence_rates(own, labels, weights)[0][labels]
    unit = within_class / np.maximum(np.linalg.norm(within_class, axis=0), 1e-9)
    panels, panel = sparse.csgraph.connected_components(unit.T @ unit > _TOGETHER, directed=False)
    draws = np.random.default_rng(seed).random((len(present), panels))
    hidden[:, telling] = own & (draws[:, panel] >= rates[:, telling][labels])
    return hidden
