"""Who is trained on and who is tested. The same splits serve every pipeline."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.errors import InputError, raise_problems, some
from neurocause.evaluation.overlap import fold_groups
from neurocause.features.labels import Labels
from neurocause.models.fields import MIN_PARTICIPANTS
from neurocause.participants import deal_folds
from neurocause.settings import Settings
from neurocause.tasks.survival import EVENT

MIN_PER_CLASS = 3
EXTERNAL = "external"


@dataclass(frozen=True)
class Fold:
    """Who is trained on and who is tested, as masks over the cohort's rows.

    Parameters
    ----------
    repeat, number : int
        Which round of cross-validation, and which fold of it. Both count from 1.
    train, test : (rows,) bool
    validation : (rows,) bool
        The part of `train` that a hold-out keeps for tuning.
    split : str
        "cv", "holdout" or "external". In the last, `test` masks the rows of another cohort.
    shuffle : (rows,) int
        In a permutation test, the row whose outcome each one gets.
    """

    repeat: int
    number: int
    train: np.ndarray
    test: np.ndarray
    validation: np.ndarray | None = None
    split: str = "cv"
    shuffle: np.ndarray | None = None

    def labels(self, labels: Labels) -> Labels:
        """The cohort's `labels` with this fold's validation rows and, if it has them, its shuffled outcomes."""
        task = labels.task if self.shuffle is None else labels.task[self.shuffle]
        return replace(labels, task=task, validation=self.validation)


def as_folds(cv: Any, labels: Labels, seed: int) -> list[Fold]:
    """From a number of stratified folds, a scikit-learn splitter or its splits. A group on both sides is an error."""
    rows = np.arange(len(labels))
    if isinstance(cv, int | np.integer):
        if not 2 <= cv <= (count := len(set(labels.groups))):
            raise InputError(f"cv is {cv}, but {count} participants allow 2 to {count} folds.")
        part = deal_folds(labels.task.fine_strata, labels.groups, int(cv), [seed, 0])
        return [Fold(1, k + 1, part != k, part == k) for k in range(cv)]
    folds = [
        each if isinstance(each, Fold) else Fold(1, number, np.isin(rows, rows[each[0]]), np.isin(rows, rows[each[1]]))
        for number, each in enumerate(cv.split(rows, labels.y, labels.groups) if hasattr(cv, "split") else cv, 1)
    ]
    for fold in folds:
        if fold.split != EXTERNAL and np.isin(labels.groups[fold.test], labels.groups[fold.train]).any():
            raise InputError(f"Fold {fold.number} has a group on both sides. Use a splitter that keeps groups whole.")
    return folds


def make_folds(cohort: Cohort, groups: np.ndarray, settings: Settings) -> list[Fold]:
    """Rows of a group stay together. Folds are stratified by outcome, then by who has each scan and block."""
    if settings.leave_site_out:
        return _site_folds(cohort, groups, settings)
    strata, folds = _strata(cohort), []
    has_block = [cohort.has_any(fields) for _, fields in sorted(cohort.schema.blocks.items())]
    for repeat in range(settings.repeats):
        part = deal_folds(strata, groups, 5 if settings.holdout else settings.folds, [settings.seed, repeat], has_block)
        if settings.holdout:
            folds.append(Fold(repeat + 1, 1, part != 0, part == 0, validation=part == 2, split="holdout"))
        else:
            folds += [Fold(repeat + 1, k + 1, part != k, part == k) for k in range(settings.folds)]
    return folds


def _strata(cohort: Cohort) -> np.ndarray:
    """A number per row. Folds are dealt in the order of these numbers, so to change them changes every evaluation."""
    schema = cohort.schema
    networks = [name for name in schema.scan_columns if name not in schema.volume_columns]
    strata = cohort.task.fine_strata * 4 + np.where(cohort.has_any(schema.volume_columns), 2, 0)
    strata += np.where(cohort.has_any(networks), 1, 0)
    if not any(cohort.has(name).any() for name in schema.further_scans):
        return strata
    # A fraction tells apart those who have different maps or matrices, and keeps a class's strata together.
    has_scans = np.column_stack([cohort.has(name) for name in schema.scan_columns])
    combinations = pd.Series(np.unique(has_scans, axis=0, return_inverse=True)[1].ravel())
    if combinations.groupby(strata).nunique().max() == 1:
        return strata
    return strata + combinations.to_numpy() / (combinations.max() + 1)


def _site_folds(cohort: Cohort, groups: np.ndarray, settings: Settings) -> list[Fold]:
    """A fold per site, in alphabetical order. Whoever was seen there is not trained on, wherever else they went."""
    if settings.holdout or settings.repeats > 1:
        raise InputError("--leave-site-out has one fold per site, so it takes neither --holdout nor --repeats.")
    names = cohort.sites
    unplaced = cohort.rows.index[names.isna()]
    if len(unplaced) or names.nunique() < 2:
        gaps = f" Rows {some(unplaced)} have none." if len(unplaced) else ""
        raise InputError(
            f"{cohort.path}, column site: --leave-site-out needs two or more sites, and one for every row.{gaps}"
        )
    sites = pd.factorize(names, sort=True)[0]
    return [Fold(1, k + 1, ~np.isin(groups, groups[sites == k]), sites == k) for k in range(sites.max() + 1)]


def require_enough(cohort: Cohort, rows: np.ndarray, minimum: int, purpose: str, source: str = "") -> None:
    """Refuse unless `rows` hold two or more classes, each with `minimum` participants. They have the input `source`."""
    classes = cohort.schema.classes
    if len(classes) < 2 and not cohort.schema.outcome:
        raise InputError(
            f"{cohort.path}, column diagnosis: {f'only one class, {classes[0]}' if classes else 'no labels'}. "
            "Two or more classes are needed."
        )
    groups, labels = fold_groups(cohort)[rows], cohort.labels[rows]
    reasons = cohort.excluded["reason"].value_counts()
    left_out = f" Left out: {some((f'{n} ({why})' for why, n in reasons.items()), 3)}." if len(reasons) else ""
    linked = cohort.schema.with_role("group")
    counted = f"groups of participants (by {some(linked)})" if linked else "participants"
    if source in cohort.schema.blocks:
        counted += f" with the block {source}"
    if outcome := cohort.schema.outcome:
        # As many as two classes would need; or twice the events, as some come after the horizon.
        is_counted = (
            cohort.rows[outcome.event][rows].to_numpy() == EVENT if outcome.event else np.ones(len(groups), bool)
        )
        count, needed = len(set(groups[is_counted])), minimum * (2 if outcome.event else 4)
        if count < needed:
            raise InputError(
                f"{cohort.path}, column {outcome.columns[-1]}: {count} usable {counted} have "
                f"{'the event' if outcome.event else 'a value'}, too few for {purpose}, which needs {needed}. "
                f"Add participants, or use fewer --folds.{left_out}"
            )
        return
    raise_problems(
        f"{cohort.path}, column diagnosis: class {name} has {count} usable {counted}, too few for {purpose}, "
        f"which needs {minimum}. Add participants, use fewer --folds, or leave it out with --classes.{left_out}"
        for label, name in enumerate(classes)
        if (count := len(set(groups[labels == label]))) < minimum
    )


def require_enough_for_folds(cohort: Cohort, rows: np.ndarray, settings: Settings, source: str = "") -> None:
    """Refuse unless the masked `rows`, which have the input `source`, hold enough of each class for the split."""
    if settings.leave_site_out:
        require_enough(cohort, rows, MIN_PER_CLASS, "training", source)
    elif settings.holdout:
        require_enough(cohort, rows, 5, "a 60/20/20 hold-out", source)
    else:
        # Each training part is split again for tuning, so two folds need two of a class in each half.
        require_enough(cohort, rows, 4 if settings.folds == 2 else settings.folds, f"{settings.folds} folds", source)


def is_enough_in_every_fold(cohort: Cohort, rows: np.ndarray, settings: Settings) -> bool:
    """Whether every fold would train on enough participants of each class from among the masked `rows`.

    A hold-out must also test each class, or its AUC would be a mean over other classes than the cohort's.
    """
    if not rows.any():
        return False
    groups, labels = fold_groups(cohort), cohort.labels
    of_class = [rows & (labels == label) for label in range(len(cohort.task.strata_names))]
    return all(
        len(set(groups[own & fold.train])) >= MIN_PARTICIPANTS and (not settings.holdout or (own & fold.test).any())
        for fold in make_folds(cohort, groups, settings)
        for own in of_class
    )
