"""MediAD as a scikit-learn classifier."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from neurocause.errors import InputError
from neurocause.models.base import Targets
from neurocause.models.fields import Fields
from neurocause.models.hgnn import GraphInputs
from neurocause.models.linear import Folds
from neurocause.models.mediad.gaps import keep_rates
from neurocause.models.mediad.network import MediADNet
from neurocause.models.mediad.textual import Vocabulary
from neurocause.models.mediad.visual import VolumeInputs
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
    "tissue_maps": False,
    "patch_weights": False,
    "noise": 1.0,
    "field_dropout": 0.0,
    "input_dropout": 0.0,
    "epochs": 100,
    "patience": 20,
    "batch_size": 64,
    "tolerance": 0.0,
    "learning_rate": 5e-5,
}
Rate = Annotated[float, Field(ge=0, le=0.5)]


@dataclass(eq=False, repr=False)
class MediAD(NeuralClassifier):
    """Classifies `Visits` from their volumes, records and summaries. docs/commands.md lists the settings."""

    width: PositiveInt = 32
    heads: PositiveInt = 2
    channels: PositiveInt = 4
    visual_tokens: PositiveInt = 8
    visual_blocks: PositiveInt = 1
    text_blocks: PositiveInt = 1
    multimodal_blocks: PositiveInt = 1
    tissue_maps: bool = True
    patch_weights: bool = True
    summaries: bool = True
    word_tokens: bool = False
    fusion_residual: bool = True
    front_door: Literal["monte-carlo", "attention", "none"] = "monte-carlo"
    tau: NonNegativeFloat = 5e-4
    noise: NonNegativeFloat = 0.1
    side_heads: bool = True
    ordinal: bool = False
    dropout: Rate = 0.1
    field_dropout: Rate = 0.03
    input_dropout: Rate = 0.3
    epochs: PositiveInt = 8
    patience: PositiveInt = 4
    tolerance: NonNegativeFloat = 0.05
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.1
    warmup: Share = 0.1
    cosine: bool = True
    inner_folds: Folds = 5
    device: str = "cpu"
    random_state: int = 0

    def _prepare(self, X: Visits, targets: Targets) -> None:
        if self.width % self.heads:
            raise InputError(f"mediad's width ({self.width}) must be a multiple of its heads ({self.heads}).")
        self.volumes_ = VolumeInputs.fit(X, targets.weights, self.tissue_maps)
        self.fields_ = Fields.fit(X.record, targets)
        self.vocabulary_ = Vocabulary.fit(X.summaries, targets) if self.summaries and X.summaries else None
        self.graphs_ = None
        if X.networks is not None and X.has_network.any():
            self.graphs_ = GraphInputs.fit(X.networks, targets.weights * X.has_network)
        record = self._record_arrays(X)
        present = np.hstack([record["has"], record["recorded"]])
        present[:, 1] = True  # the record as a whole follows from its fields
        self.keep_rates_ = keep_rates(present, targets.labels, targets.weights)

    def _record_arrays(self, X: Visits) -> dict[str, np.ndarray]:
        numbers, has_number = self.fields_.numbers(X.record)
        codes = self.fields_.codes(X.record)
        arrays = {"numbers": numbers.astype(np.float32), "codes": codes}
        recorded = np.hstack([has_number, codes > 0])
        if self.vocabulary_ is not None:
            arrays["words"] = self.vocabulary_.encode(X.summaries or [[]] * len(X), self.fields_.names)
            recorded = np.hstack([recorded, arrays["words"][:, recorded.shape[1] :, 0] > 0])
        has_network = X.has_network & (self.graphs_ is not None)
        return arrays | {
            "recorded": recorded,
            "has": np.column_stack([X.has_volume, recorded.any(axis=1), has_network]),
        }

    def _encode(self, X: Visits) -> Batch:
        arrays = self._record_arrays(X) | {"volumes": self.volumes_(X)}
        batch = {name: torch.from_numpy(values) for name, values in arrays.items()}
        if self.graphs_ is not None:
            absent = np.full((len(X), self.graphs_.regions, self.graphs_.regions), np.nan)
            batch |= self.graphs_(absent if X.networks is None else X.networks)
        return batch

    def _build(self) -> Net:
        return MediADNet(self)


@dataclass(eq=False, repr=False)
class AttentionMediAD(MediAD):
    """The paper's † variant."""

    front_door: Literal["monte-carlo", "attention", "none"] = "attention"
