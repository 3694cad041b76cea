"""MediAD as a scikit-learn classifier."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from neurocause.errors import InputError
from neurocause.models.base import Targets
from neurocause.models.fields import Fields
from neurocause.models.linear import Folds
from neurocause.models.mediad.network import MediADNet
from neurocause.models.mediad.textual import Vocabulary
from neurocause.models.scaling import Scaling
from neurocause.models.training import Batch, Net, NeuralClassifier
from neurocause.models.visits import Visits
from neurocause.settings import Share

PAPER = {
    "width": 256,
    "heads": 8,
    "channels": 16,
    "visual_tokens": 64,
    "visual_blocks": 4,
    "text_blocks": 4,
    "multimodal_blocks": 2,
    "word_tokens": True,
    "fusion_residual": False,
    "side_heads": False,
    "ordinal": False,
    "flip": False,
    "noise": 1.0,
    "field_dropout": 0.0,
    "input_dropout": 0.0,
    "epochs": 100,
    "patience": 20,
    "batch_size": 64,
    "learning_rate": 5e-5,
}
Rate = Annotated[float, Field(ge=0, le=0.5)]


@dataclass(eq=False, repr=False)
class MediAD(NeuralClassifier):
    """Classifies `Visits` from their volumes, records and summaries. docs/commands.md lists the settings."""

    width: PositiveInt = 32
    heads: PositiveInt = 2
    channels: PositiveInt = 4
    visual_tokens: PositiveInt = 12
    visual_blocks: PositiveInt = 1
    text_blocks: PositiveInt = 1
    multimodal_blocks: PositiveInt = 1
    summaries: bool = True
    word_tokens: bool = False
    fusion_residual: bool = True
    front_door: bool = True
    tau: NonNegativeFloat = 5e-4
    noise: NonNegativeFloat = 0.1
    side_heads: bool = True
    ordinal: bool = False
    flip: bool = False
    dropout: Rate = 0.1
    field_dropout: Rate = 0.1
    input_dropout: Rate = 0.15
    epochs: PositiveInt = 16
    patience: PositiveInt = 8
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.1
    warmup: Share = 0.1
    cosine: bool = True
    inner_folds: Folds = 5
    device: str = "cpu"
    random_state: int = 0

    def _prepare(self, X: Visits, targets: Targets) -> None:
        if self.width % self.heads:
            raise InputError(f"mediad's width ({self.width}) must be a multiple of its heads ({self.heads}).")
        if X.volumes is None or not (scanned := X.volumes.any(axis=(1, 2, 3))).any():
            raise InputError("mediad needs T1 volumes to train on.")
        self.voxels_ = Scaling.fit(X.volumes, targets.weights * scanned, pooled=True)
        self.fields_ = Fields.fit(X.record, targets)
        self.vocabulary_ = Vocabulary.fit(X.summaries, targets) if self.summaries and X.summaries else None

    def _encode(self, X: Visits) -> Batch:
        numbers, has_number = self.fields_.numbers(X.record)
        codes = self.fields_.codes(X.record)
        # The CNN sees how a brain departs from the training mean; the shared anatomy would drown that.
        volumes = np.zeros((len(X), *self.voxels_.mean.shape), dtype=np.float16)
        has_volume = np.zeros(len(X), dtype=bool) if X.volumes is None else X.volumes.any(axis=(1, 2, 3))
        for row in np.flatnonzero(has_volume):
            volumes[row] = self.voxels_(X.volumes[row])  # type: ignore[index]
        arrays = {
            "volumes": volumes,
            "has_volume": has_volume,
            "numbers": numbers.astype(np.float32),
            "codes": codes,
            "recorded": np.hstack([has_number, codes > 0]),
        }
        if self.vocabulary_ is not None:
            arrays["words"] = self.vocabulary_.encode(X.summaries or [[]] * len(X), self.fields_.names)
        return {name: torch.from_numpy(values) for name, values in arrays.items()}

    def _build(self) -> Net:
        return MediADNet(self)
