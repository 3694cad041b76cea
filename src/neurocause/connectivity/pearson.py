"""Pearson's correlation."""

from dataclasses import dataclass

import numpy as np

from neurocause.connectivity.base import Connectivity, Network, correlation, frames
from neurocause.connectivity.significance import discoveries, effective_length
from neurocause.settings import Share


@dataclass(eq=False, repr=False)
class Pearson(Connectivity):
    """Plain correlation, not shrunk. Edges pass Fisher's test at a false-discovery rate of `alpha`."""

    alpha: Share = 0.05

    def _estimate(self, series: np.ndarray) -> Network:
        weights = correlation(series)
        np.fill_diagonal(weights, 0)
        z = np.arctanh(weights) * np.sqrt(np.maximum(effective_length(frames(series)) - 3, 0))
        return Network.undirected(weights, discoveries(z, self.alpha))
