"""Networks as feature vectors, for the classifiers that know nothing of graphs."""

import numpy as np


def edge_features(networks: np.ndarray, directed: bool) -> np.ndarray:
    """(scans, regions, regions) to (scans, edges), without the diagonal or a mirrored half."""
    sources, targets = np.triu_indices(networks.shape[1], 1)
    forward = networks[:, sources, targets]
    return np.hstack([forward, networks[:, targets, sources]]) if directed else forward
