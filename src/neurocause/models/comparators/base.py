"""What the comparators share: their training settings, their inputs and a small CNN."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from neurocause.models.base import Targets
from neurocause.models.linear import Folds
from neurocause.models.mediad.visual import VolumeInputs, VolumeTokens
from neurocause.models.training import Batch, NeuralClassifier
from neurocause.models.visits import Visits
from neurocause.settings import Share


@dataclass(eq=False, repr=False)
class Comparator(NeuralClassifier):
    """Takes `Visits`. Classes are taken to be in order of severity."""

    width: PositiveInt = 32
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
        self.volumes_ = VolumeInputs.fit(X, targets.weights, tissue_maps=True)

    def _encode(self, X: Visits) -> Batch:
        return {"volumes": torch.from_numpy(self.volumes_(X))}

    def _backbone(self) -> "Backbone":
        return Backbone(self.volumes_.shape, self.width)


class Backbone(nn.Module):
    """MediAD's own volume encoder, so that a comparison is between ideas and not between encoders."""

    def __init__(self, shape: tuple[int, ...], width: int) -> None:
        super().__init__()
        self.tokens = VolumeTokens(shape, width, tokens=8, channels=4, patch_weights=True)

    def forward(self, batch: Batch) -> Tensor:
        return (self.tokens(batch["volumes"]) - self.tokens.positions).mean(dim=1)
