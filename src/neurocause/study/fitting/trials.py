"""Fitting pipelines on folds and testing them. A fit is made once, however many pipelines or runs share it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.errors import InputError
from neurocause.evaluation.splits import Fold
from neurocause.files import array_hash
from neurocause.models.calibration import has_part
from neurocause.models.neural.classifier import NeuralClassifier
from neurocause.models.targets import Checkpoint
from neurocause.models.visits import Visits
from neurocause.settings import Settings
from neurocause.study.catalogue import build
from neurocause.study.execution.parallel import sharing_gpu
from neurocause.study.execution.resuming import remembered_tasks
from neurocause.study.fitting.bench import Bench
from neurocause.study.fitting.evidence import Evidence
from neurocause.study.fitting.mismatches import field_mismatches
from neurocause.study.fitting.recipe import Recipe
from neurocause.study.fitting.training_rows import TrainingRows
from neurocause.study.fitting.verdicts import Verdicts, side_by_side
from neurocause.study.plans.pipelines import Pipeline


@dataclass(frozen=True)
class Outcome:
    """`held_out` has the training rows' log odds. An ensemble's outcome has its `members`' and their `weights`."""

    verdicts: Verdicts
    held_out: np.ndarray
    history: list[dict[str, list[float]]] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    mismatches: list[tuple[str, ...]] = field(default_factory=list)
    shrinking: str = ""
    evidence: Evidence | None = None
    members: list["Outcome"] = field(default_factory=list)
    weights: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Trial:
    """One pipeline on one fold. If `split` is "external", the fold's `test` masks that cohort's rows.

    `labels` replace the cohort's in a permutation test. `explained` has the keys of recipes whose evidence is wanted.
    """

    bench: Bench
    pipeline: Pipeline
    split: str
    fold: Fold
    labels: np.ndarray | None = None
    explained: tuple[str, ...] = ()

    @cached_property
    def parts(self) -> list["Trial"]:
        """The trials that are fitted: an ensemble's members', or else this one."""
        return [replace(self, pipeline=member) for member in self.pipeline.members] or [self]

    @property
    def recipe(self) -> Recipe:
        return self.bench.recipe(self.pipeline)

    @cached_property
    def rows(self) -> Fold:
        """The fold, among the rows that the pipeline or one of its members can take."""
        cohorts = self.bench.cohort, self.bench.tested(self.split).cohort
        train, test = (self.pipeline.rows(cohort, self.pipeline.fields(cohorts[0])) for cohort in cohorts)
        return replace(self.fold, train=self.fold.train & train, test=self.fold.test & test)

    @cached_property
    def entry(self) -> Path:
        """Where the fit is cached. The name is a hash of everything that decides its outcome."""
        bench, recipe = self.bench, self.recipe
        own = bench.inputs.digests(recipe)
        read = [own[self.rows.train], bench.tested(self.split).digests(recipe)[self.rows.test]]
        read += [own, bench.contrasts] * (recipe.key in self.explained)
        return bench.cache.path(recipe.key, self._known().key, array_hash(*read), self.split)

    def arguments(self) -> tuple[Any, ...]:
        """Those of `_fit_and_test`."""
        bench, recipe, explaining = self.bench, self.recipe, None
        visits, tested = bench.inputs.visits(recipe), bench.tested(self.split).visits(recipe)[self.rows.test]
        if recipe.key in self.explained:
            is_neural = isinstance(recipe.classifier, NeuralClassifier)
            explaining = bench.contrasts, visits[bench.embedded_rows(self.pipeline) if is_neural else []]
        return recipe, visits[self.rows.train], self._known(), tested, explaining

    def joined(self, outcomes: list[Outcome]) -> Outcome:
        """From the outcomes of the `parts`."""
        if not self.pipeline.members:
            return outcomes[0]
        whole, members = self.rows, [(part.rows, own) for part, own in zip(self.parts, outcomes, strict=True)]
        held_out = side_by_side([(rows.train[whole.train], own.held_out) for rows, own in members])
        verdicts = [(rows.test[whole.test], own.verdicts) for rows, own in members]
        needed = has_part(side_by_side([(rows, own.log_odds) for rows, own in verdicts]))
        ensemble = build("ensemble", self.bench.settings)
        ensemble.fit_members(held_out, self._known().targets(ensemble), needed)
        weights = ensemble.calibrations_.overall.sharpness
        return Outcome(Verdicts.joined(ensemble, verdicts), held_out, members=outcomes, weights=weights)

    def predictions(self, outcome: Outcome) -> pd.DataFrame:
        bench, rows = self.bench, self.rows.test
        tested, classes = bench.tested(self.split).cohort, bench.cohort.schema.classes
        diagnoses = np.array(classes)[(tested.labels if self.labels is None else self.labels)[rows]]
        place = {"split": self.split, "repeat": self.fold.repeat, "fold": self.fold.number, "diagnosis": diagnoses}
        who = tested.rows.loc[rows, KEYS].assign(pipeline=self.pipeline.name, **place).reset_index(drop=True)
        return who.join(outcome.verdicts.table(classes, bench.settings.decision, bench.common_shares(self.split)))

    def _known(self) -> TrainingRows:
        bench = self.bench
        labels = bench.rows.labels if self.labels is None else self.labels
        rows = replace(bench.rows, labels=labels, validation=self.fold.validation)[self.rows.train]
        fitted = rows.labels if rows.validation is None else rows.labels[~rows.validation]
        if len(set(fitted)) < len(bench.cohort.schema.classes):
            cause = "is at one site only" if bench.settings.leave_site_out else "is too small for this split"
            raise InputError(f"{bench.cohort.path}: a class {cause}. Leave it out with --classes.")
        return rows


def run_trials(trials: Sequence[Trial], settings: Settings) -> list[Outcome]:
    fits = [part for trial in trials for part in trial.parts]
    # The longest go first, so that no worker is left with one at the end.
    fits.sort(key=lambda fit: not isinstance(fit.recipe.classifier, NeuralClassifier))
    tasks = [(fit.entry, fit.arguments) for fit in fits]
    kinds = {kind.__name__: kind for kind in (Outcome, Verdicts, Evidence)}
    workers = sharing_gpu(settings, (fit.recipe.classifier for fit in fits))
    done = dict(zip(fits, remembered_tasks(_fit_and_test, tasks, kinds, "Training and testing", workers), strict=True))
    return [trial.joined([done[part] for part in trial.parts]) for trial in trials]


def by_part(trials: Sequence[Trial], outcomes: Sequence[Outcome]) -> Iterator[tuple[Trial, Outcome]]:
    """Each fit behind some trials, with its own outcome."""
    for trial, outcome in zip(trials, outcomes, strict=True):
        yield from zip(trial.parts, outcome.members or [outcome], strict=True)


def _fit_and_test(
    recipe: Recipe,
    known: Visits,
    rows: TrainingRows,
    tested: Visits,
    explaining: tuple[np.ndarray, Visits] | None,
    checkpoint: Checkpoint,
) -> Outcome:
    fitted, held_out = recipe.fit(known, rows, checkpoint)
    return Outcome(
        fitted.predict(tested),
        held_out,
        history=getattr(fitted.classifier, "history_", []),
        left_out=[name for name in recipe.fields if name not in fitted.fields],
        mismatches=[mismatch[:3] for mismatch in field_mismatches(tested.record, fitted)],
        shrinking=fitted.shrinking,
        evidence=Evidence.gather(fitted, tested, *explaining) if explaining and len(tested) else None,
    )
