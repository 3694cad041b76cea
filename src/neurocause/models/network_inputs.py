"""Brain networks as classifiers take them: a row of edges, or a graph with features on its nodes."""

from dataclasses import dataclass

import numpy as np
import torch

from neurocause.models.neural.net import Batch
from neurocause.models.scaling import Scaling
from neurocause.stacks import Stack


def edge_features(networks: np.ndarray, directed: bool) -> np.ndarray:
    """(scans, regions, regions) to (scans, edges), without the diagonal or a mirrored half."""
    sources, targets = np.triu_indices(networks.shape[1], 1)
    forward = networks[:, sources, targets]
    return np.hstack([forward, networks[:, targets, sources]]) if directed else forward


def edge_matrix(features: np.ndarray, regions: int, directed: bool) -> np.ndarray:
    """One scan's (edges,) back to (regions, regions). An undirected edge's value is split between its two cells."""
    sources, targets = np.triu_indices(regions, 1)
    matrix = np.zeros((regions, regions))
    matrix[sources, targets], matrix[targets, sources] = np.split(features, 2) if directed else [features / 2] * 2
    return matrix


@dataclass(frozen=True)
class GraphInputs:
    """Turns networks into node features and a graph, both on a scale that does not depend on the method."""

    coupling: Scaling
    degree: float

    @classmethod
    def fit(cls, networks: np.ndarray | Stack, weights: np.ndarray) -> "GraphInputs":
        degree = np.average([np.nansum(np.abs(own), axis=1).mean() for own in networks], weights=weights)
        couplings = Stack.of(networks).mapped(lambda own: own + own.T)
        return cls(Scaling.fit(couplings, weights, pooled=True), max(float(degree), 1e-12))

    @property
    def regions(self) -> int:
        return len(self.coupling.mean)

    def __call__(self, networks: np.ndarray | Stack) -> Batch:
        """An edge's feature is its pair's standardised coupling, tilted by which way the pair leans."""
        lean = Scaling(np.zeros_like(self.coupling.mean), self.coupling.spread)
        edges, graph = np.empty((2, *networks.shape), np.float32)
        for row, own in enumerate(networks):
            edges[row], graph[row] = self.coupling(own + own.T) + lean(own - own.T), np.nan_to_num(own) / self.degree
        return {"edges": torch.from_numpy(edges), "graph": torch.from_numpy(graph)}
