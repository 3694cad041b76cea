"""A pipeline with its settings resolved: how a cohort's rows become inputs, and what is fitted to them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from neurocause.cohort.cohort import Cohort, Schema
from neurocause.cohort.labels import are_stages
from neurocause.connectivity.base import Connectivity
from neurocause.connectivity.tangent import Tangent
from neurocause.evaluation.leaks import label_copies
from neurocause.imaging.grid import Grid
from neurocause.models.base import Classifier
from neurocause.models.edges import edge_features
from neurocause.models.visits import Visits
from neurocause.participants import participant_weights
from neurocause.settings import Settings
from neurocause.study import extraction
from neurocause.study.catalogue import build
from neurocause.study.pipelines import Pipeline
from neurocause.summaries.template import render


@dataclass(frozen=True)
class Recipe:
    """Whatever looks at more than one participant, or at a label, happens in `fit`, on training rows alone."""

    pipeline: Pipeline
    classifier: Classifier
    fields: list[str]
    connectivity: Connectivity | None
    grid: Grid | None
    decision: str

    @classmethod
    def of(cls, pipeline: Pipeline, cohort: Cohort, settings: Settings) -> "Recipe":
        return cls(
            pipeline,
            build(pipeline.model, settings, pipeline.changes, ordinal=are_stages(cohort.schema.classes)),
            pipeline.fields(cohort),
            build(pipeline.method, settings) if pipeline.method else None,
            extraction.grid_for(cohort, settings) if pipeline.scan_column == "t1w" else None,
            settings.decision,
        )

    def description(self) -> dict[str, Any]:
        """The resolved settings, for run.json."""
        return {
            "model": self.classifier.get_params(),
            "method": self.connectivity and self.connectivity.get_params(),
            "grid": self.grid and self.grid.shape,
            "fields": self.fields,
        }

    def inputs(self, cohort: Cohort, schema: Schema, settings: Settings) -> Visits:
        """Every row's own inputs. `schema` is that of the training cohort."""
        record = cohort.rows.reindex(columns=self.fields)
        columns = {name: schema.columns[name] for name in self.fields}
        return Visits(
            record,
            [render(row, columns) for row in record.to_dict("index").values()]
            if self.pipeline.takes == "visit"
            else None,
            extraction.volumes(cohort, self.grid, settings) if self.grid else None,
            self.connectivity and extraction.matrices(cohort, self.connectivity, len(schema.regions), settings),
        )

    def fit(
        self,
        visits: Visits,
        labels: np.ndarray,
        groups: np.ndarray,
        declared: list[str],
        validation: np.ndarray | None = None,
    ) -> "Recipe":
        """A fitted copy. A field that gives the label away is left out, unless it is a `declared` feature.

        `validation` marks rows that only tune and stop the training.
        """
        weights = participant_weights(groups)
        copies = set(label_copies(visits.record, labels, weights)) - set(declared)
        fitted = replace(
            self, classifier=clone(self.classifier), fields=[name for name in self.fields if name not in copies]
        )
        if isinstance(self.connectivity, Tangent):
            assert visits.networks is not None
            fitted = replace(fitted, connectivity=Tangent().fit_covariances(visits.networks, weights))
        splits = None if validation is None else [(np.flatnonzero(~validation), np.flatnonzero(validation))]
        fitted.classifier.fit(fitted._features(visits), labels, groups, splits)
        return fitted

    def predict(self, visits: Visits) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities, and the predicted classes.

        The balanced decision takes the class whose probability most exceeds its share of the training
        cohort; the most probable class would seldom be a rare one.
        """
        probabilities = self.classifier.predict_proba(self._features(visits))
        odds = probabilities / self.classifier.shares_ if self.decision == "balanced" else probabilities
        return probabilities, odds.argmax(axis=1)

    def _features(self, visits: Visits) -> Any:
        networks = visits.networks
        if networks is not None and self.connectivity is not None:
            if isinstance(self.connectivity, Tangent):
                networks = (self.connectivity.project(networks) * (1 - np.eye(networks.shape[1]))).astype(np.float32)
            if self.pipeline.takes == "edges":
                return edge_features(networks, self.connectivity.directed)
        summaries = visits.summaries and [
            [s for s in summary if s.column in self.fields] for summary in visits.summaries
        ]
        visits = Visits(visits.record[self.fields], summaries, visits.volumes, networks)
        return {"graph": networks, "volume": visits.volumes, "record": visits.record, "visit": visits}[
            self.pipeline.takes
        ]
