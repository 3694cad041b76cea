"""A trained model, ready for new people."""

import copy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort, Schema
from neurocause.cohort.columns import Column, Description
from neurocause.cohort.volumes import FieldOfView
from neurocause.connectivity.methods import METHODS
from neurocause.devices import resolve_device
from neurocause.errors import InputError, some
from neurocause.imaging.grid import Grid
from neurocause.models.calibration import Calibration
from neurocause.models.fields import Fields
from neurocause.models.hgnn import GraphInputs
from neurocause.models.mediad.textual import Vocabulary
from neurocause.models.mediad.visual import VolumeInputs
from neurocause.models.scaling import Scaling
from neurocause.settings import Settings
from neurocause.study import audit, store
from neurocause.study.catalogue import MODELS
from neurocause.study.opening import CohortSource, open_cohort
from neurocause.study.pipelines import Pipeline
from neurocause.study.recipe import Recipe
from neurocause.study.writing import Writer
from neurocause.summaries.server import require_allowed


@dataclass(frozen=True)
class Prediction:
    """A row per visit in `table`; `warnings` name the fields that were absent or had unseen categories."""

    table: pd.DataFrame
    cohort: Cohort
    warnings: list[str]


@dataclass(frozen=True, repr=False)
class Model:
    """A fitted pipeline with its preprocessing, and the schema by which it reads new cohorts."""

    recipe: Recipe
    schema: Schema
    reading: dict[str, object]
    simulated: bool

    def __repr__(self) -> str:
        return f"<Model {self.name}: {', '.join(self.classes)}>"

    @property
    def name(self) -> str:
        return self.recipe.pipeline.name

    @property
    def classes(self) -> list[str]:
        return self.schema.classes

    def predict(self, cohort: CohortSource, settings: Settings | None = None) -> Prediction:
        """A person's result does not depend on who else is in the cohort."""
        settings = settings or Settings()
        settings = settings.model_copy(
            update={k: v for k, v in self.reading.items() if k not in settings.model_fields_set}
        )
        recipe = copy.deepcopy(self.recipe)
        if recipe.writer and recipe.writer.llm:
            url = settings.llm_url or recipe.writer.url
            if url:
                require_allowed(url, settings.allow_remote_llm)
            recipe = replace(recipe, writer=replace(recipe.writer, url=url))
        for estimator in (recipe.classifier, recipe.connectivity):
            if estimator is not None and "device" in estimator.get_params():
                estimator.set_params(device=str(resolve_device(settings.device)))

        cohort = open_cohort(cohort, settings, recipe.pipeline.scan_columns, like=self.schema)
        warnings = [f"{name}: {text}" for _, _, name, text in audit.field_findings(cohort, recipe)]
        visits, _ = recipe.inputs(cohort, self.schema, settings)
        used = np.array(recipe.inputs_used(visits))
        usable = (used != "") & recipe.rows(cohort)
        cohort = cohort.without(~usable, "none of the inputs that the model needs")
        if cohort.rows.empty:
            raise InputError(
                f"{cohort.path}: no row has the input that {self.name} needs: "
                f"{some(cohort.excluded['reason'].unique(), 3)}. "
                f"The model reads the columns {some([*recipe.pipeline.scan_columns, *recipe.fields], 12)}."
            )
        probabilities, predicted = recipe.predict(visits[usable])
        classes = np.array(self.classes)
        plausible = recipe.classifier.prediction_sets(probabilities)
        plausible[np.arange(len(predicted)), predicted] = True
        table = cohort.rows[KEYS].assign(
            predicted=classes[predicted],
            **{f"p_{name}": probabilities[:, k] for k, name in enumerate(classes)},
            prediction_set=["|".join(classes[row]) for row in plausible],
            inputs=used[usable],
        )
        return Prediction(table.sort_index().reset_index(drop=True), cohort, warnings)


_PARTS = [
    Model,
    Recipe,
    Pipeline,
    Writer,
    Schema,
    Column,
    Description,
    FieldOfView,
    Grid,
    Scaling,
    Fields,
    Vocabulary,
    GraphInputs,
    Calibration,
    VolumeInputs,
]
# These class names, and their attributes' names, are part of the stored format.
KINDS = {kind.__name__: kind for kind in [*_PARTS, *METHODS.values(), *(kind.classifier for kind in MODELS.values())]}


def load_model(folder: str | Path) -> Model:
    """Open a folder that `train` wrote."""
    return store.load(Path(folder), KINDS)
