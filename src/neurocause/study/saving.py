"""Saving and opening a model, with the kinds of method, classifier and input that the registries list."""

from pathlib import Path

from neurocause.connectivity.methods import METHODS
from neurocause.encoding import Codec
from neurocause.features.extractor import Extractor
from neurocause.features.inputs import INPUTS
from neurocause.persistence import store
from neurocause.persistence.tags import TAGS
from neurocause.prediction.model import Model
from neurocause.study.catalogue import MODELS


def model_codec() -> Codec:
    """What a registry lists is tagged with its name there, which users type and which so cannot change."""
    methods = {f"method {name}": method for name, method in METHODS.data.items()}
    models = {f"model {name}": kind.source for name, kind in MODELS.items()}
    on_fields = {f"model {name} on fields": kind.on_fields for name, kind in MODELS.items() if kind.on_fields}
    extractors = {f"input {name}": kind for name, kind in INPUTS.items() if issubclass(kind, Extractor)}
    return Codec({**TAGS, **methods, **models, **on_fields, **extractors})


def load_model(folder: str | Path) -> Model:
    """Open a `folder` that `train` wrote, with this release or an earlier one."""
    return store.load(Path(folder), model_codec())
