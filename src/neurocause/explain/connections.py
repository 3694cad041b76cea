"""The connections by which a classifier tells the classes apart, each with its stability and a test of its own.

The test is of the whole cohort, and does not use the classifier: is the connection's weight tied to the diagnosis,
beyond the covariates? It is corrected for all connections, so it holds however these were picked.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from neurocause.comparison.links import are_symmetric
from neurocause.statistics.design import Design
from neurocause.statistics.permutation import permutation_test

TOP = 10
PERMUTATIONS = 999
_LISTED = 50


def top_connections(
    gains: np.ndarray,
    networks: np.ndarray,
    weights: np.ndarray,
    regions: Sequence[str],
    p_values: np.ndarray,
    arrowheads: Callable[[Sequence[np.ndarray]], np.ndarray],
) -> pd.DataFrame:
    """A pair of regions is listed once: as its arrow runs or, without one, as most of its weight in the cohort does.

    `gains` are (folds, regions, regions): what each edge adds to the gap between the classes' mean log odds.
    `p_values` are by pair. `arrowheads` takes some pairs' two ends, and gives 1, −1 or 0 for each.
    """
    first, second = np.triu_indices(len(regions), 1)
    by_fold = gains[:, first, second] + gains[:, second, first]
    importance = by_fold.mean(axis=0).clip(min=0)
    in_top = (-by_fold).argsort(axis=1, kind="stable").argsort(axis=1) < TOP
    listed, lines = (-importance).argsort(kind="stable")[:_LISTED], []
    for pair, head in zip(listed, arrowheads([first[listed], second[listed]]), strict=True):
        one, other = first[pair], second[pair]
        out, back = (weights @ np.nan_to_num(np.abs(networks[:, a, b])) for a, b in ((one, other), (other, one)))
        share = out / (out + back) if out + back else 0.5
        runs_out = head > 0 if head else share >= 0.5
        lines.append(
            {
                "source": regions[one if runs_out else other],
                "target": regions[other if runs_out else one],
                "importance": importance[pair] / max(importance.max(), 1e-30),
                "stability": in_top[:, pair].mean() if len(gains) > 1 else np.nan,
                "p_corrected": p_values[pair],
                "direction_share": share if runs_out else 1 - share,
                "arrow": bool(head),
            }
        )
    return pd.DataFrame(lines)


def corrected_p_values(networks: np.ndarray, design: Design, seed: int = 0) -> np.ndarray:
    """Test each pair of regions as `compare` does. Either direction or their sum may carry the effect.

    Parameters
    ----------
    networks : (rows, regions, regions), with NaN for a missing region
    design : Design
    seed : int

    Returns
    -------
    (pairs,) family-wise p-values, in the order of the upper triangle; 1 for a pair that cannot be tested.
    """
    first, second = np.triu_indices(networks.shape[1], 1)
    forward, backward = networks[:, first, second], networks[:, second, first]
    values = forward if are_symmetric(networks) else np.hstack([forward, backward, forward + backward])
    table = permutation_test(values, design, permutations=PERMUTATIONS, seed=seed).table
    return table["p_corrected"].fillna(1).to_numpy().reshape(-1, len(first)).min(axis=0)


def class_means(networks: np.ndarray, members: np.ndarray) -> np.ndarray:
    """(classes, regions, regions), from the rows' (rows, classes) weights. A missing region is passed over."""
    sums, weights = np.zeros((2, members.shape[1], *networks.shape[1:]))
    for row, label in zip(*np.nonzero(members), strict=True):
        weight = members[row, label]
        sums[label] += weight * np.nan_to_num(networks[row])
        weights[label] += np.where(np.isnan(networks[row]), 0, weight)
    return sums / np.maximum(weights, 1e-12)
