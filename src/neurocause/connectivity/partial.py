"""Partial correlation: −Kᵢⱼ / √(Kᵢᵢ Kⱼⱼ), with K the inverse of the Ledoit-Wolf covariance."""

from dataclasses import dataclass

import numpy as np

from neurocause.connectivity.base import Connectivity, Network
from neurocause.connectivity.significance import discoveries, partial_scores
from neurocause.settings import Share


@dataclass(eq=False, repr=False)
class Partial(Connectivity):
    """Edges pass a test of conditional association at a false-discovery rate of `alpha`."""

    alpha: Share = 0.05

    def _estimate(self, series: np.ndarray) -> Network:
        weights, z = partial_scores(series)
        return Network.undirected(weights, discoveries(z, self.alpha))
