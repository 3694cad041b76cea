"""The cohort Brain GAN's graph as a group network, with each link tested across the participants."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from neurocause.connectivity.arrows import is_two_way
from neurocause.connectivity.base import Network
from neurocause.connectivity.braingan_cohort.estimator import CohortBrainGAN
from neurocause.connectivity.edge_table import FALSE_DISCOVERY_RATE, RESAMPLES, GroupNetwork, edge_table


def cohort_network(
    fitted: CohortBrainGAN,
    X: Iterable[np.ndarray],
    participants: ArrayLike,
    regions: Sequence[Any],
    repetition_time: float = np.nan,
    single_scans: Iterable[Network] = (),
) -> GroupNetwork:
    """A cohort's network, from its own Brain GAN.

    Parameters
    ----------
    fitted : CohortBrainGAN
    X : the (time, regions) arrays that it was fitted to
    participants : (scans,) ids
        A participant's strengths are averaged first.
    regions : (regions,) names
    repetition_time : float
        In seconds, if the scans share one.
    single_scans : each scan's own network, by another method
        A link of unknown direction is listed the way that these lean.
    """
    graph, model = fitted.graph_, fitted.graph_.strengths.model
    pairs = model.first, model.second
    by_scan = [(weights + weights.T)[pairs] for weights in map(fitted.finish, X)]
    strengths = pd.DataFrame(by_scan).groupby(np.asarray(participants)).mean()
    strength, seen = strengths.mean().to_numpy(), strengths.notna().to_numpy(float)
    towards = np.nan_to_num(strengths.to_numpy() * np.sign(strength))

    # Links were picked from all pairs, so they are corrected for all; the others count as not significant.
    p_values = np.ones(len(regions) * (len(regions) - 1) // 2)
    p_values[: model.links] = 2 * stats.t.sf(np.abs(strength) / strengths.sem(), seen.sum(axis=0) - 1)
    q_values = stats.false_discovery_control(np.nan_to_num(p_values, nan=1))[: model.links]
    people = len(strengths)
    draws = np.random.default_rng(fitted.random_state).multinomial(people, np.full(people, 1 / people), RESAMPLES)
    has_direction = (graph.directions.heads != 0) | is_two_way(graph.both_ways)
    columns = {
        "share": (towards > 0).sum(axis=0) / seen.sum(axis=0),
        "q_value": q_values,
        "stability": (draws @ towards > fitted.min_strength * (draws @ seen)).mean(axis=0),
        "evidence": np.where(has_direction, graph.evidence, ""),
        "strength": strength,
    }
    lags = {"lag_points": graph.lags, "lag_seconds": graph.lags * repetition_time}
    weights = graph.weights(strength)
    sizes = sum((np.abs(np.nan_to_num(each.weights)) for each in single_scans), np.zeros_like(weights))
    overruled = (sizes - sizes.T)[pairs] * graph.directions.towards < 0
    table = edge_table(weights, regions, pairs, graph.directions, graph.both_ways, columns, lags, overruled)
    edges = table[table["q_value"] <= FALSE_DISCOVERY_RATE].reset_index(drop=True)
    return GroupNetwork(weights, edges, people, misfit=graph.misfit)
