"""Networks as rows of edges, and back."""

import numpy as np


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
