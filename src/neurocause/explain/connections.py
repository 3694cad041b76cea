"""The connections by which a classifier tells the classes apart, each with its stability and a test of its own.

The test is of the whole cohort, and does not use the classifier: is the connection's weight tied to the diagnosis,
beyond the covariates? Its p-value comes from the largest statistic among all connections under shuffled labels
(Westfall and Young 1993), so it holds however the connections were picked.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import linalg, stats

TOP = 10
PERMUTATIONS = 999
_LISTED = 50
_LEAN = 0.6
_VALUES_AT_ONCE = 2**22


def top_connections(
    gains: np.ndarray, networks: np.ndarray, weights: np.ndarray, regions: Sequence[str], p_values: np.ndarray
) -> pd.DataFrame:
    """A pair of regions is listed once, in the direction that has most of its weight in the cohort.

    `gains` are (folds, regions, regions): what each edge adds to the gap between the classes' mean log odds.
    `p_values` are by pair.
    """
    first, second = np.triu_indices(len(regions), 1)
    by_fold = gains[:, first, second] + gains[:, second, first]
    importance = by_fold.mean(axis=0).clip(min=0)
    in_top = (-by_fold).argsort(axis=1, kind="stable").argsort(axis=1) < TOP
    lines = []
    for pair in (-importance).argsort(kind="stable")[:_LISTED]:
        one, other = first[pair], second[pair]
        out, back = (np.nan_to_num(np.abs(networks[:, a, b])) for a, b in ((one, other), (other, one)))
        lean = weights @ out / total if (total := weights @ (out + back)) else 0.5
        votes = [round(weights @ (out > back)), round(weights @ (out != back))]
        consistent = votes[1] > 0 and stats.binomtest(*votes).pvalue < 0.05
        source, target = (one, other) if lean >= 0.5 else (other, one)
        lines.append(
            {
                "source": regions[source],
                "target": regions[target],
                "importance": importance[pair] / max(importance.max(), 1e-30),
                "stability": in_top[:, pair].mean() if len(gains) > 1 else np.nan,
                "p_corrected": p_values[pair],
                "direction_share": max(lean, 1 - lean),
                "arrow": bool(consistent and max(lean, 1 - lean) >= _LEAN),
            }
        )
    return pd.DataFrame(lines)


def corrected_p_values(
    networks: np.ndarray,
    labels: np.ndarray,
    coding: np.ndarray,
    weights: np.ndarray,
    covariates: np.ndarray,
    shuffled: Callable[[], np.ndarray],
) -> np.ndarray:
    """Test each pair of regions for a tie to the label, with the family-wise error controlled by permutation.

    Either direction or their sum may carry the effect.

    Parameters
    ----------
    networks : (rows, regions, regions), in which NaN counts as the edge's mean
    labels : (rows,) class indices
    coding : (classes, terms), how a label enters the regression
    weights : (rows,), each row's weight in the regression
    covariates : (rows, columns) to regress out. No intercept is added
    shuffled : draws (rows,) labels under the null

    Returns
    -------
    (pairs,) p-values, in the order of the upper triangle.
    """
    root = np.sqrt(weights)[:, None]
    nuisance = linalg.orth(root * covariates)

    def beyond_covariates(values: np.ndarray) -> np.ndarray:
        values = root * values
        return values - nuisance @ (nuisance.T @ values)

    designs = np.zeros((PERMUTATIONS + 1, coding.shape[1], len(labels)), dtype=np.float32)
    for design, own in zip(designs, [labels, *(shuffled() for _ in range(PERMUTATIONS))], strict=True):
        axes, sizes, _ = np.linalg.svd(beyond_covariates(coding[own]), full_matrices=False)
        design[:] = np.where(sizes > 1e-6, axes, 0).T  # nothing is left of a label that the covariates give away

    first, second = np.triu_indices(networks.shape[1], 1)
    observed, largest = np.zeros(len(first)), np.zeros(PERMUTATIONS)
    for pairs in np.array_split(np.arange(len(first)), 1 + len(first) * max(designs.shape) // _VALUES_AT_ONCE):
        forward, backward = networks[:, first[pairs], second[pairs]], networks[:, second[pairs], first[pairs]]
        symmetric = np.allclose(forward, backward, equal_nan=True)
        for values in [forward] if symmetric else [forward, backward, forward + backward]:
            mean = np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
            residuals = beyond_covariates(np.nan_to_num(values - mean))
            units = (residuals / np.maximum(np.linalg.norm(residuals, axis=0), 1e-9)).astype(np.float32)
            explained = (designs.reshape(-1, len(labels)) @ units).reshape(*designs.shape[:2], -1) ** 2
            explained = explained.sum(axis=1)  # partial R², which orders connections as F does
            observed[pairs] = np.maximum(observed[pairs], explained[0])
            largest = np.maximum(largest, explained[1:].max(axis=1, initial=0))
    as_large = PERMUTATIONS - np.searchsorted(np.sort(largest), observed * (1 - 1e-5))
    return (1 + as_large) / (1 + PERMUTATIONS)


def class_means(networks: np.ndarray, members: np.ndarray) -> np.ndarray:
    """(classes, regions, regions), from the rows' (rows, classes) weights. A missing region is passed over."""
    sums, weights = np.zeros((2, members.shape[1], *networks.shape[1:]))
    for row, label in zip(*np.nonzero(members), strict=True):
        weight = members[row, label]
        sums[label] += weight * np.nan_to_num(networks[row])
        weights[label] += np.where(np.isnan(networks[row]), 0, weight)
    return sums / np.maximum(weights, 1e-12)
