"""From the names that a user gives, such as `pearson+svm` or `clinical+csf+logistic`, to predictors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import ANATOMY
from neurocause.connectivity.methods import METHODS
from neurocause.errors import InputError, some
from neurocause.evaluation.questions import leaks_by_fold
from neurocause.features.blocks import BlockTransformer
from neurocause.features.dataset import RECORD, SERIES
from neurocause.features.inputs import GIVEN, MATRICES, file_inputs
from neurocause.features.networks import NetworkTransformer
from neurocause.features.tables import FieldTransformer
from neurocause.features.transformer import Transformer
from neurocause.features.volumes import TissueTransformer, further_grey_maps
from neurocause.models.adapter import OWN, AdaptedClassifier
from neurocause.models.own.entries import as_entries, split_entry
from neurocause.models.predictor import BasePredictor, Predictor
from neurocause.models.stacking import StackedPredictor
from neurocause.settings import Settings
from neurocause.study.catalogue import MODELS, ModelKind, build
from neurocause.summaries.summarizer import Summarizer

Names = str | Sequence[str] | None
# Or, by name: an estimator, a pair of inputs and an estimator, or one of our pipelines.
Models = Names | Mapping[str, Any]


@dataclass(frozen=True)
class PipelineSpec:
    """A pipeline as it is asked for: a `model` of the catalogue, or a user's `estimator`, on some `inputs`.

    `family` is its name without the `changes` of settings by which a sweep makes it differ. `method` gives its
    networks. `members` are an ensemble's.
    """

    family: str
    model: str
    inputs: tuple[str, ...] = ()
    method: str | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    members: tuple["PipelineSpec", ...] = ()
    estimator: Any = field(default=None, repr=False)

    @property
    def name(self) -> str:
        changes = ",".join(f"{key}={str(value).lower()}" for key, value in self.changes.items())
        return f"{self.family}[{changes}]" if changes else self.family

    @property
    def kind(self) -> ModelKind:
        return ModelKind(AdaptedClassifier) if self.model == OWN else MODELS[self.model]

    @property
    def parts(self) -> Sequence["PipelineSpec"]:
        return self.members or [self]

    def needed_columns(self, cohort: Cohort) -> list[str]:
        """Training needs a value in one of these."""
        first = self.inputs[0]
        if first == MATRICES and not cohort.schema.matrices:  # a field may have that name
            return []
        return self._record(cohort) if first == RECORD else cohort.schema.blocks.get(first, [first])

    def reads_grey(self, settings: Settings) -> bool:
        return self.kind.reads("grey") and self.inputs[0] == "t1w" and settings.preset != "paper"

    def suited(self, cohort: Cohort, settings: Settings) -> "PipelineSpec":
        """MediAD does without networks where the cohort has none, and reads its grey-matter maps where it has some."""
        inputs = tuple(name for name in self.inputs if name not in (SERIES, MATRICES) or cohort.has(name).any())
        spec = self if inputs == self.inputs else replace(self, method=None)
        inputs += further_grey_maps(cohort) if self.reads_grey(settings) else ()
        return replace(spec, inputs=inputs, members=tuple(member.suited(cohort, settings) for member in self.members))

    def predictor(self, cohort: Cohort, settings: Settings) -> BasePredictor:
        if self.members:
            members = [member.part(cohort, settings) for member in self.members]
            return StackedPredictor(members, build(self.model, settings), self.name)
        return self.part(cohort, settings)

    def part(self, cohort: Cohort, settings: Settings) -> Predictor:
        """The predictor of one that is no ensemble."""
        names = [*self.inputs, *cohort.schema.blocks] if self.kind.reads("blocks") else self.inputs
        inputs = {name: self._transformer(name, cohort, settings) for name in names}
        scans = [name for name, each in inputs.items() if each.is_scan]
        if self.kind.needs == "features" and scans and len(inputs) > 1:
            raise InputError(f"{self.name} cannot read {scans[0]} beside other inputs. Join them in an ensemble.")
        if self.model == OWN:
            columns = tuple(name for each in inputs.values() for name in each.fields)
            return Predictor(AdaptedClassifier(self.estimator, columns, random_state=settings.seed), inputs, self.name)
        estimator = build(self.model, settings, self.changes, cohort.schema.staged, on_fields=not scans)
        if estimator.is_ordinal and not cohort.schema.outcome and not cohort.schema.ordered:
            raise InputError(
                f"{self.name} needs the order of the classes. Give it with --classes, the healthiest first."
            )
        return Predictor(estimator, inputs, self.name)

    def _record(self, cohort: Cohort) -> list[str]:
        schema = cohort.schema
        if self.model == "demographics":
            return [name for name in schema.features if name in schema.demographics]
        return [name for name in schema.clinical_columns if self.kind.reads("summary") or name in schema.features]

    def _transformer(self, name: str, cohort: Cohort, settings: Settings) -> Transformer:
        if name == SERIES:
            return NetworkTransformer(build(str(self.method), settings), len(cohort.schema.regions))
        if name in cohort.schema.blocks:
            block = BlockTransformer.for_cohort(cohort, name, settings)
            return block.of_hippocampi(name) if self.model == "hippocampus" else block
        if name == "t1w" and self.kind.reads("tissues"):
            return TissueTransformer.for_cohort(cohort, name, settings)
        if name != RECORD:
            return file_inputs(cohort.schema)[name].for_cohort(cohort, name, settings)
        fields = self._record(cohort)
        declared = [name for name in fields if name in cohort.schema.declared_features]
        summarizer = Summarizer.of(settings) if self.kind.reads("summary") else None
        withheld = leaks_by_fold(cohort, settings)[0] if summarizer and summarizer.llm else []
        return FieldTransformer(tuple(fields), tuple(declared), summarizer, tuple(withheld))


def split_names(names: Names) -> list[str]:
    parts = names.split(",") if isinstance(names, str) else names or []
    if not all(isinstance(part, str) for part in parts):
        raise InputError('Expected names. Give an estimator under a name of its own: {"mine": estimator}.')
    return list(dict.fromkeys(part.strip() for part in parts if part.strip()))


def choose_methods(names: Names, settings: Settings, default: str = "") -> list[str]:
    methods, known = [name.lower() for name in split_names(names)], [*METHODS, GIVEN, "all"]
    if unknown := [name for name in methods if name not in known]:
        raise InputError(f"There is no method {', '.join(unknown)}. Choose from: {', '.join(known)}.")
    if "all" in methods:
        return list(METHODS)
    return methods or ["braingan-paper" if settings.preset == "paper" else default or settings.default_method]


def named_pipelines(models: Models, methods: Names, settings: Settings, table: str = "") -> list[PipelineSpec]:
    """The pipelines that `--model` names. One with no input before it reads the `table`, or else each method."""
    if (entries := as_entries(models)) is not None:
        specs = [_own_spec(name, entry, methods, settings, table) for name, entry in entries.items()]
    else:
        names = split_names(cast(Names, models))
        specs = [spec for name in names for spec in _specs(name.lower(), methods, settings, table)]
    has_networks = any(part.method or part.model == "ensemble" for spec in specs for part in spec.parts)
    if specs and split_names(methods) and not has_networks:
        raise InputError("--method has no effect on these models. Add hgnn, svm, rf, boosting or logistic to --model.")
    return distinct(specs)


def distinct(specs: Sequence[PipelineSpec]) -> list[PipelineSpec]:
    return list({spec.name: spec for spec in specs}.values())


def _own_spec(name: str, entry: Any, methods: Names, settings: Settings, table: str) -> PipelineSpec:
    if isinstance(entry, str):
        return replace(_specs(entry.lower(), methods, settings, table)[0], family=name)
    sources, estimator = split_entry(name, entry)
    return replace(_on_inputs(sources, OWN), family=name, estimator=estimator)


def _specs(name: str, methods: Names, settings: Settings, table: str) -> list[PipelineSpec]:
    *sources, model = (word.strip() for word in name.split("+"))
    if model not in MODELS:
        raise InputError(f"There is no model {model}. Choose from: {', '.join(MODELS)}.")
    kind = MODELS[model]
    if model == "hippocampus":
        return [PipelineSpec(name, model, (sources[0] if sources else ANATOMY,))]
    if table and kind.needs == "features" and not (sources or split_names(methods)):
        sources = table.split("+")
    if kind.needs == "network" or (kind.needs == "features" and sources in ([], ["all"])):
        return [_on_inputs([method], model) for method in choose_methods(sources or methods, settings)]
    if kind.needs == "features" and kind.stacks_inputs and len(sources) > 1:
        members = tuple(_on_inputs([source], model) for source in dict.fromkeys(sources))
        return [PipelineSpec("+".join([*sources, model]), "ensemble", members=members)]
    if kind.needs == "features":
        return [_on_inputs(sources, model)]
    if len(sources) > (1 if kind.needs == "volume" else 0):
        raise InputError(f"There is no pipeline {name}. Name {model} by itself.")
    spec = PipelineSpec("+".join([*sources, model]), model)
    inputs = (sources or [settings.visual_input]) if kind.needs == "volume" else []
    if kind.reads("network") and (settings.preset != "paper" or split_names(methods)):
        spec = replace(spec, method=choose_methods(methods, settings)[0])
        inputs.append(MATRICES if spec.method == GIVEN else SERIES)
    return [replace(spec, inputs=(*inputs, RECORD) if kind.reads("record") else tuple(inputs))]


def _on_inputs(sources: Sequence[str], model: str) -> PipelineSpec:
    """A source is `clinical`, a method, a block or a column of files."""
    methods = [source for source in sources if source in (*METHODS, GIVEN)]
    if SERIES in sources or len(methods) > 1:
        raise InputError(f"There is no pipeline {'+'.join([*sources, model])}. Name one method: {some(METHODS, 20)}.")
    inputs = {"clinical": RECORD, GIVEN: MATRICES} | dict.fromkeys(METHODS, SERIES)
    named = tuple(dict.fromkeys(inputs.get(source, source) for source in sources))
    return PipelineSpec("+".join([*sources, model]), model, named, next(iter(methods), None))
