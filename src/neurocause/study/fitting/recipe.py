"""A pipeline with its settings resolved, and what is fitted to its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import NOTES
from neurocause.cohort.sampling import Sampling
from neurocause.connectivity.base import Connectivity
from neurocause.connectivity.tangent import Tangent
from neurocause.devices import without_gpu_number
from neurocause.errors import InputError
from neurocause.evaluation.leaks import leaking_fields
from neurocause.files import json_hash
from neurocause.imaging.grid import Grid
from neurocause.models.base import Classifier
from neurocause.models.network_inputs import edge_features
from neurocause.models.targets import Checkpoint
from neurocause.models.visits import Visits
from neurocause.settings import Settings
from neurocause.stacks import Stack
from neurocause.study.catalogue import build
from neurocause.study.fitting.training_rows import TrainingRows
from neurocause.study.fitting.verdicts import Verdicts
from neurocause.study.per_visit import extraction
from neurocause.study.per_visit.writing import Writer
from neurocause.study.plans.pipelines import Pipeline
from neurocause.study.plans.questions import leaks_by_fold

_FILE_SETTINGS = ("rules", "language_model")


@dataclass(frozen=True)
class Recipe:
    """Whatever looks at more than one participant, or at a label, happens in `fit`, on training rows alone."""

    pipeline: Pipeline
    classifier: Classifier
    fields: list[str]
    connectivity: Connectivity | None
    grid: Grid | None
    writer: Writer | None
    declared: list[str]  # fields that the user vouches for, even if they give the label away
    untold: list[str]  # copies of the label, which every fold leaves out, so no language model need be told
    sampling: Sampling = field(default_factory=Sampling)  # to which series are cut; chosen on the training rows

    @classmethod
    def of(cls, pipeline: Pipeline, cohort: Cohort, settings: Settings) -> "Recipe":
        fields, schema = pipeline.fields(cohort), cohort.schema
        classifier = build(pipeline.model, settings, pipeline.changes, staged=schema.staged)
        if classifier.is_ordinal and not schema.ordered:
            raise InputError(
                f"{pipeline.name} needs the order of the classes. Give it with --classes, the healthiest first."
            )
        return cls(
            pipeline,
            classifier,
            fields,
            build(pipeline.method, settings) if pipeline.method else None,
            extraction.grid_for(cohort, settings) if pipeline.kind.needs == "volume" else None,
            Writer.of(settings) if pipeline.kind.reads("summary") else None,
            [name for name in fields if name in cohort.schema.declared_features],
            leaks_by_fold(cohort, settings)[0] if settings.llm and pipeline.kind.reads("summary") else [],
        )

    def description(self) -> dict[str, Any]:
        """The resolved settings, for run.json."""
        return {
            "model": without_gpu_number(self.classifier.get_params()),
            "method": self.connectivity and without_gpu_number(self.connectivity.get_params()),
            "grid": self.grid and self.grid.shape,
            "fields": self.fields,
            "llm": self.writer and self.writer.llm,
            "prompt": self.writer and self.writer.llm and json_hash(self.writer.prompt),
        }

    @property
    def key(self) -> str:
        """Equal for recipes that fit the same thing, whatever their names and their `sampling`."""
        named = [Path(value) for name in _FILE_SETTINGS if (value := getattr(self.classifier, name, ""))]
        files = [file for path in named for file in [path, *sorted(path.glob("*"))] if file.is_file()]
        versions = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        kinds = type(self.classifier).__name__, self.pipeline.kind.needs, self.pipeline.method
        return json_hash([kinds, self.description(), self.grid, self.declared, self.untold, versions])

    @property
    def shrinking(self) -> str:
        """A warning, if the fitted classifier had to train with a smaller batch than it was asked to."""
        asked, used = (getattr(self.classifier, name, None) for name in ("batch_size", "batch_size_"))
        return (asked != used) * (
            f"The GPU's memory ran out, so a fit used a batch size of {used}, not {asked}. To give every fit the "
            "same, set batch_size; to try again, use fewer --jobs and a new --cache."
        )

    @property
    def used_fields(self) -> list[str]:
        """Those that the fitted classifier reads. It passes over any that too few training rows had."""
        fields, vocabulary = (getattr(self.classifier, name, None) for name in ("fields_", "vocabulary_"))
        used = [*(fields.names if fields else []), *([NOTES] if vocabulary and vocabulary.note_sentences else [])]
        return [name for name in self.fields if name in used]

    def rows(self, cohort: Cohort) -> np.ndarray:
        return self.pipeline.rows(cohort, self.fields)

    def fit(
        self, visits: Visits, rows: TrainingRows, checkpoint: Checkpoint | None = None
    ) -> tuple["Recipe", np.ndarray]:
        """A fitted copy, without the fields that give the label away; and each row's held-out log odds."""
        targets = replace(rows.targets(self.classifier), checkpoint=checkpoint)
        record = visits.record.drop(columns=NOTES, errors="ignore")
        copies = leaking_fields(record, targets.labels, targets.weights, self.declared)
        fields = [name for name in self.fields if name not in copies]
        fitted = replace(self, classifier=clone(self.classifier), fields=fields)
        if isinstance(self.connectivity, Tangent) and visits.networks is not None:
            scanned = visits.has_network
            reference = Tangent().fit_covariances(np.asarray(visits.networks[scanned]), targets.weights[scanned])
            fitted = replace(fitted, connectivity=reference)
        held_out = fitted.classifier.fit_targets(fitted.features(visits), targets)
        return fitted, np.where((fitted.inputs_used(visits) != "")[:, None], held_out, np.nan)

    def predict(self, visits: Visits) -> Verdicts:
        probabilities, sets = self.classifier.predict_sets(self.features(visits))
        return Verdicts(probabilities, sets, self.classifier.shares_, self.inputs_used(visits).tolist())

    def can_predict(self, visits: Visits) -> np.ndarray:
        """Which rows have enough for the fitted model."""
        kind = self.pipeline.kind
        return (self.inputs_used(visits) != "") & (visits.has_volume | (kind.needs != "volume" or kind.flexible))

    def inputs_used(self, visits: Visits) -> np.ndarray:
        """For each row, which of the fitted model's inputs it has, such as `t1w+record`."""
        has = {self.pipeline.visual: visits.has_volume, "timeseries": visits.has_network}
        if fields := getattr(self.classifier, "fields_", None):
            has["record"] = ~np.isnan(fields.matrix(visits.record)).all(axis=1)
        vocabulary = getattr(self.classifier, "vocabulary_", None)
        if vocabulary and vocabulary.note_sentences and visits.summaries:
            has[NOTES] = np.array([any(s.column == NOTES for s in told) for told in visits.summaries])
        return np.array(["+".join(name for name in has if has[name][row]) for row in range(len(visits))], dtype=str)

    def features(self, visits: Visits) -> Any:
        """What the classifier takes."""
        kind, networks = self.pipeline.kind, visits.networks
        if networks is not None and self.connectivity is not None:
            weights = np.asarray(networks, np.float32)
            if isinstance(self.connectivity, Tangent):
                for own in weights:  # in place, as a large cohort's copies would fill the memory
                    own[:] = self.connectivity.project(own[None])[0] * (1 - np.eye(len(own)))
            if kind.needs == "network":
                return edge_features(weights, self.connectivity.directed) if kind.flat else weights
            networks = Stack.of(weights, networks.present, np.nan)
        record = visits.record[[name for name in self.fields if name != NOTES]]
        if kind.flat:
            return record if kind.needs == "record" else visits.volumes
        summaries = visits.summaries and [[s for s in told if s.column in self.fields] for told in visits.summaries]
        return replace(visits, record=record, summaries=summaries, networks=networks)


def fields_of(recipes: Sequence[Recipe]) -> list[str]:
    return list(dict.fromkeys(name for recipe in recipes for name in recipe.used_fields))
