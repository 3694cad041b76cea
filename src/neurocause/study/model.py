"""A trained model, ready for new people."""

import copy
from dataclasses import dataclass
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
from neurocause.study.pipelines import Pipeline, scan_columns
from neurocause.study.planning import CohortSource, open_cohort
from neurocause.study.recipe import Recipe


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
        for estimator in (recipe.classifier, recipe.connectivity):
            if estimator is not None and "device" in estimator.get_params():
                estimator.set_params(device=str(resolve_device(settings.device)))

        cohort = open_cohort(cohort, settings, scan_columns([recipe.pipeline]), like=self.schema)
        warnings = [f"{name}: {text}" for _, _, name, text in audit.field_findings(cohort, recipe)]
        available = self._available(cohort)
        cohort = cohort.without(
            ~available.any(axis=1).to_numpy(), f"no {' or '.join(available.columns)} that the model can use"
        )
        if cohort.rows.empty:
            raise InputError(
                f"{cohort.path}: no row has the input that {self.name} needs: "
                f"{some(cohort.excluded['reason'].unique(), 3)}. "
                f"The model reads the columns {some([*scan_columns([recipe.pipeline]), *recipe.fields], 12)}."
            )
        probabilities, predicted = recipe.predict(recipe.inputs(cohort, self.schema, settings))
        classes = np.array(self.classes)
        plausible = recipe.classifier.prediction_sets(probabilities)
        plausible[np.arange(len(predicted)), predicted] = True
        table = cohort.rows[KEYS].assign(
            predicted=classes[predicted],
            **{f"p_{name}": probabilities[:, k] for k, name in enumerate(classes)},
            prediction_set=["|".join(classes[row]) for row in plausible],
            inputs=["+".join(available.columns[row]) for row in available.loc[cohort.rows.index].to_numpy()],
        )
        return Prediction(table.sort_index().reset_index(drop=True), cohort, warnings)

    def _available(self, cohort: Cohort) -> pd.DataFrame:
        """For each row, which of the model's inputs it has."""
        inputs = {column: cohort.has(column) for column in scan_columns([self.recipe.pipeline])}
        if (fields := getattr(self.recipe.classifier, "fields_", None)) and fields.names:
            inputs["record"] = ~np.isnan(fields.matrix(cohort.rows)).all(axis=1)
        return pd.DataFrame(inputs, index=cohort.rows.index)


_PARTS = [
    Model,
    Recipe,
    Pipeline,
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
