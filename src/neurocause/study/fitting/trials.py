"""Fitting pipelines on folds and testing them. A fit is made once, however many pipelines or runs share it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.errors import InputError
from neurocause.evaluation.splits import Fold
from neurocause.evaluation.stability import instability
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
    """`held_out` has the training rows' log odds. An ensemble's outcome has its `members`' and their `weights`.

    `scanless` are the verdicts with the scans hidden, of a model that can do without them.
    """

    verdicts: Verdicts
    held_out: np.ndarray
    history: list[dict[str, list[float]]] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    used: list[str] = field(default_factory=list)
    scanless: Verdicts | None = None
    mismatches: list[tuple[str, ...]] = field(default_factory=list)
    shrinking: str = ""
    evidence: Evidence | None = None
    members: list["Outcome"] = field(default_factory=list)
    weights: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Trial:
    """One pipeline on one fold. If `split` is "external", the fold's `test` masks that cohort's rows.

    `labels` replace the cohort's in a permutation test. `explained` has the keys of recipes whose evidence is wanted.
    If `scanless`, the same fits are tested with the scans hidden.
    """

    bench: Bench
    pipeline: Pipeline
    split: str
    fold: Fold
    labels: np.ndarray | None = None
    explained: tuple[str, ...] = ()
    scanless: bool = False

    @cached_property
    def parts(self) -> list["Trial"]:
        """The trials that are fitted: an ensemble's members', or else this one."""
        return [replace(self, pipeline=member) for member in self.pipeline.members] or [self]

    @cached_property
    def recipe(self) -> Recipe:
        labels = self.bench.rows.labels if self.labels is None else self.labels
        return self.bench.recipe_on(self.pipeline, self.fold.train, labels)

    @property
    def tested_recipe(self) -> Recipe:
        """By which the tested rows are read."""
        if self.split != "external" or not self.pipeline.method:
            return self.recipe
        return replace(self.recipe, sampling=self.recipe.sampling & self.bench.external_sampling)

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
        read = [own[self.rows.train], bench.tested(self.split).digests(self.tested_recipe)[self.rows.test]]
        if recipe.key in self.explained:
            read += [own, bench.contrasts, np.array(bench.settings.explain)]
        return bench.cache.path(
            recipe.key,
            repr((recipe.sampling, self.tested_recipe.sampling)),
            self._known().key,
            array_hash(*read),
            self.split,
        )

    def arguments(self) -> tuple[Any, ...]:
        """Those of `_fit_and_test`."""
        bench, recipe, explaining = self.bench, self.recipe, None
        visits = bench.inputs.visits(recipe)
        tested = bench.tested(self.split).visits(self.tested_recipe)[self.rows.test]
        if recipe.key in self.explained:
            is_neural = isinstance(recipe.classifier, NeuralClassifier)
            embedded = visits[bench.embedded_rows(self.pipeline) if is_neural else []]
            explaining = bench.contrasts, embedded if bench.settings.explain else None
        return recipe, visits[self.rows.train], self._known(), tested, explaining

    def joined(self, outcomes: list[Outcome]) -> Outcome:
        """From the outcomes of the `parts`."""
        if self.scanless:
            outcomes = [replace(own, verdicts=own.scanless or own.verdicts) for own in outcomes]
        if not self.pipeline.members:
            return outcomes[0]
        whole, members = self.rows, [(part.rows, own) for part, own in zip(self.parts, outcomes, strict=True)]
        held_out = side_by_side([(rows.train[whole.train], own.held_out) for rows, own in members])
        verdicts = [(rows.test[whole.test], own.verdicts) for rows, own in members]
        needed = has_part(side_by_side([(rows, own.log_odds) for rows, own in verdicts]))
        ensemble = build("ensemble", self.bench.settings)
        held_out = ensemble.fit_members(held_out, self._known().targets(ensemble), needed)
        weights = ensemble.calibrations_.overall.sharpness
        return Outcome(Verdicts.joined(ensemble, verdicts), held_out, members=outcomes, weights=weights)

    def predictions(self, outcome: Outcome) -> pd.DataFrame:
        bench = self.bench
        labels = bench.tested(self.split).cohort.labels if self.labels is None else self.labels
        who = bench.tested_rows(self.split, self.rows, labels)
        who.insert(2, "pipeline", self.pipeline.name)
        classes, shares = bench.cohort.schema.classes, bench.common_shares(self.split)
        return who.join(outcome.verdicts.table(classes, bench.settings.decision, shares))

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


def predictions_of(trials: Sequence[Trial], outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """Of one pipeline on one kind of split, with its instability. A single split tests one model, and has none."""
    bench, held_out = trials[0].bench, []
    for trial, outcome in zip(trials, outcomes, strict=True):
        held_out.append(np.full((len(trial.rows.train), outcome.held_out.shape[1]), np.nan))
        held_out[-1][trial.rows.train] = outcome.held_out
    fitted_share = 1 - 1 / min(part.recipe.classifier.inner_folds for part in trials[0].parts)
    is_measured = len(trials) > 1 and trials[0].labels is None
    found = instability(held_out, bench.rows.labels, fitted_share) if is_measured else 0.0
    predictions = pd.concat(map(Trial.predictions, trials, outcomes), ignore_index=True)
    return bench.poolable(predictions).assign(instability=found)


def by_part(trials: Sequence[Trial], outcomes: Sequence[Outcome]) -> Iterator[tuple[Trial, Outcome]]:
    """Each fit behind some trials, with its own outcome."""
    for trial, outcome in zip(trials, outcomes, strict=True):
        yield from zip(trial.parts, outcome.members or [outcome], strict=True)


def _fit_and_test(
    recipe: Recipe,
    known: Visits,
    rows: TrainingRows,
    tested: Visits,
    explaining: tuple[np.ndarray, Visits | None] | None,
    checkpoint: Checkpoint,
) -> Outcome:
    fitted, held_out = recipe.fit(known, rows, checkpoint)
    return Outcome(
        fitted.predict(tested),
        held_out,
        history=getattr(fitted.classifier, "history_", []),
        left_out=[name for name in recipe.fields if name not in fitted.fields],
        used=fitted.used_fields,
        scanless=fitted.predict(tested.without_scans()) if recipe.pipeline.kind.flexible and recipe.fields else None,
        mismatches=[mismatch[:3] for mismatch in field_mismatches(tested.record, fitted)],
        shrinking=fitted.shrinking,
        evidence=Evidence.gather(fitted, tested, *explaining) if explaining and len(tested) else None,
    )
