"""Which pipelines run: a model, on a method's networks where it takes networks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from neurocause.cohort.cohort import Cohort
from neurocause.connectivity.methods import METHODS
from neurocause.errors import InputError, some
from neurocause.settings import Settings
from neurocause.study.catalogue import MODELS, ModelKind

Names = str | Sequence[str] | None
DEMOGRAPHICS = ("age", "sex", "gender")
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
        return [self.visual] * (self.kind.needs == "volume") + ["timeseries"] * bool(self.method)

    def fields(self, cohort: Cohort) -> list[str]:
        if self.members:
            return list(dict.fromkeys(name for member in self.members for name in member.fields(cohort)))
        if "record" not in (self.kind.needs, *self.kind.also):
            return []
        offered = cohort.schema.record_columns if "summary" in self.kind.also else cohort.schema.features
        return [n for n in offered if n not in self.omitted and (self.model != "demographics" or n in DEMOGRAPHICS)]

    def needed_columns(self, cohort: Cohort) -> list[str]:
        """Training needs a value in one of these."""
        return self.fields(cohort) if self.kind.needs == "record" else self.scan_columns[:1]

    def rows(self, cohort: Cohort, fields: Sequence[str]) -> np.ndarray:
        """The rows that this pipeline is trained and tested on. MediAD takes any with one of its inputs."""
        if self.members:
            return np.asarray(np.any([member.rows(cohort, fields) for member in self.members], axis=0))
        if self.kind.needs == "record":
            return np.ones(len(cohort.rows), dtype=bool)
        return cohort.has_any([*self.scan_columns, *fields] if "summary" in self.kind.also else self.scan_columns)

    def without(self, fields: Sequence[str]) -> "Pipeline":
        return replace(self, omitted=tuple(fields), members=tuple(member.without(fields) for member in self.members))


def split_names(names: Names) -> list[str]:
    parts = names.split(",") if isinstance(names, str) else names or []
    return list(dict.fromkeys(part.strip() for part in parts if part.strip()))


def choose_methods(names: Names, settings: Settings) -> list[str]:
    methods = [name.lower() for name in split_names(names)]
    if unknown := [name for name in methods if name not in [*METHODS, "all"]]:
        raise InputError(f"There is no method {', '.join(unknown)}. Choose from: {', '.join(METHODS)}, all.")
    if "all" in methods:
        return list(METHODS)
    return methods or ["braingan-paper" if settings.preset == "paper" else "braingan"]


def named_pipelines(models: Names, methods: Names, settings: Settings) -> list[Pipeline]:
    """The pipelines that `--model` names: each network model on each method, or as in `pearson+svm`."""
    pipelines = []
    for name in split_names(models):
        method, _, model = name.lower().rpartition("+")
        if model not in MODELS:
            raise InputError(f"There is no model {model}. Choose from: {', '.join(MODELS)}.")
        kind = MODELS[model]
        if kind.needs == "network":
            pipelines += [Pipeline(model, each) for each in choose_methods(method or methods, settings)]
        elif method:
            raise InputError(f"There is no pipeline {name}. Name {model} by itself.")
        else:
            takes_networks = "network" in kind.also and (settings.preset != "paper" or split_names(methods))
            side_method = choose_methods(methods, settings)[0] if takes_networks else None
            pipelines.append(Pipeline(model, side_method, settings.visual_input))
    if pipelines and split_names(methods) and not any(p.method or p.model == "ensemble" for p in pipelines):
        raise InputError("--method has no effect on these models. Add hgnn, svm, rf or logistic to --model.")
    return distinct(pipelines)


def default_pipelines(cohort: Cohort, methods: Names, settings: Settings) -> list[Pipeline]:
    """Each paper's pipeline that the cohort allows, then the references."""
    networks, mediad = (named_pipelines(model, methods, settings) for model in ("hgnn", "mediad"))
    papers = networks + mediad if split_names(methods) else mediad + networks
    references = named_pipelines("clinical,demographics,voxels,pearson+svm,tangent+svm", None, settings)
    if split_names(methods):
        require_inputs(cohort, networks)
    pipelines = [pipeline for pipeline in papers + references if cohort.has_any(pipeline.needed_columns(cohort)).any()]
    if not pipelines:
        raise InputError(
            f"{cohort.path}: nothing to predict from. Add a t1w or timeseries column, or clinical fields; "
            "`neurocause check` shows how each column is used."
        )
    return pipelines


def scan_columns(pipelines: Sequence[Pipeline]) -> list[str]:
    return list(dict.fromkeys(column for pipeline in pipelines for column in pipeline.scan_columns))


def require_inputs(cohort: Cohort, pipelines: Sequence[Pipeline]) -> None:
    for pipeline in parts(pipelines):
        if not cohort.has_any(pipeline.needed_columns(cohort)).any():
            fields = "age or sex" if pipeline.model == "demographics" else "clinical fields"
            reasons = "".join(f" Left out: {reason}." for reason in cohort.excluded["reason"].unique()[:3])
            raise InputError(
                f"{cohort.path}: {pipeline.name} needs {[*pipeline.scan_columns, fields][0]}, and no row has any "
                f"that is usable. Add it, or choose another --model.{reasons}"
            )


def served(cohort: Cohort, pipelines: Sequence[Pipeline], trained_on: Cohort | None = None) -> Cohort:
    """Leave out the rows that no pipeline on scans can take, so that references are tested on the same people."""
    on_scans = [pipeline for pipeline in parts(pipelines) if pipeline.scan_columns]
    if not on_scans:
        return cohort
    columns = scan_columns(on_scans)
    taken = np.any([pipeline.rows(cohort, pipeline.fields(trained_on or cohort)) for pipeline in on_scans], axis=0)
    cohort = cohort.without(~taken, f"no {' or '.join(columns)}")
    for column in columns:
        if needing := [p.family for p in on_scans if column in p.scan_columns and "summary" not in p.kind.also]:
            reason = f"no usable {column}: left out of {some(dict.fromkeys(needing), 3)} only"
            cohort = cohort.noting(dict.fromkeys(cohort.rows.index[~cohort.has(column)], reason))
    return cohort


def parts(pipelines: Sequence[Pipeline]) -> list[Pipeline]:
    return distinct([part for pipeline in pipelines for part in pipeline.parts])


def distinct(pipelines: Sequence[Pipeline]) -> list[Pipeline]:
    return list({pipeline.name: pipeline for pipeline in pipelines}.values())
