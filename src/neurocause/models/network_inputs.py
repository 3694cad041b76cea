"""Brain networks as neural classifiers take them: a graph with features on its nodes."""

from dataclasses import dataclass

import numpy as np
import torch

from neurocause.lazy_array import LazyArray
from neurocause.models.neural.net import Batch
from neurocause.statistics.scaling import Scaling


@dataclass(frozen=True)
class GraphInputs:
    """Turns networks into node features and a graph, both on a scale that does not depend on the method."""

    coupling: Scaling
    degree: float

    @classmethod
    def fit(cls, networks: np.ndarray | LazyArray, weights: np.ndarray) -> "GraphInputs":
        degree = np.average([np.nansum(np.abs(own), axis=1).mean() for own in networks], weights=weights)
        couplings = LazyArray.of(networks).mapped(lambda own: own + own.T)
        return cls(Scaling.fit(couplings, weights, pooled=True), max(float(degree), 1e-12))

    @property
    def regions(self) -> int:
        return len(self.coupling.mean)

    def __call__(self, networks: np.ndarray | LazyArray) -> Batch:
        """An edge's feature is its pair's standardised coupling, tilted by which way the pair leans."""
        lean = Scaling(np.zeros_like(self.coupling.mean), self.coupling.spread)
        edges, graph = np.empty((2, *networks.shape), np.float32)
        for row, own in enumerate(networks):
            edges[row], graph[row] = self.coupling(own + own.T) + lean(own - own.T), np.nan_to_num(own) / self.degree
        return {"edges": torch.from_numpy(edges), "graph": torch.from_numpy(graph)}
