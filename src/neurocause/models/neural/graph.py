"""HGNN's layers, on dense (scans, regions, regions) graphs with row = source.

N ← σ(D^-½ · G · D^-½ · N · W)                        Eq. 5
index = TopIndex(N, p);  G ← G[index, index]          Eq. 6
"""

import math

import torch
from torch import Tensor, nn

from neurocause.models.neural.places import PlaceEmbedding

_PACE = 1.8


class GraphConvolution(nn.Module):
    """Eq. 5: each region gathers from its sources. Degrees use absolute weights, as edges have signs."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)

    def forward(self, nodes: Tensor, graph: Tensor) -> Tensor:
        # G is the graph with a loop of one added to each region. It is never built, as that takes most of the time.
        size, own = graph.abs(), graph.diagonal(dim1=1, dim2=2)
        loops = (own + 1).abs() - own.abs()
        sent = self.linear(nodes) * (size.sum(dim=2) + loops).rsqrt()[..., None]
        return (((sent.mT @ graph).mT + sent) * (size.sum(dim=1) + loops).rsqrt()[..., None]).relu()


class TopKPooling(nn.Module):
    """Eq. 6. Kept features are scaled by their score; otherwise the scorer would get no gradient."""

    def __init__(self, width: int, ratio: float) -> None:
        super().__init__()
        self.ratio = ratio
        self.direction = nn.Parameter(torch.randn(width))

    def forward(self, nodes: Tensor, graph: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The kept nodes, their graph, and which they are as (scans, kept, nodes) one-hot rows."""
        scores = nodes @ self.direction / self.direction.norm()
        scores, index = scores.topk(max(1, math.ceil(round(self.ratio * nodes.shape[1], 6))), dim=1)
        kept = nn.functional.one_hot(index, nodes.shape[1]).to(nodes.dtype)
        sources = graph[torch.arange(len(index), device=index.device)[:, None], index]
        among_kept = sources.gather(2, index[:, None].expand(-1, index.shape[1], -1))
        return kept @ nodes * scores.sigmoid()[..., None], among_kept, kept


class Hierarchy(nn.Module):
    """Three convolutions, each followed by pooling, with a mean and a maximum read out per level.

    With `region_aware`, regions are first embedded and read out before any is dropped, and each
    convolution adds to the features instead of replacing them.
    """

    def __init__(self, regions: int, width: int, ratio: float, region_aware: bool) -> None:
        super().__init__()
        self.embedding = PlaceEmbedding(regions, 2 * regions, width, _PACE / regions) if region_aware else None
        inputs = [width if region_aware else 2 * regions, width, width]
        self.convolutions = nn.ModuleList(GraphConvolution(size, width) for size in inputs)
        self.poolings = nn.ModuleList(TopKPooling(width, ratio) for _ in inputs)
        self.levels = len(inputs) + region_aware

    def forward(self, features: Tensor, graph: Tensor) -> tuple[Tensor, Tensor]:
        """The readouts (scans, levels, 2 · width), and which regions each pooling keeps (scans, poolings, regions).

        A node's features are its outgoing and incoming weights.
        """
        survivors: list[Tensor] = []
        nodes, readouts = torch.cat([features, features.mT], dim=2), []
        if self.embedding is not None:
            nodes = self.embedding(nodes)
            readouts.append(torch.cat([nodes.sum(dim=1) / nodes.shape[1] ** 0.5, nodes.amax(dim=1)], dim=1))
        for convolution, pooling in zip(self.convolutions, self.poolings, strict=True):
            gathered = convolution(nodes, graph)
            nodes, graph, kept = pooling(gathered if self.embedding is None else nodes + gathered, graph)
            survivors.append(kept @ survivors[-1] if survivors else kept)
            readouts.append(torch.cat([nodes.mean(dim=1), nodes.amax(dim=1)], dim=1))
        return torch.stack(readouts, dim=1), torch.stack([kept.sum(dim=1) for kept in survivors], dim=1)
