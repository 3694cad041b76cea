"""What a classifier is fitted to, beside its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neurocause.errors import InputError
from neurocause.features.fingerprints import inferred_sites
from neurocause.features.labels import Labels
from neurocause.models.confounders import Adjustment
from neurocause.participants import Split, class_prior, inner_splits, participant_weights


class Checkpoint(Protocol):
    """Where a long fit keeps its progress. An empty state means "start"."""

    def load(self) -> bytes: ...

    def save(self, state: bytes) -> None: ...


@dataclass(frozen=True)
class Targets:
    """The training rows' class indices, participants, weights, (fit, validation) splits and adjustment."""

    labels: np.ndarray
    groups: np.ndarray
    weights: np.ndarray
    splits: Sequence[Split]
    adjustment: Adjustment
    checkpoint: Checkpoint | None = None

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        groups: ArrayLike | None = None,
        splits: Sequence[Split] | None = None,
        confounders: pd.DataFrame | None = None,
        folds: int = 5,
        seed: int = 0,
    ) -> "Targets":
        groups = np.arange(len(labels)) if groups is None else np.asarray(groups)
        splits = inner_splits(labels, groups, folds, seed) if splits is None else splits
        splits = [(np.asarray(fit), np.asarray(held)) for fit, held in splits]
        if len(set(labels)) < 2 or not splits:
            raise InputError("Training needs two or more classes, each with two or more participants.")
        weights = participant_weights(groups)
        return cls(labels, groups, weights, splits, Adjustment.fit(confounders, labels, weights, splits))

    @classmethod
    def from_labels(cls, labels: Labels, folds: int, seed: int, checkpoint: Checkpoint | None = None) -> "Targets":
        """Sites are inferred here, among these rows alone."""
        confounders = labels.confounders.reset_index(drop=True)
        for fingerprints in labels.fingerprints:
            if not np.isnan(fingerprints).all():
                confounders[len(confounders.columns)] = inferred_sites(fingerprints, seed).astype(str)
        if labels.validation is None:
            splits = inner_splits(labels.y, labels.groups, folds, seed)
        else:
            splits = [(np.flatnonzero(~labels.validation), np.flatnonzero(labels.validation))]
        return replace(cls.of(labels.y, labels.participants, splits, confounders), checkpoint=checkpoint)

    @property
    def class_prior(self) -> np.ndarray:
        return class_prior(self.labels, self.weights)

    @property
    def balanced_weights(self) -> np.ndarray:
        """Under these, the confounders do not go with the label."""
        return self.weights * self.adjustment.balance

    @property
    def fit_rows(self) -> np.ndarray:
        """The rows that may be fitted: all of them, unless some are reserved for validation alone."""
        return np.unique(np.concatenate([fit for fit, _ in self.splits]))

    def by_row(self, held_out: Sequence[np.ndarray]) -> np.ndarray:
        """From a result for each split's validation rows to one for every row; NaN where it was never held out."""
        results = np.full((len(self.labels), *held_out[0].shape[1:]), np.nan)
        for (_, held), result in zip(self.splits, held_out, strict=True):
            results[held] = result
        return results

    def among(self, rows: np.ndarray) -> "Targets | None":
        """The same splits within a mask of rows, or None if those lack a class."""
        position, classes = rows.cumsum() - 1, len(self.class_prior)
        parts = [(fit[rows[fit]], held[rows[held]]) for fit, held in self.splits]
        splits = [(position[a], position[b]) for a, b in parts if len(b) and len(set(self.labels[a])) == classes]
        if not splits:
            return None
        groups = self.groups[rows]
        return Targets(self.labels[rows], groups, participant_weights(groups), splits, self.adjustment[rows])
