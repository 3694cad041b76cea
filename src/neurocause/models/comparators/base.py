"""What the comparators share: their inputs and a small CNN."""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import PositiveInt
from torch import Tensor, nn

from neurocause.models.docstrings import with_inherited_parameters
from neurocause.models.mediad.visual import VolumeTokens
from neurocause.models.neural.classifier import NeuralClassifier
from neurocause.models.neural.net import Batch, Data
from neurocause.models.targets import Targets
from neurocause.models.visits import Visits
from neurocause.models.volume_inputs import VolumeInputs


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class Comparator(NeuralClassifier):
    """Takes `Visits`.

    Parameters
    ----------
    width : int
        The number of learnt features, unless the text above says otherwise.
    tissue_maps : bool
        Whether volumes are read at half their resolution, and T1 intensities as maps of fluid and grey matter.
    """

    width: PositiveInt = 32
    tissue_maps: bool = True
    learned: ClassVar[tuple[str, ...]] = ("volumes_",)
    takes_any_task: ClassVar[bool] = False

    def _prepare(self, X: Visits, targets: Targets) -> None:
        self.volumes_ = VolumeInputs.fit(X, targets.weights, self.tissue_maps)

    def _encode(self, X: Visits) -> Data:
        return {"volumes": self.volumes_(X)}

    def _backbone(self) -> "Backbone":
        return Backbone(self.volumes_.shape, self.width)


class Backbone(nn.Module):
    """MediAD's own volume encoder, so that a comparison is between ideas and not between encoders."""

    def __init__(self, shape: tuple[int, ...], width: int) -> None:
        super().__init__()
        self.tokens = VolumeTokens(shape, width, tokens=8, channels=4, patch_weights=True)

    def forward(self, batch: Batch) -> Tensor:
        return (self.tokens(batch["volumes"]) - self.tokens.positions).mean(dim=1)
