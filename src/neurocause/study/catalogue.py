"""Methods and models by name, built with the user's settings."""

from dataclasses import dataclass, fields
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model

from neurocause.connectivity.methods import METHODS
from neurocause.errors import InputError
from neurocause.models.base import Classifier
from neurocause.models.boosting import Boosting
from neurocause.models.ensemble import Ensemble
from neurocause.models.forest import Forest
from neurocause.models.linear import SVM, Logistic
from neurocause.models.references import Clinical, FieldBoosting, FieldForest, FieldSVM
from neurocause.registry import resolved
from neurocause.settings import Settings, reworded

_HGNN, _MEDIAD = "neurocause.models.hgnn", "neurocause.models.mediad.classifier"
_COMPARATORS = "neurocause.models.comparators"
_MULTIMODAL = ("record", "summary", "network", "blocks", "tissues", "grey")


@dataclass(frozen=True)
class ModelKind:
    """A classifier, the inputs that it needs and that it can also use, and the paper's settings for it.

    An input is a `network`, a `volume`, the `record`, its `summary` or all `blocks`; an ensemble's are its `members`.
    One that needs only `features` takes any input as numbers, and tables through `on_fields` if that is another class.
    A model with one penalty `stacks_inputs`: it is fitted to each by itself, or a wide one would drown a narrow one.
    The class (`source`) and the settings of a neural network are given by their paths, so that torch loads only for it.
    """

    source: type[Classifier] | str
    needs: str = "features"
    also: tuple[str, ...] = ()
    on_fields: type[Classifier] | None = None
    stacks_inputs: bool = False
    paper: dict[str, Any] | str | None = None

    @property
    def classifier(self) -> type[Classifier]:
        return resolved(self.source)

    def reads(self, name: str) -> bool:
        return name in (self.needs, *self.also)


MODELS = {
    "hgnn": ModelKind(f"{_HGNN}:HGNN", "network", paper=f"{_HGNN}:PAPER"),
    "svm": ModelKind(SVM, on_fields=FieldSVM, stacks_inputs=True, paper={"C": 1.0}),
    "rf": ModelKind(Forest, on_fields=FieldForest),
    "boosting": ModelKind(Boosting, on_fields=FieldBoosting),
    "logistic": ModelKind(Logistic, on_fields=Clinical, stacks_inputs=True),
    "linear": ModelKind(Logistic, on_fields=Clinical, stacks_inputs=True),  # its name for any task
    "mediad": ModelKind(f"{_MEDIAD}:MediAD", "volume", _MULTIMODAL, paper=f"{_MEDIAD}:PAPER"),
    "mediad-attention": ModelKind(f"{_MEDIAD}:AttentionMediAD", "volume", _MULTIMODAL, paper=f"{_MEDIAD}:PAPER"),
    "voxels": ModelKind(Logistic, "volume"),
    "clinical": ModelKind(Clinical, "record"),
    "demographics": ModelKind(Clinical, "record"),
    "hippocampus": ModelKind(Logistic, on_fields=Clinical),
    "resnet": ModelKind(f"{_COMPARATORS}.plain:ResNet", "volume", paper={"width": 64}),
    "vit": ModelKind(f"{_COMPARATORS}.plain:ViT", "volume"),
    "orcnn": ModelKind(f"{_COMPARATORS}.ordinal:ORCNN", "volume"),
    "adrank": ModelKind(f"{_COMPARATORS}.ordinal:ADRank", "volume"),
    "corf": ModelKind(f"{_COMPARATORS}.ordinal:CORF", "volume"),
    "hope": ModelKind(f"{_COMPARATORS}.ordinal:HOPE", "volume"),
    "neurosymad": ModelKind(f"{_COMPARATORS}.neurosymad:NeuroSymAD", "volume", ("record",)),
    "chebconv": ModelKind(f"{_COMPARATORS}.chebconv:ChebConv", "record"),
    "medblip": ModelKind(f"{_COMPARATORS}.medblip:MedBLIP", "volume", ("record",)),
    "ensemble": ModelKind(Ensemble, "members"),
}


def build(
    name: str, settings: Settings, changes: dict[str, Any] | None = None, staged: bool = False, on_fields: bool = False
) -> Any:
    """The estimator called `name`: its defaults, then the preset, the user's settings and `changes`.

    `staged` says that the classes are stages of one disease, in order, and `on_fields` that it will read only tables.
    """
    estimator: Any = METHODS[name] if name in METHODS else MODELS[name].classifier
    if on_fields:
        estimator = MODELS[name].on_fields or estimator
    from_data = {"ordinal": staged, "tissue_maps": settings.visual_input == "t1w"}
    arguments: dict[str, Any] = {key: value for key, value in from_data.items() if hasattr(estimator, key)}
    if name in MODELS and settings.preset == "paper":
        arguments |= resolved(MODELS[name].paper) or {}
    shared: dict[str, Any] = {"random_state": settings.seed}
    if any(f.name == "device" for f in fields(estimator)):
        shared["device"] = _device(settings)
    own: dict[str, Any] = {f.name: (f.type, f.default) for f in fields(estimator) if f.name not in shared}
    checker = create_model(name, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **own)
    try:
        checked = checker(**arguments | settings.estimators.get(name, {}) | (changes or {}))
    except ValidationError as error:
        raise reworded(error, f"Setting {name}.", checker) from None
    return estimator(**dict(checked), **{f.name: shared[f.name] for f in fields(estimator) if f.name in shared})


def check_estimator_settings(settings: Settings) -> None:
    if settings.device.startswith("cuda"):
        _device(settings)
    for name in settings.estimators:
        if name not in METHODS and name not in MODELS:
            raise InputError(
                f"The config section [{name}] does not exist. Choose from: {', '.join([*METHODS, *MODELS])}."
            )
        build(name, settings)


def _device(settings: Settings) -> str:
    """A cluster's workers may have a GPU that the machine which runs the command lacks."""
    from neurocause.devices import resolve_device  # loads torch

    return settings.device if settings.scheduler and settings.device != "auto" else str(resolve_device(settings.device))
