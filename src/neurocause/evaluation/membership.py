"""How well a model's answers show who it was trained on."""

import numpy as np
from sklearn.metrics import roc_auc_score


def membership_auc(fitted: np.ndarray, held_out: np.ndarray, labels: np.ndarray) -> float:
    """The AUC with which a model's answers tell its training participants from other people.

    It is the best of three ways to tell the two apart: by how right the answer is, by how sure it is, and by how
    close it lies to that of a typical member. A cleverer way may do better.

    Parameters
    ----------
    fitted, held_out : (rows, classes) log odds
        Of the same people, with and without them in training. Rows of NaN are passed over.
    labels : (rows,) positions of their classes
    """
    rows = ~np.isnan(fitted[:, 0] + held_out[:, 0])
    if not rows.any():
        return 0.5
    odds, labels = np.vstack([fitted[rows], held_out[rows]]), np.tile(labels[rows], 2)
    is_member = np.arange(len(odds)) < rows.sum()
    own = np.eye(odds.shape[1], dtype=bool)[labels]
    margin = odds[own] - np.where(own, -np.inf, odds).max(axis=1)
    lead = np.diff(np.sort(odds, axis=1)[:, -2:], axis=1)[:, 0]
    typical = {label: np.median(margin[is_member & (labels == label)]) for label in np.unique(labels)}
    closeness = -np.abs(margin - [typical[label] for label in labels])
    return max(0.5, *(float(roc_auc_score(is_member, score)) for score in (margin, lead, closeness)))
