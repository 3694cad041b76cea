"""The network-based statistic (Zalesky et al. 2010): are more links joined up than chance would join?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from neurocause.errors import InputError
from neurocause.statistics.design import Design
from neurocause.statistics.permutation import PERMUTATIONS, PermutationResult, p_among, permutation_test

THRESHOLD = 3.1


def network_based_statistic(
    values: ArrayLike,
    design: Design,
    ends: Sequence[ArrayLike],
    *,
    threshold: float = THRESHOLD,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
) -> PermutationResult:
    """`permutation_test` of some links, and of the components that the strongest of them form.

    Its table gains `component`, which counts from 1 for the largest, `component_links` and the family-wise
    `p_component`. They are missing for a link in none. That p-value is about the component, and not about any one link.

    Parameters
    ----------
    values : (rows, links)
    design : Design
    ends : the (links,) positions of the regions at one end, and those at the other
    threshold : float
        The absolute t that a link must pass. Its sign and its direction play no part.
    permutations, seed : int
    """
    first, second = (np.asarray(each, dtype=int) for each in ends)
    if not np.shape(values)[1:] == first.shape == second.shape:
        raise InputError("ends must give two regions for each column of values.")
    if (first < 0).any() or (second < 0).any():
        raise InputError("ends must be positions of regions, which count from 0.")

    def largest(statistics: np.ndarray) -> np.ndarray:
        draws, links = np.nonzero(statistics > threshold)
        labels, most = _components(draws, first[links], second[links]), np.zeros(len(statistics), dtype=int)
        np.maximum.at(most, draws, np.bincount(labels)[labels])
        return most

    result = permutation_test(values, design, permutations=permutations, seed=seed, summarise=largest)
    links = np.flatnonzero(result.table["statistic"].abs() > threshold)
    labels = _components(np.zeros_like(links), first[links], second[links])
    counts = np.bincount(labels)
    numbers, sizes = np.full((2, len(first)), np.nan)
    numbers[links], sizes[links] = 1 + (-counts).argsort(kind="stable").argsort()[labels], counts[labels]
    table = result.table.assign(
        component=numbers, component_links=sizes, p_component=p_among(result.null_summaries, sizes)
    )
    return replace(result, table=table.astype({"component": "Int64", "component_links": "Int64"}))


def _components(graphs: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A label for each link, which lies in one of several `graphs`. They are searched as one."""
    if not len(graphs):
        return np.zeros(0, dtype=int)
    regions = max(first.max(), second.max()) + 1
    starts, stops = graphs * regions + first, graphs * regions + second
    nodes = (graphs.max() + 1) * regions
    graph = sparse.coo_array((np.ones(len(starts)), (starts, stops)), shape=(nodes, nodes))
    return sparse.csgraph.connected_components(graph, directed=False)[1][starts]
