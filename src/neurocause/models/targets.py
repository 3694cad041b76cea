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
from neurocause.models.confounders import Adjustment, scanners_to_adjust_for
from neurocause.participants import Split, class_prior, inner_splits, participant_weights
from neurocause.tasks.classification import Classification
from neurocause.tasks.regression import Regression
from neurocause.tasks.survival import Survival
from neurocause.tasks.task import OrderedTask, Task

_TOO_FEW = {
    Classification: "Training needs two or more classes, each with two or more participants; one class will not do.",
    Regression: "Training needs an outcome that varies among several participants who have the input.",
    Survival: "Training needs two or more events, and others who were followed for longer, among those with the input.",
}


class Checkpoint(Protocol):
    """Where a long fit keeps its progress. An empty state means "start"."""

    def load(self) -> bytes: ...

    def save(self, state: bytes) -> None: ...


@dataclass(frozen=True)
class Targets:
    """task                     the rows' outcome
    groups, weights          (rows,) participants, and weights that add up to one for each
    splits                   (fit, validation) positions of rows
    families                 (rows,), where relatives must stay on one side of a split too
    """

    task: Task
    groups: np.ndarray
    weights: np.ndarray
    splits: Sequence[Split]
    adjustment: Adjustment
    checkpoint: Checkpoint | None = None
    families: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        y: np.ndarray | Task,
        groups: ArrayLike | None = None,
        splits: Sequence[Split] | None = None,
        confounders: pd.DataFrame | None = None,
        folds: int = 5,
        seed: int = 0,
    ) -> "Targets":
        """From a task or (rows,) class indices, and the arguments of `Classifier.fit`. `folds` and `seed` split."""
        task = y if isinstance(y, Task) else Classification.of(y)
        labels = task.strata
        groups = np.arange(len(labels)) if groups is None else np.asarray(groups)
        splits = inner_splits(labels, groups, folds, seed) if splits is None else splits
        splits = [(np.asarray(fit), np.asarray(held)) for fit, held in splits]
        if len(set(labels)) < 2 or not splits:
            raise InputError(_TOO_FEW[type(task)])
        weights = participant_weights(groups)
        return cls(task, groups, weights, splits, Adjustment.fit(confounders, task, weights, splits))

    @classmethod
    def from_labels(cls, labels: Labels, folds: int, seed: int, checkpoint: Checkpoint | None = None) -> "Targets":
        """Sites are inferred here, among these rows alone."""
        confounders = labels.confounders.reset_index(drop=True)
        for fingerprints in labels.fingerprints:
            if not np.isnan(fingerprints).all():
                confounders[len(confounders.columns)] = inferred_sites(fingerprints, seed).astype(str)
        if (scanners := scanners_to_adjust_for(labels)) is not None:
            confounders[scanners.name] = scanners
        if labels.validation is None:
            splits = inner_splits(labels.y, labels.groups, folds, seed)
        else:
            splits = [(np.flatnonzero(~labels.validation), np.flatnonzero(labels.validation))]
        targets = cls.of(labels.task, labels.participants, splits, confounders)
        return replace(targets, checkpoint=checkpoint, families=labels.groups)

    @property
    def labels(self) -> np.ndarray:
        """(rows,) class indices or, for another outcome, its strata."""
        return self.task.strata

    @property
    def has_classes(self) -> bool:
        return isinstance(self.task, Classification)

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

    def responses(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For an outcome that is an amount: (all rows, width) responses and weights, from the positions `rows` alone.

        They are what the confounders leave to explain, so a flexible model gains nothing by finding those.
        """
        assert isinstance(self.task, OrderedTask)
        weights = np.zeros(len(self.weights))
        weights[rows] = self.weights[rows]
        responses, factors = self.task.responses(weights, self.adjustment.offsets(self.task, weights))
        return responses, factors * weights[:, None]

    def by_row(self, held_out: Sequence[np.ndarray]) -> np.ndarray:
        """From a result for each split's validation rows to one for every row; NaN where it was never held out."""
        results = np.full((len(self.labels), *held_out[0].shape[1:]), np.nan)
        for (_, held), result in zip(self.splits, held_out, strict=True):
            results[held] = result
        return results

    def among(self, rows: np.ndarray) -> "Targets | None":
        """The same splits within a mask of rows, or None if those lack a class."""
        position, task = rows.cumsum() - 1, self.task[rows]
        parts = [(position[fit[rows[fit]]], position[held[rows[held]]]) for fit, held in self.splits]
        splits = [
            (fit, held) for fit, held in parts if len(held) and len(set(task.strata[fit])) == len(task.strata_names)
        ]
        if not splits:
            return None
        groups = self.groups[rows]
        return Targets(task, groups, participant_weights(groups), splits, self.adjustment[rows])
