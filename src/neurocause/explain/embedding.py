"""t-SNE of a network's last features, with every person placed by a network that was not trained on them."""

from collections.abc import Sequence

import numpy as np
import sklearn
from scipy import linalg

MIN_ROWS = 10


def held_out_features(features: Sequence[np.ndarray], tested: Sequence[np.ndarray]) -> np.ndarray:
    """Each fold gives the (rows, width) features of the same rows, and masks those that it tested.

    The folds' networks have axes of their own, so each is rotated onto the first by the rows that both were
    trained on. No label is used. A row that no fold tested is NaN.
    """
    joined = np.full(features[0].shape, np.nan)
    for own, test in zip(features, tested, strict=True):
        common = ~test & ~tested[0] if (~test & ~tested[0]).sum() > 1 else np.ones_like(test)
        ours, first = (each - each[common].mean(axis=0) for each in (own, features[0]))
        ours, first = (each / max(np.linalg.norm(each[common]), 1e-12) * common.sum() ** 0.5 for each in (ours, first))
        joined[test] = ours[test] @ linalg.orthogonal_procrustes(ours[common], first[common])[0]
    return joined


def tsne(features: np.ndarray, dimensions: int, seed: int) -> np.ndarray:
    perplexity = min(30, (len(features) - 1) / 3)
    model = sklearn.manifold.TSNE(
        dimensions,
        perplexity=perplexity,
        learning_rate=max(len(features) / 48, 10),
        max_iter=500,
        angle=0.7,
        random_state=seed,
    )
    return model.fit_transform(np.pad(features, [(0, 0), (0, max(dimensions - features.shape[1], 0))]))
