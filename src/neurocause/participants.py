"""Weights and folds in which a participant counts once, however many rows they have."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

Split = tuple[np.ndarray, np.ndarray]


def participant_weights(groups: ArrayLike) -> np.ndarray:
    """A weight per row; each participant's rows add up to one."""
    _, owner, counts = np.unique(np.asarray(groups), return_inverse=True, return_counts=True)
    return 1.0 / counts[owner]


def prediction_weights(rows: pd.DataFrame) -> np.ndarray:
    """The same for one pipeline's predictions, within each repeat."""
    return 1 / rows.groupby(["repeat", "participant_id"])["participant_id"].transform("size").to_numpy()


def scoring_weights(rows: pd.DataFrame) -> np.ndarray:
    """`prediction_weights`, times the column `weight` where dropout or matching has given one."""
    return prediction_weights(rows) * np.asarray(rows.get("weight", 1))


def class_prior(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.bincount(labels, weights) / weights.sum()


def deal_folds(
    strata: ArrayLike, groups: ArrayLike, folds: int, seed: int | list[int], subsets: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """The fold of each row: participants are shuffled within their stratum and dealt out in turn.

    A participant whose rows lie in several strata (a converter, say) belongs to the stratum of that
    combination. The result does not depend on the order of the rows. Within a stratum, those who have a row in one
    of the masks `subsets` are dealt one after another, and so spread evenly; the smallest subset comes first.
    """
    _, owner = np.unique(np.asarray(groups), return_inverse=True)
    strata_of: list[set[Any]] = [set() for _ in range(owner.max() + 1)]
    for person, stratum in zip(owner.tolist(), pd.Series(np.asarray(strata)), strict=True):
        strata_of[person].add(stratum)
    combination = np.array([repr(sorted(own)) for own in strata_of])
    shuffled = np.random.default_rng(seed).permutation(len(combination))
    members = [np.bincount(owner, rows) > 0 for rows in subsets]
    for is_member in sorted(members, key=np.count_nonzero, reverse=True):  # the last sort counts most
        shuffled = shuffled[np.argsort(is_member[shuffled], kind="stable")]
    order = shuffled[np.argsort(combination[shuffled], kind="stable")]
    fold = np.empty(len(order), dtype=int)
    fold[order] = np.arange(len(order)) % folds
    return fold[owner]


def inner_splits(labels: ArrayLike, groups: ArrayLike, folds: int, seed: int) -> list[Split]:
    """(fit, validation) rows for tuning and early stopping. Every fit part holds every class."""
    labels = np.asarray(labels)
    fold = deal_folds(labels, groups, folds, seed)
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
    return [(fit, held) for fit, held in splits if set(labels[fit]) == set(labels)]


def evenly(count: int, limit: int) -> np.ndarray:
    """At most `limit` positions, spread over `count`."""
    return np.unique(np.linspace(0, count - 1, min(count, limit)).round().astype(int))
