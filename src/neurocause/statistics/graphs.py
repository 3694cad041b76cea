"""Measures of a whole weighted graph, as Rubinov and Sporns (2010) define them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse


def graph_measures(weights: ArrayLike, modules: ArrayLike | None = None) -> dict[str, float]:
    """The mean strength, global efficiency, clustering and, with `modules`, the modularity of one network.

    A link's weight is the mean absolute weight of its two directions. No threshold is applied. All but the strength are
    taken with the links' mean weight scaled to one, so that they describe the graph's shape and not its size.

    Parameters
    ----------
    weights : (regions, regions)
        The diagonal is passed over. With a NaN elsewhere, or with no links, a measure that is not defined is NaN.
    modules : (regions,) names
        Such as each region's lobe.
    """
    links = np.abs(np.asarray(weights, dtype=float))
    np.fill_diagonal(links, 0)
    links, regions = (links + links.T) / 2, len(links)
    measures = {"mean strength": float(links.sum() / regions), "global efficiency": np.nan, "clustering": np.nan}
    if modules is not None:
        measures["modularity"] = np.nan
    if not links.sum() > 0:
        return measures
    is_linked = links > 0
    links /= links[is_linked].mean()

    lengths = sparse.csr_array(links)
    lengths.data = 1 / lengths.data
    distances = sparse.csgraph.shortest_path(lengths)
    measures["global efficiency"] = float(np.mean(1 / distances[~np.eye(regions, dtype=bool)]))

    roots, degrees = np.cbrt(links), is_linked.sum(axis=1)
    triangles = ((roots @ roots) * roots).sum(axis=1)
    measures["clustering"] = float(np.mean(triangles / np.maximum(degrees * (degrees - 1), 1)))

    if modules is not None:
        names, strengths = np.asarray(modules), links.sum(axis=1)
        excess = links - np.outer(strengths, strengths) / strengths.sum()
        measures["modularity"] = float(excess[names[:, None] == names].sum() / strengths.sum())
    return measures
