"""Chebyshev filters on a graph of participants, each joined to those with the most similar fields.

    T₀ = X,   T₁ = −A·X,   T₂ = −2·A·T₁ − T₀        (A: the mean over neighbours)

A new person attaches to the training graph and does not change it. That graph holds the training rows
themselves, so this model is never saved.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from neurocause.models.comparators.base import Comparator
from neurocause.models.docstrings import with_inherited_parameters
from neurocause.models.fields import Fields
from neurocause.models.neural.net import Batch, Data, Net
from neurocause.models.targets import Targets
from neurocause.models.visits import Visits
from neurocause.statistics.scaling import Scaling


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class ChebConv(Comparator):
    """Takes the record of `Visits`. Each row is joined to this many `neighbours`.

    It reads no volumes, so `tissue_maps` has no effect.
    """

    neighbours: PositiveInt = 10
    epochs: PositiveInt = 20
    learning_rate: PositiveFloat = 1e-2
    learned: ClassVar[tuple[str, ...]] = ("fields_", "scaling_", "nodes_", "first_order_")  # for the private cache

    @property
    def cannot_be_saved(self) -> str:
        return "it predicts from its training rows, which a model must not hold"

    def _prepare(self, X: Visits, targets: Targets) -> None:
        self.volumes_ = None  # type: ignore[assignment]
        self.fields_ = Fields.fit(X.record, targets).required()
        self.scaling_ = Scaling.fit(self.fields_.matrix(X.record), targets.weights)
        self.nodes_ = self.scaling_(self.fields_.matrix(X.record))
        self.first_order_ = -self.nodes_[self._nearest(self.nodes_)].mean(axis=1)

    def _encode(self, X: Visits) -> Data:
        own = self.scaling_(self.fields_.matrix(X.record))
        nearest = self._nearest(own)
        orders = [own, -self.nodes_[nearest].mean(axis=1), -2 * self.first_order_[nearest].mean(axis=1) - own]
        return {"orders": torch.tensor(np.hstack(orders), dtype=torch.float32)}

    def _nearest(self, features: np.ndarray) -> np.ndarray:
        """A training row is not its own neighbour, just as a new person is not."""
        distances = cdist(features, self.nodes_)
        return np.where(distances > 0, distances, np.inf).argsort(axis=1, kind="stable")[:, : self.neighbours]

    def _build(self) -> Net:
        return _Filter(3 * self.nodes_.shape[1], self.width, len(self.classes_))


class _Filter(Net):
    def __init__(self, inputs: int, width: int, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Dropout(0.2), nn.Linear(width, classes))

    def forward(self, batch: Batch) -> Tensor:
        return self.layers(batch["orders"])
