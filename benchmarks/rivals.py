"""Other packages' estimators, for comparison. They are installed by benchmarks/requirements.txt."""

import numpy as np
from scipy import stats

from neurocause.connectivity.base import Network


def direct_lingam(series: np.ndarray) -> Network:
    from lingam import DirectLiNGAM

    weights = DirectLiNGAM().fit(stats.zscore(series)).adjacency_matrix_.T
    return Network.by_weight(weights, weights != 0)


def pcmci_plus(series: np.ndarray) -> Network:
    """Links at lags 0 and 1, with partial correlation at α = 0.05. An unoriented link is listed once."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    graph = PCMCI(DataFrame(stats.zscore(series)), ParCorr()).run_pcmciplus(tau_max=1, pc_alpha=0.05)["graph"]
    arrows = (graph == "-->").any(axis=2)
    edges = arrows | np.triu(np.isin(graph[:, :, 0], ["o-o", "x-x"]) & ~arrows.T)
    np.fill_diagonal(edges, False)
    return Network.by_weight(edges.astype(float), edges)
