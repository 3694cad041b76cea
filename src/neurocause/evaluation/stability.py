"""How much of a pipeline's ranking of people is owed to whom it happened to be trained on.

In cross-validation each person is tested by a model of the others, and also helps to train theirs. So the part of
the variance that comes from chance in the model counts twice: all of it for a model of noise, and none for a model
that any sample would have given. `instability` is that share. It is measured without new fits,
from the validation scores that each fold has of its training rows.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import stats

_MIN_SHARED = 10  # rows
_MAX_FOLDS = 10


def instability(held_out: Sequence[np.ndarray], labels: np.ndarray, fitted_share: float) -> float:
    """`held_out` has each fold's (rows, classes) validation scores, NaN for rows that it did not train on.

    `fitted_share` is the part of a fold's training rows that the model behind a validation score was fitted to.
    """
    ranks = [_ranks_within_classes(scores, labels) for scores in held_out[:_MAX_FOLDS]]
    shares = []
    for one, other in combinations(ranks, 2):
        has_one, has_other = ~np.isnan(one[:, 0]), ~np.isnan(other[:, 0])
        if (both := has_one & has_other).sum() < _MIN_SHARED:
            continue
        ours, theirs = one[both].ravel(), other[both].ravel()
        agreement = ours @ theirs / max(np.linalg.norm(ours) * np.linalg.norm(theirs), 1e-12)
        # Even models of noise agree, as far as they share their rows.
        overlap = fitted_share * both.sum() / np.sqrt(has_one.sum() * has_other.sum())
        shares.append((1 - agreement) / (1 - overlap))
    return float(np.clip(np.mean(shares), 0, 1)) if shares else 1.0


def _ranks_within_classes(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From −0.5 to 0.5. The gap between the classes is left out, as it adds nothing to the variance."""
    ranks = np.full(scores.shape, np.nan)
    for label in np.unique(labels):
        rows = (labels == label) & ~np.isnan(scores[:, 0])
        ranks[rows] = stats.rankdata(scores[rows], axis=0) / (rows.sum() + 1) - 0.5
    return ranks
