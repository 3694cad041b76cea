"""Partial correlation: −Kᵢⱼ / √(Kᵢᵢ Kⱼⱼ), with K the inverse of the Ledoit-Wolf covariance."""

from dataclasses import dataclass

import numpy as np
from sklearn.covariance import ledoit_wolf

from neurocause.connectivity.base import Connectivity, Network, frames
from neurocause.connectivity.significance import discoveries, partial_scores
from neurocause.settings import Share


@dataclass(eq=False, repr=False)
class Partial(Connectivity):
    """Edges pass a test of conditional association at a false-discovery rate of `alpha`."""

    alpha: Share = 0.05

    def _estimate(self, series: np.ndarray) -> Network:
        return Network.undirected(partial_correlation(series), discoveries(partial_scores(series)[1], self.alpha))


def partial_correlation(series: np.ndarray) -> np.ndarray:
    precision = np.linalg.inv(ledoit_wolf(frames(series))[0])
    scale = np.sqrt(np.diag(precision))
    return -precision / np.outer(scale, scale)
