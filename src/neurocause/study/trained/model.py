"""A trained model, ready for new people."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort, Schema
from neurocause.cohort.values import is_among
from neurocause.devices import resolve_device
from neurocause.errors import InputError, some
from neurocause.evaluation.shift import Profile
from neurocause.imaging.grid import Grid
from neurocause.models.ensemble import Ensemble
from neurocause.settings import Settings
from neurocause.study.fitting.inputs import Inputs
from neurocause.study.fitting.mismatches import field_mismatches
from neurocause.study.fitting.recipe import Recipe, fields_of
from neurocause.study.fitting.verdicts import Verdicts
from neurocause.study.per_visit.opening import CohortSource, open_cohort
from neurocause.study.plans.pipelines import Pipeline
from neurocause.study.trained import store
from neurocause.study.trained.kinds import KINDS
from neurocause.study.trained.novelty import Novelty
from neurocause.study.trained.prevalence import parse_prevalence
from neurocause.summaries.server import require_allowed

Prevalence = float | str | Sequence[float] | Mapping[str, float] | None


@dataclass(frozen=True, repr=False)
class Prediction:
    """A row per visit in `table`, in the order of the cohort's table. `warnings` are for the person who asked.

    `decision` is the rule behind `predicted`. `recipes` and `inputs` are what made it, for explanations.
    """

    table: pd.DataFrame
    cohort: Cohort
    warnings: list[str]
    prevalence: np.ndarray
    decision: str
    recipes: list[Recipe]
    inputs: Inputs


@dataclass(frozen=True, repr=False)
class Model:
    """A fitted pipeline with its preprocessing, and the schema by which it reads new cohorts.

    `recipes` are the fitted parts: one, or an `ensemble`'s members. `performance` holds the tables `metrics` and
    `confusion` of the evaluation that it was trained from, if any. `warnings` are about its training. `membership_auc`
    says how well its answers tell its training participants from other people.
    """

    pipeline: Pipeline
    recipes: list[Recipe]
    ensemble: Ensemble | None
    novelty: Novelty
    schema: Schema
    reading: dict[str, Any]
    decision: str
    simulated: bool
    performance: dict[str, pd.DataFrame]
    warnings: Sequence[str] = ()
    profile: Profile = field(default_factory=Profile)
    membership_auc: float | None = None

    def __repr__(self) -> str:
        return f"<Model {self.name}: {', '.join(self.classes)}>"

    @property
    def name(self) -> str:
        return self.pipeline.name

    @property
    def classes(self) -> list[str]:
        return self.schema.classes

    @property
    def fields(self) -> list[str]:
        return fields_of(self.recipes)

    @property
    def grid(self) -> Grid | None:
        return next((recipe.grid for recipe in self.recipes if recipe.grid), None)

    def lacking(self, cohort: Cohort) -> pd.DataFrame:
        """For each row, which of the model's scans and fields it lacks. An unseen category counts as lacking."""
        gaps = cohort.rows.reindex(columns=[*self.pipeline.scan_columns, *self.fields]).isna()
        for name, known in self.profile.categories.items():
            if name in cohort.rows:
                gaps[name] = ~is_among(cohort.rows[name], known)
        return gaps

    def predict(
        self, cohort: CohortSource, settings: Settings | None = None, prevalence: Prevalence = None
    ) -> Prediction:
        """A person's result does not depend on who else is in the cohort.

        `prevalence` says how common the classes are among the new people; by default, as in training.
        """
        settings = settings or Settings()
        settings = settings.model_copy(
            update={k: v for k, v in self.reading.items() if k not in settings.model_fields_set}
        )
        shares = (self.ensemble or self.recipes[0].classifier).shares_
        expected = shares if prevalence is None else parse_prevalence(prevalence, self.schema, shares)
        decision = settings.decision if "decision" in settings.model_fields_set else self.decision
        recipes = [_for_this_machine(recipe, settings) for recipe in self.recipes]
        cohort = open_cohort(cohort, settings, self.pipeline.scan_columns, like=self.schema)
        cohort = self.profile.screened(cohort, self.schema.columns, settings.allow_shift)
        if cohort.rows.empty:
            raise InputError(f"{cohort.path}: no row can be predicted: {some(cohort.excluded['reason'].unique(), 3)}.")
        inputs = Inputs(cohort, self.schema, self.grid, settings)

        members = []
        for recipe in recipes:
            visits = inputs.visits(recipe)
            rows = recipe.can_predict(visits)
            members.append((rows, recipe.predict(visits[rows])))
        usable = np.any([rows for rows, _ in members], axis=0)
        served = cohort.without(~usable, "none of the inputs that the model needs")
        if not usable.any():
            raise InputError(
                f"{cohort.path}: no row has the input that {self.name} needs: "
                f"{some(served.excluded['reason'].unique(), 3)}. "
                f"The model reads the columns {some([*self.pipeline.scan_columns, *self.fields], 12)}."
            )
        verdicts = members[0][1]
        if self.ensemble:
            verdicts = Verdicts.joined(self.ensemble, [(rows[usable], own) for rows, own in members])
        table = verdicts.table(self.classes, decision, expected).set_axis(served.rows.index)
        table = served.rows[KEYS].join(table).assign(unusual=self.novelty.unusual(inputs, usable, verdicts.inputs))

        mismatches = (m for recipe in recipes for m in field_mismatches(inputs.visits(recipe).record, recipe))
        warnings = [
            f"{m.field}: {m.finding}" + (f" ({m.values})" if m.values else "") for m in dict.fromkeys(mismatches)
        ]
        if strangers := int((table["unusual"] != "").sum()):
            warnings.append(f"{strangers} rows are unlike the training data; the column `unusual` says in what.")
        warnings += [f"From training: {warning}" for warning in self.warnings]
        warnings += ["The model was trained on simulated data."] * self.simulated
        table["predicted_balanced"] = table.pop("predicted_balanced")  # after the columns of release 0.1.0
        table = table.sort_index().reset_index(drop=True)
        return Prediction(table, served, warnings, expected, decision, recipes, inputs)


def load_model(folder: str | Path) -> Model:
    """Open a folder that `train` wrote."""
    return store.load(Path(folder), KINDS | {"Model": Model})


def save_model(model: Model, folder: Path) -> None:
    store.save(model, folder, KINDS | {"Model": Model})


def _for_this_machine(recipe: Recipe, settings: Settings) -> Recipe:
    """With the device and the language-model server that are asked for now."""
    recipe = replace(recipe, classifier=copy.copy(recipe.classifier), connectivity=copy.copy(recipe.connectivity))
    if recipe.writer and recipe.writer.llm:
        if url := settings.llm_url or recipe.writer.url:
            require_allowed(url, settings.allow_remote_llm)
        recipe = replace(recipe, writer=replace(recipe.writer, url=url))
    for estimator in (recipe.classifier, recipe.connectivity):
        if estimator is not None and "device" in estimator.get_params():
            estimator.set_params(device=str(resolve_device(settings.device)))
    return recipe
