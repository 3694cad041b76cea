"""A pipeline with its settings resolved: how a cohort's rows become inputs, and what is fitted to them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from neurocause.cohort.cohort import Cohort, Schema
from neurocause.cohort.columns import NOTES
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
from neurocause.study.writing import Summaries, Writer


@dataclass(frozen=True)
class Recipe:
    """Whatever looks at more than one participant, or at a label, happens in `fit`, on training rows alone."""

    pipeline: Pipeline
    classifier: Classifier
    fields: list[str]
    connectivity: Connectivity | None
    grid: Grid | None
    writer: Writer | None
    decision: str
    untold: list[str]  # copies of the label, kept from a language model before any fold is drawn

    @classmethod
    def of(cls, pipeline: Pipeline, cohort: Cohort, settings: Settings) -> "Recipe":
        fields = pipeline.fields(cohort)
        return cls(
            pipeline,
            build(pipeline.model, settings, pipeline.changes, staged=are_stages(cohort.schema.classes)),
            fields,
            build(pipeline.method, settings) if pipeline.method else None,
            extraction.grid_for(cohort, settings) if pipeline.kind.needs == "volume" else None,
            Writer.of(settings) if "summary" in pipeline.kind.also else None,
            settings.decision,
            sorted(set(fields) - set(safe_to_tell(cohort, fields))) if settings.llm else [],
        )

    def description(self) -> dict[str, Any]:
        """The resolved settings, for run.json."""
        return {
            "model": self.classifier.get_params(),
            "method": self.connectivity and self.connectivity.get_params(),
            "grid": self.grid and self.grid.shape,
            "fields": self.fields,
            "llm": self.writer and self.writer.llm,
        }

    def rows(self, cohort: Cohort) -> np.ndarray:
        return self.pipeline.rows(cohort, self.fields)

    def inputs(self, cohort: Cohort, schema: Schema, settings: Settings) -> tuple[Visits, Summaries | None]:
        """Every row's own inputs. `schema` is that of the training cohort."""
        told = [name for name in self.fields if name not in self.untold]
        summaries = self.writer.write(cohort, schema, told, settings) if self.writer else None
        visits = Visits(
            cohort.rows.reindex(columns=self.fields),
            summaries.sentences if summaries else None,
            extraction.volumes(cohort, self.pipeline.visual, self.grid, settings) if self.grid else None,
            self.connectivity and extraction.matrices(cohort, self.connectivity, len(schema.regions), settings),
        )
        return visits, summaries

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
            scanned = visits.has_network
            fitted = replace(fitted, connectivity=Tangent().fit_covariances(visits.networks[scanned], weights[scanned]))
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

    def inputs_used(self, visits: Visits) -> list[str]:
        """For each row, which of the fitted model's inputs it has, such as `t1w+record`."""
        has = {self.pipeline.visual: visits.has_volume, "timeseries": visits.has_network}
        if fields := getattr(self.classifier, "fields_", None):
            has["record"] = ~np.isnan(fields.matrix(visits.record)).all(axis=1)
        vocabulary = getattr(self.classifier, "vocabulary_", None)
        if vocabulary and vocabulary.note_sentences and visits.summaries:
            has[NOTES] = np.array([any(s.column == NOTES for s in told) for told in visits.summaries])
        return ["+".join(name for name in has if has[name][row]) for row in range(len(visits))]

    def _features(self, visits: Visits) -> Any:
        kind, networks = self.pipeline.kind, visits.networks
        if networks is not None and isinstance(self.connectivity, Tangent):
            networks = (self.connectivity.project(networks) * (1 - np.eye(networks.shape[1]))).astype(np.float32)
        if networks is not None and self.connectivity is not None and kind.needs == "network":
            return edge_features(networks, self.connectivity.directed) if kind.flat else networks
        record = visits.record[[name for name in self.fields if name != NOTES]]
        if kind.flat:
            return record if kind.needs == "record" else visits.volumes
        summaries = visits.summaries and [[s for s in told if s.column in self.fields] for told in visits.summaries]
        return Visits(record, summaries, visits.volumes, networks)


def safe_to_tell(cohort: Cohort, fields: list[str]) -> list[str]:
    """The fields less those that, over the whole cohort, are the label under another name."""
    known = cohort.labelled() if cohort.has("diagnosis").any() else None
    if known is None:
        return fields
    suspects = known.rows[[name for name in fields if name not in cohort.schema.declared_features]]
    copies = label_copies(suspects, known.labels, participant_weights(known.participants))
    return [name for name in fields if name not in copies]
