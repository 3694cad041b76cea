"""MediAD as a scikit-learn classifier."""

from dataclasses import dataclass
from itertools import product
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from neurocause.errors import InputError
from neurocause.models.base import Targets
from neurocause.models.calibration import Calibration
from neurocause.models.fields import MIN_PARTICIPANTS, Fields
from neurocause.models.hgnn import GraphInputs
from neurocause.models.linear import Folds
from neurocause.models.mediad.gaps import keep_rates
from neurocause.models.mediad.network import MediADNet
from neurocause.models.mediad.textual import Vocabulary
from neurocause.models.mediad.visual import VolumeInputs
from neurocause.models.training import Batch, Net, NeuralClassifier, run_net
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
    "balanced": False,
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
    balanced: bool = True
    dropout: Rate = 0.1
    field_dropout: Rate = 0.03
    input_dropout: Rate = 0.3
    epochs: PositiveInt = 10
    patience: PositiveInt = 4
    tolerance: NonNegativeFloat = 0.08
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.1
    warmup: Share = 0.1
    cosine: bool = True
    inner_folds: Folds = 5
    device: str = "cpu"
    random_state: int = 0

    def _fit(self, X: Visits, targets: Targets) -> np.ndarray:
        """Scores mean less with fewer inputs, so each combination of inputs gets its own calibration."""
        validation = super()._fit(X, targets)
        data, nets = self._encode(X), list(self._nets())
        held = np.concatenate([held for _, held in targets.splits])
        self.calibrations_: dict[str, Calibration] = {}
        for inputs in map(torch.tensor, product([False, True], repeat=3)):
            complete = (data["has"] >= inputs).all(dim=1).numpy()[held]
            labels, weights = (values[complete] for values in targets.validation)
            if inputs.any() and np.bincount(labels, weights, len(self.classes_)).min() >= MIN_PARTICIPANTS:
                given = data | {"has": data["has"] & inputs}
                scores = [
                    run_net(net, given, rows, self.batch_size)
                    for net, (_, rows) in zip(nets, targets.splits, strict=True)
                ]
                # Those who have an input need not have the cohort's classes; the weights restore its shares.
                weights = weights * (self.shares_ * weights.sum() / np.bincount(labels, weights))[labels]
                self.calibrations_[_key(inputs)] = Calibration.fit(
                    np.concatenate(scores)[complete], labels, weights, self.shares_
                )
        return validation

    def _predict_proba(self, X: Visits) -> np.ndarray:
        data = self._encode(X)
        calibrations = [self.calibrations_.get(_key(has), self.calibration_) for has in data["has"]]
        return np.vstack(
            [calibrate(row[None]) for calibrate, row in zip(calibrations, self._mean_scores(data, len(X)), strict=True)]
        )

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


def _key(has: torch.Tensor) -> str:
    return "+".join(name for name, present in zip(("volume", "record", "network"), has, strict=True) if present)
