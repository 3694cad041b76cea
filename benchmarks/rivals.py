"""Other packages' estimators, for comparison. They are installed by benchmarks/requirements.txt."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from neurocause.connectivity.base import Network

_POOLED_ROWS = 4000  # as many as DirectLiNGAM finishes at 116 regions in some minutes


def direct_lingam(series: np.ndarray) -> Network:
    from lingam import DirectLiNGAM

    weights = DirectLiNGAM().fit(stats.zscore(series)).adjacency_matrix_.T
    return Network.by_weight(weights, weights != 0)


def pcmci_plus(series: np.ndarray) -> Network:
    """Links at lags 0 and 1, with partial correlation at α = 0.05. An unoriented link is listed once."""
    graph = _pcmci_graph(series, pc_alpha=0.05)
    arrows = (graph == "-->").any(axis=2)
    edges = arrows | np.triu(np.isin(graph[:, :, 0], ["o-o", "x-x"]) & ~arrows.T)
    np.fill_diagonal(edges, False)
    return Network.by_weight(edges.astype(float), edges)


def pooled_lingam(scans: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The edges and the arrows, from scans laid end to end. Weights under 0.1 are dropped."""
    arrows = np.abs(direct_lingam(np.vstack(scans)[:_POOLED_ROWS]).weights) > 0.1
    return arrows, arrows


def pooled_pcmci(scans: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The same, at α = 0.0001, and with at most three conditions in a test so that it finishes."""
    limits = dict.fromkeys(["max_conds_dim", "max_conds_py", "max_conds_px"], 3)
    graph = _pcmci_graph(np.vstack(scans)[:_POOLED_ROWS], pc_alpha=1e-4, **limits)
    arrows = (graph == "-->").any(axis=2) & ~np.eye(len(graph), dtype=bool)
    return arrows | np.triu(np.isin(graph[:, :, 0], ["o-o", "x-x"]), 1), arrows & ~arrows.T


def pooled_skew(scans: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Links are partial correlations over 0.1 of the mean covariance. Scans are whitened by that covariance, and a link
    gets an arrow if their skew contrast differs from zero at a false-discovery rate of 5%."""
    values, vectors = np.linalg.eigh(np.mean([np.corrcoef(scan.T) for scan in scans], axis=0))
    whitening, precision = vectors / np.sqrt(values) @ vectors.T, vectors / values @ vectors.T
    partial = -precision / np.sqrt(np.outer(np.diag(precision), np.diag(precision)))
    first, second = np.nonzero(np.triu(np.abs(partial) > 0.1, 1))
    contrasts = []
    for scan in scans:
        white = stats.zscore(scan @ whitening)
        moments = np.log(np.cosh(white.clip(0))).T @ white / len(white)
        contrasts.append((np.sign(partial) * (moments - moments.T))[first, second])
    test = stats.ttest_1samp(contrasts, 0)
    sources, targets = np.where(test.statistic > 0, [first, second], [second, first])
    listed, arrows = np.zeros((2, *partial.shape), bool)
    listed[sources, targets], arrows[sources, targets] = True, stats.false_discovery_control(test.pvalue) <= 0.05
    return listed, arrows


def _pcmci_graph(series: np.ndarray, **settings: float) -> np.ndarray:
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    return PCMCI(DataFrame(stats.zscore(series)), ParCorr()).run_pcmciplus(tau_max=1, **settings)["graph"]
