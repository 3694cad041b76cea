"""From a request to a checked cohort and its pipelines, before any long computation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import ANATOMY, EVERY_MAP
from neurocause.cohort.head_size import hippocampal
from neurocause.cohort.outcome_reading import require_follow_up
from neurocause.cohort.questions import require_answers
from neurocause.connectivity.methods import METHODS
from neurocause.errors import InputError
from neurocause.evaluation import external as externals
from neurocause.evaluation.probes import can_train
from neurocause.evaluation.questions import labelled, leaks_by_fold, open_questions
from neurocause.evaluation.splits import is_enough_in_every_fold, require_enough_for_folds
from neurocause.evaluation.usable import drop_unusable_rows
from neurocause.features.dataset import RECORD, SERIES
from neurocause.features.inputs import GIVEN, MATRICES, file_inputs, with_own_files
from neurocause.features.opening import CohortSource, loaded, with_ready_scans
from neurocause.models.own.entries import as_entries, without_estimators
from neurocause.models.predictor import BasePredictor, Predictor
from neurocause.settings import Settings
from neurocause.study.catalogue import build, check_estimator_settings
from neurocause.study.pipelines import (
    Models,
    Names,
    PipelineSpec,
    choose_methods,
    distinct,
    named_pipelines,
    split_names,
)
from neurocause.study.sweeps import with_sweeps
from neurocause.summaries.summarizer import Summarizer

REFERENCES = ("clinical", "demographics", "voxels", "pearson+svm", "tangent+svm", f"{GIVEN}+svm")
_NARROW = ("demographics", "hippocampus")  # references that read a part of what another reads


@dataclass(frozen=True)
class Request:
    """What a user asks `evaluate` or `train` for."""

    models: Models = None
    methods: Names = None
    classes: Names = None
    sweeps: Sequence[str] = ()

    @property
    def stored_models(self) -> Models:
        """`models` for run.json."""
        entries = as_entries(self.models)
        return self.models if entries is None else without_estimators(entries)

    def open(self, source: CohortSource, settings: Settings) -> Cohort:
        """Check the request and ask what must be asked, then open the labelled cohort with the scans that it needs."""
        check_estimator_settings(settings)
        choose_methods(self.methods, settings)
        Summarizer.of(settings)
        named = [_with_members(spec, _named_members(settings)) for spec in self.named(settings)]
        is_open = not named or any(spec.model == "ensemble" and not spec.members for spec in named)
        maps = [EVERY_MAP] if any(part.reads_grey(settings) for spec in named for part in spec.parts) else []
        scans = None if is_open else _inputs(named) + maps
        cohort, classes = loaded(source, settings, scans), split_names(self.classes)
        known = labelled(with_own_files(cohort, []), classes, settings)
        require_answers(cohort.path, open_questions(known, *leaks_by_fold(known, settings)))
        return labelled(with_ready_scans(cohort, settings, scans), classes, settings)

    def named(self, settings: Settings, cohort: Cohort | None = None) -> list[PipelineSpec]:
        """In a `cohort` with no column of files, a bare `rf` reads the clinical fields, or else the blocks."""
        table = ""
        if cohort and not {*file_inputs(cohort.schema), MATRICES} & {*cohort.schema.columns, *cohort.rows}:
            has_fields = set(cohort.schema.clinical_columns) & set(cohort.schema.features)
            table = "clinical" if has_fields else "+".join(cohort.schema.blocks)
        return named_pipelines(self.models, self.methods, settings, table)

    def specs(self, cohort: Cohort, settings: Settings) -> list[PipelineSpec]:
        """Those named; or else the default ones, led by their ensemble, which is also what `train` fits."""
        specs, members = self.named(settings, cohort), _named_members(settings)
        if not specs or (not members and any(spec.model == "ensemble" and not spec.members for spec in specs)):
            defaults = self._defaults(cohort, settings)
            # One HGNN is enough.
            spare = [s for s in defaults if s.model == "hgnn"][1:] + [s for s in defaults if s.model in _NARROW]
            members = members or [spec for spec in defaults if spec not in spare]
            has_ensemble = len(members) > 1 and settings.preset != "paper"
            specs = specs or ([PipelineSpec("ensemble", "ensemble"), *defaults] if has_ensemble else defaults)
        specs = [_with_members(spec, members) for spec in specs]
        parts = [part for spec in specs for part in spec.parts]
        _require_inputs(cohort, parts)
        if settings.llm and not any(part.kind.reads("summary") for part in parts):
            raise InputError("--llm has no effect here: only mediad reads summaries, and it needs volumes.")
        return with_sweeps([spec.suited(cohort, settings) for spec in specs], self.sweeps, settings)

    def _defaults(self, cohort: Cohort, settings: Settings) -> list[PipelineSpec]:
        """Each paper's pipeline that the cohort allows, then the references."""
        only_matrices = cohort.schema.matrices and cohort.has(MATRICES).any() and not cohort.has(SERIES).any()
        methods = split_names(self.methods) or ([GIVEN] if only_matrices else [])
        networks, mediad = (named_pipelines(model, methods, settings) for model in ("hgnn", "mediad"))
        papers = networks + mediad if split_names(self.methods) else mediad + networks
        if split_names(self.methods):
            _require_inputs(cohort, networks)
        specs = distinct(papers + named_pipelines(REFERENCES, None, settings) + _other_inputs(cohort, settings))
        if not (specs := [spec for spec in specs if cohort.has_any(spec.needed_columns(cohort)).any()]):
            raise InputError(
                f"{cohort.path}: nothing to predict from. Add a t1w or timeseries column, or clinical fields; "
                "`neurocause check` shows how each column is used."
            )
        # If none can be trained, the first stays, and its training says what is wrong.
        return [
            spec for spec in specs if RECORD not in spec.inputs[:1] or can_train(cohort, spec.needed_columns(cohort))
        ] or specs[:1]


@dataclass(frozen=True)
class Plan:
    """The rows and the pipelines of a run. The first pipeline is the primary one.

    `unshared` are the columns that are not used because the `external` cohort lacks them.
    """

    cohort: Cohort
    specs: list[PipelineSpec]
    predictors: dict[str, BasePredictor]
    external: Cohort | None = None
    unshared: Sequence[str] = ()

    @classmethod
    def of(cls, cohort: Cohort, specs: list[PipelineSpec], settings: Settings) -> "Plan":
        predictors = {spec.name: spec.predictor(cohort, settings) for spec in specs}
        for part in (part for each in predictors.values() for part in each.parts):
            part.estimator.require_task(cohort.task, part.name)
        return cls(drop_unusable_rows(cohort, list(predictors.values())), specs, predictors)

    @classmethod
    def with_external(cls, cohort: Cohort, source: CohortSource, request: Request, settings: Settings) -> "Plan":
        """Only what both cohorts have is used, apart from the scans of a pipeline that is named."""
        inputs = _inputs(request.specs(cohort, settings))
        external = externals.open_external(source, cohort, inputs, split_names(request.classes), settings)
        needed = [name for spec in request.named(settings) for part in spec.parts for name in part.inputs[:1]]
        cohort = cohort.ignoring(unshared := externals.unshared_columns(cohort, external, needed), externals.NOT_SHARED)
        plan = cls.of(cohort, request.specs(cohort, settings), settings)
        externals.require_testable(cohort, external, list(plan.predictors.values()))
        return replace(
            plan, external=drop_unusable_rows(external, list(plan.predictors.values()), cohort), unshared=unshared
        )

    @property
    def primary(self) -> BasePredictor:
        return self.predictors[self.specs[0].name]

    def require_enough_for_folds(self, settings: Settings) -> None:
        for name, spec in {part.inputs[0]: part for each in self.specs for part in each.parts}.items():
            columns = self.cohort.schema.target_columns if name == RECORD else spec.needed_columns(self.cohort)
            require_enough_for_folds(self.cohort, self.cohort.has_any(columns), settings, name)
        require_follow_up(self.cohort)

    def single_inputs(self, settings: Settings) -> dict[str, Predictor]:
        """For each block and kind of scan, the first pipeline that reads only it, or else a simple one."""
        simple = [*named_pipelines(REFERENCES[::-1], None, settings), *_other_inputs(self.cohort, settings)]
        found: dict[str, Predictor] = {}
        for spec in [*(part for each in self.specs for part in each.parts), *simple]:
            name = spec.inputs[0]
            is_single = spec.inputs == (name,) and name not in (RECORD, *found) and not spec.kind.reads("blocks")
            if is_single and spec.model not in _NARROW and _has_enough(self.cohort, spec, settings):
                found[name] = spec.part(self.cohort, settings)
        return found

    def table(self) -> pd.DataFrame:
        """An `Evaluation`'s `pipelines`."""
        references = (*REFERENCES, *_NARROW, f"{ANATOMY}+logistic", f"{ANATOMY}+linear")
        roles = ["variant" if s.changes else "reference" if s.name in references else "other" for s in self.specs]
        columns = {
            "role": ["primary", *roles[1:]],
            "model": [spec.model for spec in self.specs],
            "method": [spec.method if spec.inputs in ((SERIES,), (MATRICES,)) else None for spec in self.specs],
            "family": [spec.family for spec in self.specs],
            "changes": [spec.changes for spec in self.specs],
            "members": [[member.name for member in spec.members] for spec in self.specs],
        }
        return pd.DataFrame(columns, index=list(self.predictors))


def _inputs(specs: Sequence[PipelineSpec]) -> list[str]:
    return [name for spec in specs for part in spec.parts for name in part.inputs]


def _other_inputs(cohort: Cohort, settings: Settings) -> list[PipelineSpec]:
    """A linear model of each block and further kind of file, where enough people have it; the hippocampi too."""
    files = [name for name in file_inputs(cohort.schema) if name not in ("t1w", "bold", SERIES, MATRICES)]
    names = [f"{name}+{'linear' if cohort.schema.outcome else 'logistic'}" for name in [*cohort.schema.blocks, *files]]
    names += ["hippocampus"] if hippocampal(cohort.schema.blocks.get(ANATOMY, [])) else []
    specs = named_pipelines(names, None, settings)
    return [spec for spec in specs if _has_enough(cohort, spec, settings)]


def _has_enough(cohort: Cohort, spec: PipelineSpec, settings: Settings) -> bool:
    """Whether every fold would train on enough of each class who have its input."""
    return is_enough_in_every_fold(cohort, cohort.has_any(spec.needed_columns(cohort)), settings)


def _require_inputs(cohort: Cohort, specs: Sequence[PipelineSpec]) -> None:
    known = [*cohort.schema.blocks, *file_inputs(cohort.schema)]
    for spec in specs:
        if unknown := [name for name in spec.inputs if name not in (RECORD, *known)]:
            raise InputError(
                f"{cohort.path}: there is no method, block or column of files called {unknown[0]}, as in {spec.name}. "
                f"Choose from: {', '.join(['clinical', *cohort.schema.blocks, *METHODS, GIVEN])}."
            )
        if spec.kind.needs == "volume" and spec.inputs[0] not in cohort.schema.volume_columns:
            raise InputError(f"{cohort.path}: {spec.model} reads volumes, and {spec.inputs[0]} holds none.")
        if not cohort.has_any(spec.needed_columns(cohort)).any():
            fields = "age or sex" if spec.model == "demographics" else "clinical fields"
            needed = fields if spec.inputs[0] == RECORD else spec.inputs[0]
            reasons = "".join(f" Left out: {reason}." for reason in cohort.excluded["reason"].unique()[:3])
            raise InputError(
                f"{cohort.path}: {spec.name} needs {needed}, and no row has any "
                f"that is usable. Add it, or choose another --model.{reasons}"
            )


def _named_members(settings: Settings) -> list[PipelineSpec]:
    names = build("ensemble", settings).members
    if "ensemble" in map(str.casefold, names):
        raise InputError("Setting ensemble.members: an ensemble cannot be its own member.")
    return distinct([part for spec in named_pipelines(names, None, settings) for part in spec.parts])


def _with_members(spec: PipelineSpec, members: Sequence[PipelineSpec]) -> PipelineSpec:
    return replace(spec, members=tuple(members)) if spec.model == "ensemble" and not spec.members else spec
