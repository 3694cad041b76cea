"""A cohort's network, by a vote of its participants' networks.

A pair is linked if participants select it more often than false edges would, with a consistent sign,
at a false-discovery rate of 5%.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from neurocause.connectivity.arrows import MIN_PARTICIPANTS, directions_of_weights, site_numbers
from neurocause.connectivity.base import Network
from neurocause.connectivity.edge_table import COLUMNS, FALSE_DISCOVERY_RATE, RESAMPLES, GroupNetwork, edge_table

FALSE_EDGE_RATE = 0.05
# A large cohort makes faint traces significant; a link must be selected this often, relative to the
# most often selected links of its two regions.
RELATIVE_FLOOR = 0.4
TWO_WAY_SHARE = 0.4


def group_network(
    networks: Iterable[Network],
    participants: Sequence[str],
    regions: Sequence[str],
    seed: int = 0,
    sites: ArrayLike | None = None,
) -> GroupNetwork:
    """A cohort's network. With under four participants no edge is selected.

    Parameters
    ----------
    networks : a `Network` for each scan
    participants : (scans,) ids
        A participant's networks are averaged first.
    regions : (regions,) names
    seed : int
        Of the resamples and the random halves.
    sites : (scans,) names
        An arrow must repeat between them.
    """
    pairs = np.triu_indices(len(regions), 1)
    _, firsts, owners, scans = np.unique(
        np.asarray(participants), return_index=True, return_inverse=True, return_counts=True
    )
    # Per participant and pair: has both regions, forward and backward weight, selected, and selected both ways.
    totals = np.zeros((5, len(scans), len(pairs[0])), dtype=np.float32)
    for owner, network in zip(owners, networks, strict=True):
        weights, edges = network.weights, network.edges
        present = ~np.isnan(weights).all(axis=0)
        matrices = [np.outer(present, present), weights, weights.T, edges | edges.T, edges & edges.T]
        totals[:, owner] += np.nan_to_num([matrix[pairs] for matrix in matrices])
    seen = (totals[0] > 0).astype(np.float32)
    forward, backward, selected, two_way = totals[1:] / np.maximum(totals[0], 1)

    everyone = np.ones((1, len(scans)), dtype=np.float32)
    mean = np.zeros((len(regions), len(regions)))
    mean[pairs], mean[pairs[::-1]] = (_mean(everyone, values, seen)[0] for values in (forward, backward))
    if len(scans) < MIN_PARTICIPANTS:
        return GroupNetwork(mean, pd.DataFrame(columns=COLUMNS), len(scans))

    random = np.random.default_rng(seed)
    draws = random.multinomial(len(scans), everyone[0].astype(float) / len(scans), RESAMPLES).astype(np.float32)
    q_values, linked = _links(np.vstack([everyone, draws]), forward + backward, selected, seen, pairs)
    chosen = np.flatnonzero(linked[0])
    out, back = (np.where(seen, each, np.nan)[:, chosen] for each in (forward, backward))
    directions = directions_of_weights(out, back, firsts, site_numbers(sites, len(owners))[firsts], seed)
    both_ways = np.mean(_mean(draws, two_way[:, chosen], selected[:, chosen]) >= TWO_WAY_SHARE, axis=0)
    columns = {
        "share": _mean(everyone, selected, seen)[0, chosen],
        "q_value": q_values[0, chosen],
        "stability": linked[1:, chosen].mean(axis=0),
    }
    table = edge_table(mean, regions, [ends[chosen] for ends in pairs], directions, both_ways, columns)
    return GroupNetwork(mean, table, len(scans))


def _links(
    counts: np.ndarray, strength: np.ndarray, selected: np.ndarray, seen: np.ndarray, pairs: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """For each line of (resamples, participants) counts: every pair's q-value, and whether it is linked."""
    too_often = stats.binom.sf(np.floor(counts @ selected + 1e-3) - 1, (counts @ seen).round(), FALSE_EDGE_RATE)
    q_values = stats.false_discovery_control(np.maximum(too_often, _mean_test(counts, strength, seen)), axis=1)
    share = _mean(counts, selected, seen)
    top = np.zeros((pairs[1].max() + 1, len(counts)))
    for ends in pairs:
        np.maximum.at(top, ends, share.T)
    floor = RELATIVE_FLOOR * np.sqrt(top[pairs[0]] * top[pairs[1]]).T
    return q_values, (q_values <= FALSE_DISCOVERY_RATE) & (share >= floor)


def _mean(counts: np.ndarray, values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return (counts @ values).astype(np.float64) / np.maximum(counts @ seen, 1e-12)


def _mean_test(counts: np.ndarray, values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Two-sided p-values of Student's test that the mean is zero."""
    mean, freedom = _mean(counts, values, seen), counts @ seen - 1
    variance = np.maximum(_mean(counts, values**2, seen) - mean**2, 1e-18)
    t = np.abs(mean) * np.sqrt(np.maximum(freedom, 0) / variance)
    return 2 * stats.t.sf(t, np.maximum(freedom, 1))
