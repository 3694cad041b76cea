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
from neurocause.models.confounders import Adjustment, comparable
from neurocause.participants import Split, class_prior, inner_splits, participant_weights


class Checkpoint(Protocol):
    """Where a long fit keeps its progress. An empty state means "start"."""

    def load(self) -> bytes: ...

    def save(self, state: bytes) -> None: ...


@dataclass(frozen=True)
class Targets:
    """labels, groups, weights  (rows,) class indices, participants, and weights that add up to one for each
    splits                   (fit, validation) positions of rows
    families                 (rows,), where relatives must stay on one side of a split too
    """

    labels: np.ndarray
    groups: np.ndarray
    weights: np.ndarray
    splits: Sequence[Split]
    adjustment: Adjustment
    checkpoint: Checkpoint | None = None
    families: np.ndarray | None = None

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
        """From (rows,) class indices and the arguments of `Classifier.fit`. `folds` and `seed` make the splits."""
        groups = np.arange(len(labels)) if groups is None else np.asarray(groups)
        splits = inner_splits(labels, groups, folds, seed) if splits is None else splits
        splits = [(np.asarray(fit), np.asarray(held)) for fit, held in splits]
        if len(set(labels)) < 2 or not splits:
            raise InputError(
                "Training needs two or more classes, each with two or more participants; one class will not do."
            )
        weights = participant_weights(groups)
        return cls(labels, groups, weights, splits, Adjustment.fit(confounders, labels, weights, splits))

    @classmethod
    def from_labels(cls, labels: Labels, folds: int, seed: int, checkpoint: Checkpoint | None = None) -> "Targets":
        """Sites are inferred here, among these rows alone."""
        confounders = labels.confounders.reset_index(drop=True)
        for fingerprints in labels.fingerprints:
            if not np.isnan(fingerprints).all():
                confounders[len(confounders.columns)] = inferred_sites(fingerprints, seed).astype(str)
        scanners = labels.scanners
        # Groups that set a class apart may be the disease after all, so they are only reported.
        if scanners is not None and len(comparable(scanners, labels.y, labels.weights)) == 1:
            confounders[scanners.name] = scanners
        if labels.validation is None:
            splits = inner_splits(labels.y, labels.groups, folds, seed)
        else:
            splits = [(np.flatnonzero(~labels.validation), np.flatnonzero(labels.validation))]
        targets = cls.of(labels.y, labels.participants, splits, confounders)
        return replace(targets, checkpoint=checkpoint, families=labels.groups)

    @property
    def class_prior(self) -> np.ndarray:
        """(classes,): their shares among the participants."""
        return class_prior(self.labels, self.weights)

    @property
    def kept_together(self) -> np.ndarray:
        """(rows,): equal for those that no split may part."""
        return self.groups if self.families is None else self.families

    @property
    def balanced_weights(self) -> np.ndarray:
        """Under these, the confounders do not go with the label."""
        return self.weights * self.adjustment.balance

    @property
    def fit_rows(self) -> np.ndarray:
        """The rows that may be fitted: all of them, unless some are reserved for validation alone."""
        return np.unique(np.concatenate([fit for fit, _ in self.splits]))

    def matched_samples(self, rows: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
        """`count` draws from these positions in which the confounders do not go with the label; with no confounder,
        the rows themselves. They are for trees, which would memorise a few heavily weighted rows."""
        if not self.adjustment.penalty:
            return [rows]
        random, adjustment = np.random.default_rng(seed), self.adjustment[rows]
        return [rows[adjustment.matched(self.labels[rows], self.weights[rows], random)] for _ in range(count)]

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
