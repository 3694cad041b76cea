"""A pipeline: a model, on a method's networks where it takes networks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from neurocause.cohort.cohort import Cohort
from neurocause.study.catalogue import MODELS, ModelKind

REFERENCES = ("demographics", "clinical", "voxels", "pearson+svm", "tangent+svm")


@dataclass(frozen=True)
class Pipeline:
    """`visual` is the column of volumes. `changes` are the settings in which a sweep makes this one differ.

    `members` are an ensemble's pipelines. `omitted` are fields that it must do without.
    """

    model: str
    method: str | None = None
    visual: str = "t1w"
    changes: dict[str, Any] = field(default_factory=dict)
    members: tuple["Pipeline", ...] = ()
    omitted: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        changes = ",".join(f"{key}={str(value).lower()}" for key, value in self.changes.items())
        return self.family + (f"[{changes}]" if changes else "")

    @property
    def family(self) -> str:
        return f"{self.method}+{self.model}" if self.kind.needs == "network" else self.model

    @property
    def kind(self) -> ModelKind:
        return MODELS[self.model]

    @property
    def parts(self) -> tuple["Pipeline", ...]:
        """What is fitted to the inputs: an ensemble's members, or else this pipeline itself."""
        return self.members or (self,)

    @property
    def scan_columns(self) -> list[str]:
        if self.members:
            return scan_columns(self.members)
        volumes = [self.visual] if self.kind.needs == "volume" else []
        return [*volumes, "timeseries"] if self.method else volumes

    def fields(self, cohort: Cohort) -> list[str]:
        if self.members:
            return list(dict.fromkeys(name for member in self.members for name in member.fields(cohort)))
        if not self.kind.reads("record"):
            return []
        offered = cohort.schema.record_columns if self.kind.reads("summary") else cohort.schema.features
        wanted = cohort.schema.demographics if self.model == "demographics" else offered
        return [name for name in offered if name in wanted and name not in self.omitted]

    def needed_columns(self, cohort: Cohort) -> list[str]:
        """Training needs a value in one of these."""
        return self.fields(cohort) if self.kind.needs == "record" else self.scan_columns[:1]

    def rows(self, cohort: Cohort, fields: Sequence[str]) -> np.ndarray:
        """The rows that this pipeline is trained and tested on. MediAD takes any with one of its inputs."""
        if self.members:
            return np.asarray(np.any([member.rows(cohort, fields) for member in self.members], axis=0))
        if self.kind.needs == "record":
            return np.ones(len(cohort.rows), dtype=bool)
        return cohort.has_any([*self.scan_columns, *fields] if self.kind.flexible else self.scan_columns)

    def without(self, fields: Sequence[str]) -> "Pipeline":
        return replace(self, omitted=tuple(fields), members=tuple(member.without(fields) for member in self.members))


def scan_columns(pipelines: Sequence[Pipeline]) -> list[str]:
    return list(dict.fromkeys(column for pipeline in pipelines for column in pipeline.scan_columns))


def parts(pipelines: Sequence[Pipeline]) -> list[Pipeline]:
    return distinct([part for pipeline in pipelines for part in pipeline.parts])


def distinct(pipelines: Sequence[Pipeline]) -> list[Pipeline]:
    return list({pipeline.name: pipeline for pipeline in pipelines}.values())
