"""Fitting pipelines on folds and testing them. A fit is made once, however many pipelines or runs share it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort
from neurocause.cohort.labels import are_stages
from neurocause.errors import InputError
from neurocause.evaluation.likeness import near_copies
from neurocause.evaluation.overlap import require_disjoint
from neurocause.evaluation.splits import Fold
from neurocause.files import array_hash
from neurocause.models.calibration import has_part
from neurocause.models.neural.classifier import NeuralClassifier
from neurocause.models.targets import Checkpoint
from neurocause.models.visits import Visits
from neurocause.participants import participant_weights
from neurocause.settings import Settings
from neurocause.study import extraction
from neurocause.study.cache import Cache
from neurocause.study.catalogue import build
from neurocause.study.evidence import MAX_EMBEDDED, Evidence, class_contrasts, evenly
from neurocause.study.inputs import Inputs
from neurocause.study.mismatches import field_mismatches
from neurocause.study.pipelines import Pipeline
from neurocause.study.recipe import Recipe
from neurocause.study.resuming import remembered_tasks
from neurocause.study.training_rows import TrainingRows
from neurocause.study.verdicts import Verdicts, side_by_side


@dataclass(frozen=True)
class Trial:
    """One pipeline on one fold. If `split` is "external", the fold's `test` masks that cohort's rows.

    `labels` replace the cohort's in a permutation test. `explained` names the parts whose evidence is wanted.
    """

    pipeline: Pipeline
    split: str
    fold: Fold
    labels: np.ndarray | None = None
    explained: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """`held_out` has the training rows' log odds, by member for an ensemble.

    An ensemble has `weights`, and its `members`' outcomes."""

    verdicts: Verdicts
    held_out: np.ndarray
    history: list[dict[str, list[float]]] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    mismatches: list[tuple[str, ...]] = field(default_factory=list)
    evidence: Evidence | None = None
    members: list["Outcome"] = field(default_factory=list)
    weights: np.ndarray | None = None


class Bench:
    """A cohort, and perhaps an external one, ready for trials."""

    def __init__(self, cohort: Cohort, external: Cohort | None, settings: Settings) -> None:
        self.cohort, self.external, self.settings = cohort, external, settings
        self.cache, grid = Cache(settings, "training"), extraction.grid_for(cohort, settings)
        self.inputs = Inputs(cohort, cohort.schema, grid, settings)
        self.outside = Inputs(external, cohort.schema, grid, settings) if external else self.inputs
        self.rows = TrainingRows.of(cohort, self.inputs.fingerprints, settings)
        self.contrasts = class_contrasts(len(cohort.schema.classes), are_stages(cohort.schema.classes))
        self._recipes: dict[str, Recipe] = {}
        if external:
            require_disjoint(cohort, external, self._external_twins())

    def recipe(self, pipeline: Pipeline) -> Recipe:
        if repr(pipeline) not in self._recipes:
            self._recipes[repr(pipeline)] = Recipe.of(pipeline, self.cohort, self.settings)
        return self._recipes[repr(pipeline)]

    def tested(self, trial: Trial) -> Inputs:
        return self.outside if trial.split == "external" else self.inputs

    def fold_of(self, trial: Trial, pipeline: Pipeline) -> Fold:
        """The trial's fold, among the rows that the pipeline or one of its members can take."""
        fields, fold = pipeline.fields(self.cohort), trial.fold
        train, test = (pipeline.rows(cohort, fields) for cohort in (self.cohort, self.tested(trial).cohort))
        return replace(fold, train=fold.train & train, test=fold.test & test)

    def embedded_rows(self, pipeline: Pipeline) -> np.ndarray:
        rows = np.flatnonzero(self.recipe(pipeline).rows(self.cohort))
        return rows[evenly(len(rows), MAX_EMBEDDED)]

    def entries(self, trials: Sequence[Trial]) -> list[Path]:
        """The cache entry of each fit. Its name is a hash of everything that decides the outcome."""
        return [self._entry(trial, part) for trial in trials for part in trial.pipeline.parts]

    def run(self, trials: Sequence[Trial]) -> list[Outcome]:
        fits = [(trial, part) for trial in trials for part in trial.pipeline.parts]
        tasks = list(zip(self.entries(trials), (partial(self._arguments, *fit) for fit in fits), strict=True))
        # The longest go first, so that no worker is left with one at the end.
        order = np.argsort(
            [not isinstance(self.recipe(p).classifier, NeuralClassifier) for _, p in fits], kind="stable"
        )
        kinds = {kind.__name__: kind for kind in (Outcome, Verdicts, Evidence)}
        done = remembered_tasks(_fit_and_test, [tasks[k] for k in order], kinds, "Training and testing", self.settings)
        outcomes = (done[k] for k in order.argsort())
        return [self._joined(trial, [next(outcomes) for _ in trial.pipeline.parts]) for trial in trials]

    def predictions(self, trial: Trial, outcome: Outcome) -> pd.DataFrame:
        tested, classes = self.tested(trial).cohort, self.cohort.schema.classes
        rows = self.fold_of(trial, trial.pipeline).test
        diagnoses = np.array(classes)[(tested.labels if trial.labels is None else trial.labels)[rows]]
        place = {"split": trial.split, "repeat": trial.fold.repeat, "fold": trial.fold.number, "diagnosis": diagnoses}
        who = tested.rows.loc[rows, KEYS].assign(pipeline=trial.pipeline.name, **place).reset_index(drop=True)
        return who.join(outcome.verdicts.table(classes, self.settings.decision, self.common_shares(trial.split)))

    def common_shares(self, split: str) -> np.ndarray | None:
        """Leaving a site out moves the training shares against that site's, and pooled folds would be ranked by that.
        So there, every fold's probabilities are stated at the whole cohort's shares."""
        if split == "external" or not self.settings.leave_site_out:
            return None
        totals = np.bincount(self.rows.labels, participant_weights(self.rows.groups))
        return totals / totals.sum()

    def _explains(self, trial: Trial, part: Pipeline) -> bool:
        return part.name in trial.explained and part.fields(self.cohort) == part.without(()).fields(self.cohort)

    def _training_rows(self, trial: Trial, train: np.ndarray) -> TrainingRows:
        labels = self.rows.labels if trial.labels is None else trial.labels
        rows = replace(self.rows, labels=labels, validation=trial.fold.validation)[train]
        fitted = rows.labels if rows.validation is None else rows.labels[~rows.validation]
        if len(set(fitted)) < len(self.cohort.schema.classes):
            cause = "is at one site only" if self.settings.leave_site_out else "is too small for this split"
            raise InputError(f"{self.cohort.path}: a class {cause}. Leave it out with --classes.")
        return rows

    def _entry(self, trial: Trial, part: Pipeline) -> Path:
        recipe, fold = self.recipe(part), self.fold_of(trial, part)
        own = self.inputs.digests(recipe)
        rows = [own[fold.train], self.tested(trial).digests(recipe)[fold.test]]
        rows += [own, self.contrasts] * self._explains(trial, part)
        known = self._training_rows(trial, fold.train).key
        return self.cache.path(recipe.key, known, array_hash(*rows), trial.split, self.settings.threads)

    def _arguments(self, trial: Trial, part: Pipeline) -> tuple[Any, ...]:
        recipe, fold = self.recipe(part), self.fold_of(trial, part)
        visits = self.inputs.visits(recipe)
        explaining = None
        if self._explains(trial, part):
            is_neural = isinstance(recipe.classifier, NeuralClassifier)
            explaining = self.contrasts, visits[self.embedded_rows(part) if is_neural else []]
        tested = self.tested(trial).visits(recipe)[fold.test]
        return recipe, visits[fold.train], self._training_rows(trial, fold.train), tested, explaining

    def _joined(self, trial: Trial, outcomes: list[Outcome]) -> Outcome:
        if not trial.pipeline.members:
            return outcomes[0]
        whole, folds = self.fold_of(trial, trial.pipeline), [self.fold_of(trial, m) for m in trial.pipeline.members]
        ensemble = build("ensemble", self.settings)
        held_out = side_by_side([(f.train[whole.train], o.held_out) for f, o in zip(folds, outcomes, strict=True)])
        verdicts = [(f.test[whole.test], o.verdicts) for f, o in zip(folds, outcomes, strict=True)]
        needed = has_part(side_by_side([(rows, own.log_odds) for rows, own in verdicts]))
        ensemble.fit_members(held_out, self._training_rows(trial, whole.train).targets(ensemble), needed)
        weights = ensemble.calibrations_.overall.sharpness
        return Outcome(Verdicts.joined(ensemble, verdicts), held_out, members=outcomes, weights=weights)

    def _external_twins(self) -> np.ndarray:
        ours, theirs, count = self.inputs.fingerprints, self.outside.fingerprints, len(self.cohort.rows)
        pairs = [near_copies(np.vstack([ours[name], theirs[name]])) for name in ours if name in theirs]
        pairs = np.sort(np.vstack([np.zeros((0, 2), dtype=int), *pairs]), axis=1).tolist()
        return np.array([other - count for one, other in pairs if one < count <= other], dtype=int)


def _fit_and_test(
    checkpoint: Checkpoint,
    recipe: Recipe,
    known: Visits,
    rows: TrainingRows,
    tested: Visits,
    explaining: tuple[np.ndarray, Visits] | None,
) -> Outcome:
    fitted, held_out = recipe.fit(checkpoint, known, rows)
    return Outcome(
        fitted.predict(tested),
        held_out,
        history=getattr(fitted.classifier, "history_", []),
        left_out=[name for name in recipe.fields if name not in fitted.fields],
        mismatches=[mismatch[:3] for mismatch in field_mismatches(tested.record, fitted)],
        evidence=Evidence.gather(fitted, tested, *explaining) if explaining and len(tested) else None,
    )
