"""How well a model's answers show who it was trained on."""

import numpy as np
import sklearn

from neurocause.tasks.task import Task


def membership_auc(fitted: np.ndarray, held_out: np.ndarray, task: Task) -> float:
    """The AUC with which a model's answers tell its training participants from other people.

    It is the best of three ways to tell the two apart: by how right the answer is, by how sure it is, and by how
    close it lies to that of a typical member. A cleverer way may do better.

    Parameters
    ----------
    fitted, held_out : (rows, width) log odds, or other scores
        Of the same people, with and without them in training. Rows of NaN are passed over.
    task : their outcome
    """
    rows = ~np.isnan(fitted[:, 0] + held_out[:, 0])
    if not rows.any():
        return 0.5
    odds, twice = np.vstack([fitted[rows], held_out[rows]]), task[np.tile(np.flatnonzero(rows), 2)]
    is_member = np.arange(len(odds)) < rows.sum()
    signs = _class_signs(odds, twice.strata, is_member) if task.classes else _amount_signs(odds, twice.residuals)
    return max(0.5, *(float(sklearn.metrics.roc_auc_score(is_member, sign)) for sign in signs))


def _amount_signs(scores: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, ...]:
    return (scores * residuals).sum(axis=1), np.abs(scores).sum(axis=1), -np.abs(residuals - scores).sum(axis=1)


def _class_signs(odds: np.ndarray, labels: np.ndarray, is_member: np.ndarray) -> tuple[np.ndarray, ...]:
    own = np.eye(odds.shape[1], dtype=bool)[labels]
    margin = odds[own] - np.where(own, -np.inf, odds).max(axis=1)
    lead = np.diff(np.sort(odds, axis=1)[:, -2:], axis=1)[:, 0]
    typical = {label: np.median(margin[is_member & (labels == label)]) for label in np.unique(labels)}
    closeness = -np.abs(margin - [typical[label] for label in labels])
    return margin, lead, closeness
