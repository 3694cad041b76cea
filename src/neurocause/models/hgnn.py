"""The hierarchical graph network: the hierarchy of neural/graph.py, then an MLP of 64 and 32 units."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from neurocause.features.dataset import Dataset, Matrices
from neurocause.models.docstrings import with_inherited_parameters
from neurocause.models.network_inputs import GraphInputs
from neurocause.models.neural.classifier import NeuralClassifier
from neurocause.models.neural.graph import Hierarchy
from neurocause.models.neural.head import Head
from neurocause.models.neural.net import Batch, Data, Net, run_net
from neurocause.models.targets import Targets
from neurocause.settings import Share

PAPER = {
    "region_aware": False,
    "ordinal": False,
    "width": 64,
    "dropout": 0.0,
    "epochs": 1000,
    "patience": 50,
    "tolerance": 0.0,
    "learning_rate": 1e-3,
    "weight_decay": 0.0,
    "cosine": False,
}


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class HGNN(NeuralClassifier):
    """Classifies (scans, regions, regions) networks with row = source; NaN marks a missing region.

    Parameters
    ----------
    pool_ratio : float
        The share of the regions that each pooling keeps.
    width : int
        The number of features of a region.
    region_aware : bool
        Whether each region has weights of its own, and all are read out before any is dropped.
    ordinal : bool
        Whether the classes are stages of one severity.
    dropout : float
        The rate after the MLP's first layer.
    """

    pool_ratio: Annotated[float, Field(gt=0, le=1)] = 0.4
    width: PositiveInt = 8
    region_aware: bool = True
    ordinal: bool = False
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3
    epochs: PositiveInt = 14
    patience: PositiveInt = 14
    weight_decay: NonNegativeFloat = 0.01
    warmup: Share = 0.0
    learned: ClassVar[tuple[str, ...]] = ("inputs_",)

    def arrange(self, inputs: Dataset) -> np.ndarray:
        """The (scans, regions, regions) array of the one `Matrices` among the `inputs`."""
        [(_, networks)] = inputs.of_kind(Matrices)
        return np.asarray(networks.values, np.float32)

    def kept_regions(self, X: np.ndarray) -> np.ndarray:
        """(levels, regions): the share of the scans `X` and of its networks in which each pooling keeps a region."""
        data, rows = self._encode(X), np.arange(len(X))
        return np.mean([run_net(net, data, rows, self.batch_size_, "kept") for net in self._nets()], axis=(0, 1))

    def _prepare(self, X: np.ndarray, targets: Targets) -> None:
        self.inputs_ = GraphInputs.fit(np.asarray(X), targets.weights)

    def _encode(self, X: np.ndarray) -> Data:
        return {**self.inputs_(np.asarray(X))}

    def _build(self) -> Net:
        hierarchy = Hierarchy(self.inputs_.regions, self.width, self.pool_ratio, self.region_aware)
        return _HGNNNet(hierarchy, self.width, len(self.classes_), self.ordinal, self.dropout)


class _HGNNNet(Net):
    def __init__(self, hierarchy: Hierarchy, width: int, classes: int, ordinal: bool, dropout: float) -> None:
        super().__init__()
        self.hierarchy = hierarchy
        summary = hierarchy.levels * 2 * width
        self.mlp = nn.Sequential(
            nn.Linear(summary, 64),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(64, 32),
            nn.ReLU(),
            Head(32, classes, ordinal),
        )
        self.shortcut = None if hierarchy.embedding is None else Head(2 * width, classes, ordinal)

    def forward(self, batch: Batch) -> Tensor:
        levels, _ = self.hierarchy(batch["edges"], batch["graph"])
        scores = self.mlp(levels.flatten(1))
        return scores if self.shortcut is None else scores + self.shortcut(levels[:, 0])

    def embed(self, batch: Batch) -> Tensor:
        return self.hierarchy(batch["edges"], batch["graph"])[0].flatten(1)

    def kept(self, batch: Batch) -> Tensor:
        return self.hierarchy(batch["edges"], batch["graph"])[1]
