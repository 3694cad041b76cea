"""Which pipelines run: a model, on a method's networks where it takes networks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import SCAN_COLUMNS
from neurocause.connectivity.methods import METHODS
from neurocause.errors import InputError
from neurocause.settings import Settings
from neurocause.study.catalogue import MODELS

Names = str | Sequence[str] | None
DEMOGRAPHICS = ("age", "sex", "gender")
REFERENCES = ("demographics", "clinical", "voxels", "pearson+svm", "tangent+svm")
_SCAN_COLUMN = {"graph": "timeseries", "edges": "timeseries", "volume": "t1w", "visit": "t1w"}


@dataclass(frozen=True)
class Pipeline:
    """`changes` are settings of the model in which a sweep makes this pipeline differ."""

    model: str
    method: str | None = None
    changes: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        changes = ",".join(f"{key}={str(value).lower()}" for key, value in self.changes.items())
        return self.family + (f"[{changes}]" if changes else "")

    @property
    def family(self) -> str:
        return f"{self.method}+{self.model}" if self.method else self.model

    @property
    def takes(self) -> str:
        return MODELS[self.model].takes

    @property
    def scan_column(self) -> str | None:
        return _SCAN_COLUMN.get(self.takes)

    def fields(self, cohort: Cohort) -> list[str]:
        if self.takes not in ("record", "visit"):
            return []
        return [name for name in cohort.schema.features if self.model != "demographics" or name in DEMOGRAPHICS]

    def rows(self, cohort: Cohort) -> np.ndarray:
        """The rows that this pipeline is trained and tested on."""
        return cohort.has(self.scan_column) if self.scan_column else np.ones(len(cohort.rows), dtype=bool)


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
        if Pipeline(model).scan_column == "timeseries":
            pipelines += [Pipeline(model, each) for each in choose_methods(method or methods, settings)]
        elif method:
            raise InputError(f"{model} does not take networks, so there is no pipeline {name}.")
        else:
            pipelines.append(Pipeline(model))
    if pipelines and split_names(methods) and not any(pipeline.method for pipeline in pipelines):
        raise InputError("--method has no effect on these models. Add hgnn, svm, rf or logistic to --model.")
    return distinct(pipelines)


def default_pipelines(cohort: Cohort, methods: Names, settings: Settings) -> list[Pipeline]:
    """Each paper's pipeline that the cohort allows, then the references. The first is `train`'s default."""
    networks = [Pipeline("hgnn", method) for method in choose_methods(methods, settings)]
    papers = [*networks, Pipeline("mediad")] if split_names(methods) else [Pipeline("mediad"), *networks]
    references = named_pipelines("clinical,demographics,voxels,pearson+svm,tangent+svm", None, settings)
    if split_names(methods):
        require_inputs(cohort, networks)
    pipelines = [pipeline for pipeline in papers + references if _has_inputs(cohort, pipeline)]
    if not pipelines:
        raise InputError(
            f"{cohort.path}: nothing to predict from. Add a t1w or timeseries column, or clinical fields; "
            "`neurocause check` shows how each column is used."
        )
    return pipelines


def scan_columns(pipelines: Sequence[Pipeline]) -> list[str]:
    return [column for column in SCAN_COLUMNS if any(pipeline.scan_column == column for pipeline in pipelines)]


def require_inputs(cohort: Cohort, pipelines: Sequence[Pipeline]) -> None:
    for pipeline in pipelines:
        if not _has_inputs(cohort, pipeline):
            fields = "age or sex" if pipeline.model == "demographics" else "clinical fields"
            reasons = "".join(f" Left out: {reason}." for reason in cohort.excluded["reason"].unique()[:3])
            raise InputError(
                f"{cohort.path}: {pipeline.name} needs {pipeline.scan_column or fields}, and no row has any that "
                f"is usable. Add it, or choose another --model.{reasons}"
            )


def distinct(pipelines: Sequence[Pipeline]) -> list[Pipeline]:
    return list({pipeline.name: pipeline for pipeline in pipelines}.values())


def _has_inputs(cohort: Cohort, pipeline: Pipeline) -> bool:
    columns = [pipeline.scan_column] if pipeline.scan_column else pipeline.fields(cohort)
    return any(cohort.has(column).any() for column in columns)
