"""Sparse and low-rank networks (Qiao et al. 2016).

Each minimises ‖X − XW‖² / 2n + sparsity·‖W‖₁ + rank_penalty·‖W‖_* and returns (W + Wᵀ) / 2.
With the L1 term the diagonal is held at zero, or each region would explain itself.
"""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveFloat

from neurocause.connectivity.base import Connectivity, Network, correlation
from neurocause.connectivity.significance import strongest_links


@dataclass(eq=False, repr=False)
class Sparse(Connectivity):
    """Each region as a sparse sum of the others. A larger `sparsity`, the L1 penalty, leaves fewer weights."""

    sparsity: PositiveFloat = 0.1

    def _estimate(self, series: np.ndarray) -> Network:
        return _symmetrised(solve(correlation(series), self.sparsity, 0), series)


@dataclass(eq=False, repr=False)
class LowRank(Connectivity):
    """Each region as a low-rank sum of all. A larger `rank_penalty` leaves fewer components.

    In closed form: each eigenvector of XᵀX / n, with eigenvalue e, is weighted max(0, 1 − rank_penalty / e).
    """

    rank_penalty: PositiveFloat = 1.0

    def _estimate(self, series: np.ndarray) -> Network:
        return _symmetrised(solve_low_rank(correlation(series), self.rank_penalty), series)


@dataclass(eq=False, repr=False)
class SparseLowRank(Connectivity):
    """Both penalties at once: `sparsity` on the L1 norm, and `rank_penalty` on the nuclear norm."""

    sparsity: PositiveFloat = 0.05
    rank_penalty: PositiveFloat = 0.1

    def _estimate(self, series: np.ndarray) -> Network:
        return _symmetrised(solve(correlation(series), self.sparsity, self.rank_penalty), series)


def solve_low_rank(gram: np.ndarray, penalty: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(gram)
    return (vectors * (1 - penalty / np.maximum(values, penalty))) @ vectors.T


def solve(gram: np.ndarray, sparsity: float, rank_penalty: float, tolerance: float = 1e-4) -> np.ndarray:
    """Consensus ADMM: one copy of W for the L1 term, and one for the nuclear norm if it is used."""

    def soft_threshold(matrix: np.ndarray) -> np.ndarray:
        return np.sign(matrix) * np.maximum(np.abs(matrix) - sparsity, 0) * (1 - identity)

    def shrink_singular_values(matrix: np.ndarray) -> np.ndarray:
        squares, vectors = np.linalg.eigh(matrix.T @ matrix)
        kept = 1 - rank_penalty / np.sqrt(np.maximum(squares, rank_penalty**2))
        return matrix @ (vectors * kept) @ vectors.T

    identity = np.eye(len(gram))
    steps = [soft_threshold, shrink_singular_values] if rank_penalty else [soft_threshold]
    inverse = np.linalg.inv(gram + len(steps) * identity)
    copies, duals = np.zeros((2, len(steps), *gram.shape))
    for _ in range(5000):
        weights = inverse @ (gram + (copies - duals).sum(axis=0))
        relaxed = 1.7 * weights - 0.7 * copies
        before, copies = copies, np.stack([step(m) for step, m in zip(steps, relaxed + duals, strict=True)])
        duals += relaxed - copies
        if max(np.abs(weights - copies).max(), np.abs(copies - before).max()) < tolerance:
            break
    return copies[0]


def _symmetrised(weights: np.ndarray, series: np.ndarray) -> Network:
    weights = (weights + weights.T) / 2
    return Network.undirected(weights, strongest_links(weights, series))
