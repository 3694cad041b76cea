"""Methods and models by name, built with the user's settings."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from pydantic import ConfigDict, ValidationError, create_model

from neurocause.connectivity.methods import METHODS
from neurocause.devices import resolve_device
from neurocause.errors import InputError
from neurocause.models import hgnn
from neurocause.models.base import Classifier
from neurocause.models.forest import Forest
from neurocause.models.linear import SVM, Logistic
from neurocause.models.mediad import classifier as mediad
from neurocause.models.references import Clinical
from neurocause.settings import Settings, explain


@dataclass(frozen=True)
class ModelKind:
    """A classifier, what it takes, and how the paper's preset changes it."""

    classifier: type[Classifier]
    takes: Literal["graph", "edges", "volume", "record", "visit"]
    paper: dict[str, Any] | None = None


MODELS = {
    "hgnn": ModelKind(hgnn.HGNN, "graph", hgnn.PAPER),
    "svm": ModelKind(SVM, "edges", {"C": 1.0}),
    "rf": ModelKind(Forest, "edges"),
    "logistic": ModelKind(Logistic, "edges"),
    "mediad": ModelKind(mediad.MediAD, "visit", mediad.PAPER),
    "voxels": ModelKind(Logistic, "volume"),
    "clinical": ModelKind(Clinical, "record"),
    "demographics": ModelKind(Clinical, "record"),
}


def build(name: str, settings: Settings, changes: dict[str, Any] | None = None, ordinal: bool = False) -> Any:
    """The estimator called `name`: its defaults, then the preset, the user's settings and `changes`."""
    estimator: Any = METHODS[name] if name in METHODS else MODELS[name].classifier
    arguments: dict[str, Any] = {"ordinal": ordinal} if hasattr(estimator, "ordinal") else {}
    if name in MODELS and settings.preset == "paper":
        arguments |= MODELS[name].paper or {}
    shared = {"random_state": settings.seed, "device": str(resolve_device(settings.device))}
    own: dict[str, Any] = {f.name: (f.type, f.default) for f in fields(estimator) if f.name not in shared}
    checker = create_model(name, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **own)
    try:
        checked = checker(**arguments | settings.estimators.get(name, {}) | (changes or {}))
    except ValidationError as error:
        raise explain(error, f"Setting {name}.", checker) from None
    return estimator(**dict(checked), **{f.name: shared[f.name] for f in fields(estimator) if f.name in shared})


def check_estimator_settings(settings: Settings) -> None:
    resolve_device(settings.device)
    for name in settings.estimators:
        if name not in METHODS and name not in MODELS:
            raise InputError(
                f"The config section [{name}] does not exist. Choose from: {', '.join([*METHODS, *MODELS])}."
            )
        build(name, settings)
