"""Methods and models by name, built with the user's settings."""

from dataclasses import dataclass, fields
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model

from neurocause.connectivity.methods import METHODS
from neurocause.devices import resolve_device
from neurocause.errors import InputError
from neurocause.models import hgnn
from neurocause.models.base import Classifier
from neurocause.models.boosting import Boosting
from neurocause.models.comparators import ordinal, plain
from neurocause.models.comparators.chebconv import ChebConv
from neurocause.models.comparators.medblip import MedBLIP
from neurocause.models.comparators.neurosymad import NeuroSymAD
from neurocause.models.ensemble import Ensemble
from neurocause.models.forest import Forest
from neurocause.models.linear import SVM, Logistic
from neurocause.models.mediad import classifier as mediad
from neurocause.models.references import Clinical, FieldBoosting, FieldForest, FieldSVM
from neurocause.settings import Settings, reworded

_MULTIMODAL = ("record", "summary", "network", "blocks", "tissues", "grey")


@dataclass(frozen=True)
class ModelKind:
    """A classifier, the inputs that it needs and that it can also use, and the paper's settings for it.

    An input is a `network`, a `volume`, the `record`, its `summary` or all `blocks`; an ensemble's are its `members`.
    One that needs only `features` takes any input as numbers, and tables through `on_fields` if that is another class.
    A model with one penalty `stacks_inputs`: it is fitted to each by itself, or a wide one would drown a narrow one.
    """

    classifier: type[Classifier]
    needs: str = "features"
    also: tuple[str, ...] = ()
    on_fields: type[Classifier] | None = None
    stacks_inputs: bool = False
    paper: dict[str, Any] | None = None

    def reads(self, name: str) -> bool:
        return name in (self.needs, *self.also)


MODELS = {
    "hgnn": ModelKind(hgnn.HGNN, "network", paper=hgnn.PAPER),
    "svm": ModelKind(SVM, on_fields=FieldSVM, stacks_inputs=True, paper={"C": 1.0}),
    "rf": ModelKind(Forest, on_fields=FieldForest),
    "boosting": ModelKind(Boosting, on_fields=FieldBoosting),
    "logistic": ModelKind(Logistic, on_fields=Clinical, stacks_inputs=True),
    "linear": ModelKind(Logistic, on_fields=Clinical, stacks_inputs=True),  # its name for any task
    "mediad": ModelKind(mediad.MediAD, "volume", _MULTIMODAL, paper=mediad.PAPER),
    "mediad-attention": ModelKind(mediad.AttentionMediAD, "volume", _MULTIMODAL, paper=mediad.PAPER),
    "voxels": ModelKind(Logistic, "volume"),
    "clinical": ModelKind(Clinical, "record"),
    "demographics": ModelKind(Clinical, "record"),
    "hippocampus": ModelKind(Logistic, on_fields=Clinical),
    "resnet": ModelKind(plain.ResNet, "volume", paper={"width": 64}),
    "vit": ModelKind(plain.ViT, "volume"),
    "orcnn": ModelKind(ordinal.ORCNN, "volume"),
    "adrank": ModelKind(ordinal.ADRank, "volume"),
    "corf": ModelKind(ordinal.CORF, "volume"),
    "hope": ModelKind(ordinal.HOPE, "volume"),
    "neurosymad": ModelKind(NeuroSymAD, "volume", ("record",)),
    "chebconv": ModelKind(ChebConv, "record"),
    "medblip": ModelKind(MedBLIP, "volume", ("record",)),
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
        arguments |= MODELS[name].paper or {}
    shared = {"random_state": settings.seed, "device": _device(settings)}
    own: dict[str, Any] = {f.name: (f.type, f.default) for f in fields(estimator) if f.name not in shared}
    checker = create_model(name, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **own)
    try:
        checked = checker(**arguments | settings.estimators.get(name, {}) | (changes or {}))
    except ValidationError as error:
        raise reworded(error, f"Setting {name}.", checker) from None
    return estimator(**dict(checked), **{f.name: shared[f.name] for f in fields(estimator) if f.name in shared})


def check_estimator_settings(settings: Settings) -> None:
    _device(settings)
    for name in settings.estimators:
        if name not in METHODS and name not in MODELS:
            raise InputError(
                f"The config section [{name}] does not exist. Choose from: {', '.join([*METHODS, *MODELS])}."
            )
        build(name, settings)


def _device(settings: Settings) -> str:
    """A cluster's workers may have a GPU that the machine which runs the command lacks."""
    return settings.device if settings.scheduler and settings.device != "auto" else str(resolve_device(settings.device))
