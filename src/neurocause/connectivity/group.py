"""A cohort's network, from its participants' networks.

A pair is linked if participants select it more often than false edges would, with a consistent sign,
at a false-discovery rate of 5%. An arrow is reliable if random halves of the cohort agree on it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from neurocause.connectivity.base import Network

MIN_PARTICIPANTS = 4
FALSE_DISCOVERY_RATE = 0.05
FALSE_EDGE_RATE = 0.05
# A large cohort makes faint traces significant; a link must be selected this often, relative to the
# most often selected links of its two regions.
RELATIVE_FLOOR = 0.4
TWO_WAY_SHARE = 0.4
HALVES_MUST_AGREE = 0.9
RESAMPLES = 200
COLUMNS = [
    "source",
    "target",
    "weight",
    "direction_confidence",
    "share",
    "q_value",
    "stability",
    "halves_agree",
    "arrow",
]


@dataclass(frozen=True)
class GroupNetwork:
    """The mean (regions, regions) `weights` of so many `participants`, and a table of the selected `edges`.

    `agreement` is the mean of that table's `halves_agree` column.
    """

    weights: np.ndarray
    edges: pd.DataFrame
    participants: int

    @property
    def agreement(self) -> float | None:
        return float(self.edges["halves_agree"].mean()) if len(self.edges) else None


def group_network(
    networks: Iterable[Network], participants: Sequence[str], regions: Sequence[str], seed: int = 0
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
    """
    pairs = np.triu_indices(len(regions), 1)
    _, owners, scans = np.unique(np.asarray(participants), return_inverse=True, return_counts=True)
    # Per participant and pair: has both regions, forward and backward weight, selected, selected both ways,
    # and the log odds of the forward direction.
    totals = np.zeros((6, len(scans), len(pairs[0])), dtype=np.float32)
    for owner, network in zip(owners, networks, strict=True):
        weights, edges = network.weights, network.edges
        odds = special.logit(network.confidence.clip(0.02, 0.98))
        present = ~np.isnan(weights).all(axis=0)
        matrices = [
            np.outer(present, present),
            weights,
            weights.T,
            edges | edges.T,
            edges & edges.T,
            (odds - odds.T) / 2,
        ]
        totals[:, owner] += np.nan_to_num([matrix[pairs] for matrix in matrices])
    seen = (totals[0] > 0).astype(np.float32)
    forward, backward, selected, two_way, lean = totals[1:] / np.maximum(totals[0], 1)

    everyone = np.ones((1, len(scans)), dtype=np.float32)
    mean = np.zeros((len(regions), len(regions)))
    mean[pairs], mean[pairs[::-1]] = (_mean(everyone, values, seen)[0] for values in (forward, backward))
    if len(scans) < MIN_PARTICIPANTS:
        return GroupNetwork(mean, pd.DataFrame(columns=COLUMNS), len(scans))

    random = np.random.default_rng(seed)
    draws = random.multinomial(len(scans), everyone[0].astype(float) / len(scans), RESAMPLES).astype(np.float32)
    q_values, linked = _links(np.vstack([everyone, draws]), forward + backward, selected, seen, pairs)
    chosen = np.flatnonzero(linked[0])
    lean, seen = lean[:, chosen], seen[:, chosen]
    lean_q = stats.false_discovery_control(_mean_test(everyone, lean, seen)[0]) if len(chosen) else np.zeros(0)
    half = random.permuted(np.tile(np.arange(len(scans)) % 2, (RESAMPLES, 1)), axis=1).astype(np.float32)
    same_side = np.sign(_mean(half, lean, seen) * _mean(1 - half, lean, seen))
    agree = (same_side.mean(axis=0) + 1) / 2

    lines = []
    for position, pair in enumerate(chosen):
        source, target = pairs[0][pair], pairs[1][pair]
        if lean[:, position].sum() < 0:
            source, target = target, source
        people = seen[:, position].sum()
        common = selected[:, pair].sum() / people, q_values[0, pair], linked[1:, pair].mean()
        both = two_way[:, pair].sum() / selected[:, pair].sum()
        if both >= TWO_WAY_SHARE:
            ends = [(source, target), (target, source)]
            in_one = _mean(half, two_way[:, [pair]], selected[:, [pair]])
            in_other = _mean(1 - half, two_way[:, [pair]], selected[:, [pair]])
            agreement = np.mean((in_one >= TWO_WAY_SHARE) & (in_other >= TWO_WAY_SHARE))
            confidence = (1 + agreement) / 2
            reliable = agreement >= HALVES_MUST_AGREE
        else:
            # A lean that is slight in everyone repeats perfectly and still says little, so both must hold.
            pooled = special.expit(abs(lean[:, position].sum()) / people**0.5)
            ends, agreement = [(source, target)], agree[position]
            confidence = min(1 - lean_q[position] / 2, pooled)
            reliable = agreement >= HALVES_MUST_AGREE and lean_q[position] <= FALSE_DISCOVERY_RATE and pooled >= 0.75
        lines += [(regions[a], regions[b], mean[a, b], confidence, *common, agreement, reliable) for a, b in ends]
    table = pd.DataFrame(lines, columns=COLUMNS).sort_values("weight", key=abs, ascending=False, ignore_index=True)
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
