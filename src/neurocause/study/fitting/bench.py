"""A cohort, and perhaps an external one, ready for pipelines to be fitted and tested."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort
from neurocause.cohort.sampling import Sampling
from neurocause.errors import InputError
from neurocause.evaluation.auc import on_one_scale
from neurocause.evaluation.lengths import common_sampling
from neurocause.evaluation.likeness import near_copies
from neurocause.evaluation.overlap import fold_groups, require_disjoint
from neurocause.evaluation.splits import Fold
from neurocause.participants import class_shares, participant_weights
from neurocause.settings import Settings
from neurocause.study.execution.cache import Cache
from neurocause.study.fitting.evidence import MAX_EMBEDDED, class_contrasts, evenly
from neurocause.study.fitting.inputs import Inputs
from neurocause.study.fitting.recipe import Recipe
from neurocause.study.fitting.training_rows import TrainingRows
from neurocause.study.per_visit import extraction
from neurocause.study.plans.pipelines import Pipeline


class Bench:
    def __init__(self, cohort: Cohort, external: Cohort | None, settings: Settings) -> None:
        self.cohort, self.external, self.settings = cohort, external, settings
        self.cache, grid = Cache(settings, "training"), extraction.grid_for(cohort, settings)
        self.inputs = Inputs(cohort, cohort.schema, grid, settings)
        self.outside = Inputs(external, cohort.schema, grid, settings) if external else self.inputs
        self.rows = TrainingRows.of(cohort, self.inputs.fingerprints, settings)
        self.contrasts = class_contrasts(len(cohort.schema.classes), cohort.schema.staged)
        self._samplings: dict[bytes, Sampling] = {}
        self._recipes: dict[str, Recipe] = {}
        if external:
            require_disjoint(cohort, external, self._external_twins())

    def recipe(self, pipeline: Pipeline) -> Recipe:
        if repr(pipeline) not in self._recipes:
            self._recipes[repr(pipeline)] = Recipe.of(pipeline, self.cohort, self.settings)
        return self._recipes[repr(pipeline)]

    def recipe_on(self, pipeline: Pipeline, train: np.ndarray, labels: np.ndarray) -> Recipe:
        """With its series cut as far as these training rows' labels require."""
        rows = train & self.cohort.has("timeseries")
        if not (pipeline.method and rows.any()):
            return self.recipe(pipeline)
        if (key := rows.tobytes() + labels[rows].tobytes()) not in self._samplings:
            self._samplings[key] = _sampling_of(self.cohort, rows, labels)
        return replace(self.recipe(pipeline), sampling=self._samplings[key])

    @cached_property
    def external_sampling(self) -> Sampling:
        """A model responds to length even where it has not learnt to, so a difference there would move its test too."""
        if not (self.external and self.external.has("timeseries").any()):
            return Sampling()
        return _sampling_of(self.external, self.external.has("timeseries"), self.external.labels)

    def whole_recipe(self, pipeline: Pipeline) -> Recipe:
        """For the whole cohort."""
        return self.recipe_on(pipeline, self.cohort.has("participant_id"), self.rows.labels)

    def tested_rows(self, split: str, fold: Fold, labels: np.ndarray) -> pd.DataFrame:
        """Who a fold tests, and their `group`. `labels` are the tested cohort's."""
        cohort = self.tested(split).cohort
        columns = {
            "split": split,
            "repeat": fold.repeat,
            "fold": fold.number,
            "diagnosis": np.array(self.cohort.schema.classes)[labels[fold.test]],
            "group": (fold_groups(cohort) if split == "external" else self.rows.groups)[fold.test],
        }
        return cohort.rows.loc[fold.test, KEYS].assign(**columns).reset_index(drop=True)

    def poolable(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """One pipeline's, ready for their AUC. Left-out sites differ in their classes, so they keep their scales."""
        return predictions if self.settings.leave_site_out else on_one_scale(predictions, self.cohort.schema.classes)

    def tested(self, split: str) -> Inputs:
        return self.outside if split == "external" else self.inputs

    def embedded_rows(self, pipeline: Pipeline) -> np.ndarray:
        rows = np.flatnonzero(self.recipe(pipeline).rows(self.cohort))
        return rows[evenly(len(rows), MAX_EMBEDDED)]

    def common_shares(self, split: str) -> np.ndarray | None:
        """Leaving a site out moves the training shares against that site's, and pooled folds would be ranked by that.
        So there, every fold's probabilities are stated at the whole cohort's shares."""
        if split == "external" or not self.settings.leave_site_out:
            return None
        return class_shares(self.rows.labels, participant_weights(self.rows.people))

    def _external_twins(self) -> np.ndarray:
        ours, theirs, count = self.inputs.fingerprints, self.outside.fingerprints, len(self.cohort.rows)
        pairs = [near_copies(np.vstack([ours[name], theirs[name]])) for name in ours if name in theirs]
        pairs = np.sort(np.vstack([np.zeros((0, 2), dtype=int), *pairs]), axis=1).tolist()
        return np.array([other - count for one, other in pairs if one < count <= other], dtype=int)


def _sampling_of(cohort: Cohort, rows: np.ndarray, labels: np.ndarray) -> Sampling:
    usable, times = [scan.usable for scan in cohort.rows["timeseries"][rows]], cohort.repetition_times.to_numpy()
    try:
        return common_sampling(usable, times[rows], labels[rows], participant_weights(cohort.participants[rows]))
    except InputError as error:
        raise InputError(f"{cohort.path}, column tr: {error}") from None
