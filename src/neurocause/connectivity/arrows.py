"""The one rule for arrowheads.

A link's lean is (forward − backward) / (forward + backward): 1 if it runs one way, and 0 if it runs equally both ways.
It gets an arrowhead if it very probably leans by a real size, not merely by more than nothing, and leans the same way
in both halves of the participants and in both halves of the sites, however those are drawn.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from neurocause.connectivity.base import Connectivity

SURE = 0.9  # the least probability, and the least share of splits that must agree
MIN_LEAN = 1 / 3  # twice as much weight runs one way as the other
MIN_PARTICIPANTS = 4
SPLITS = 200
_MIN_PER_SIDE = 10  # participants; fewer would overrule an arrow by chance


def is_two_way(both_ways: np.ndarray) -> np.ndarray:
    """From each link's probability of running both ways."""
    return both_ways >= SURE


@dataclass(frozen=True)
class Directions:
    """What is known of the direction of some links. Each field is (links,).

    Parameters
    ----------
    forward, backward : the probability that the link really leans from its first region to its second, and the reverse
    halves_agree, sites_agree : the share of splits in which both sides lean the likelier way; NaN with no splits
    """

    forward: np.ndarray
    backward: np.ndarray
    halves_agree: np.ndarray
    sites_agree: np.ndarray

    @classmethod
    def of(cls, forward: np.ndarray, backward: np.ndarray, parts: "Parts", seed: int) -> "Directions":
        """Adds to `forward` and `backward` how the cohort's `parts` agree, in splits drawn by `seed`."""
        random, towards = np.random.default_rng(seed), parts.leans * np.where(forward >= backward, 1, -1)
        by_site = pd.DataFrame(towards).groupby(parts.sites).sum().to_numpy()
        at_site = pd.Series(parts.people).groupby(parts.sites).sum().to_numpy()
        halves = _agreement(towards, parts.people, MIN_PARTICIPANTS // 2, random)
        return cls(forward, backward, halves, _agreement(by_site, at_site, _MIN_PER_SIDE, random))

    @property
    def towards(self) -> np.ndarray:
        """(links,): 1 where forward is at least as likely as backward, and else −1."""
        return np.where(self.forward >= self.backward, 1, -1)

    @property
    def confidence(self) -> np.ndarray:
        """(links,), in the likelier direction. Where there is no real lean, either direction counts half."""
        return (1 + np.abs(self.forward - self.backward)) / 2

    @property
    def heads(self) -> np.ndarray:
        """(links,): 1 for an arrow from the first region to the second, −1 for the reverse, and 0 for none."""
        is_sure = np.maximum(self.forward, self.backward) >= SURE
        sites_allow = np.isnan(self.sites_agree) | (self.sites_agree >= SURE)
        return self.towards * (is_sure & (self.halves_agree >= SURE) & sites_allow)


@dataclass(frozen=True)
class Parts:
    """A cohort in parts that share no participant.

    `leans` is (parts, links), and its sum over any parts has the sign of their lean. `people` and `sites` are (parts,).
    """

    leans: np.ndarray
    people: np.ndarray
    sites: np.ndarray


def directions_of_weights(
    forward: np.ndarray, backward: np.ndarray, participants: ArrayLike, sites: ArrayLike | None, seed: int
) -> Directions:
    """For methods that see one scan at a time.

    Parameters
    ----------
    forward, backward : (scans, links) weights of each direction; NaN where a scan lacks a region
    participants, sites : (scans,) names
    seed : int
    """
    owners = np.asarray(participants)
    out, back = (pd.DataFrame(np.abs(each)).groupby(owners).mean().to_numpy() for each in (forward, backward))
    people = (~np.isnan(out)).sum(axis=0)
    difference, total = np.nan_to_num(out - back), np.nan_to_num(out + back)
    size = np.maximum(total.sum(axis=0), 1e-30)
    lean = difference.sum(axis=0) / size
    # The standard error of a ratio of two means.
    freedom = np.maximum(people - 1, 1)
    error = np.sqrt(((difference - lean * total) ** 2).sum(axis=0) * people / freedom) / size
    ahead, behind = (stats.t.cdf((each - MIN_LEAN) / np.maximum(error, 1e-12), freedom) for each in (lean, -lean))
    own_sites = pd.Series(site_numbers(sites, len(owners))).groupby(owners).first().to_numpy()
    return Directions.of(ahead, behind, Parts(difference, np.ones(len(difference)), own_sites), seed)


def arrowheads(
    method: Connectivity | None,
    networks: Any,
    pairs: Sequence[np.ndarray],
    participants: ArrayLike,
    sites: ArrayLike | None = None,
    seed: int = 0,
) -> np.ndarray:
    """For some pairs of regions: 1 for an arrow from the first to the second, −1 for the reverse, and 0 for none.

    Parameters
    ----------
    method : the fitted method, or None for ready-made matrices
    networks : (scans, regions, regions) weights with row = source, read one scan at a time
    pairs : the (pairs,) positions of the first regions, and those of the second
    participants, sites : (scans,) names
    seed : int
    """
    first, second = pairs
    if method is not None and (arrows := method.cohort_arrows) is not None:
        return arrows[first, second].astype(int) - arrows[second, first]
    both = np.array([[weights[first, second], weights[second, first]] for weights in networks], dtype=float)
    return directions_of_weights(both[:, 0], both[:, 1], participants, sites, seed).heads


def site_numbers(sites: ArrayLike | None, count: int) -> np.ndarray:
    """(count,) numbers for the names of `sites`. Scans with none are one more site."""
    if sites is None:
        return np.zeros(count, dtype=int)
    return pd.factorize(np.asarray(sites, dtype=object), use_na_sentinel=False)[0]


def _agreement(towards: np.ndarray, people: np.ndarray, least: int, random: np.random.Generator) -> np.ndarray:
    """Of random splits of the parts into sides of about equal size, the share in which both sums are positive."""
    first = np.zeros((SPLITS, len(people)))
    for side in first:
        order = random.permutation(len(people))
        middle = np.abs(people[order].cumsum() - people.sum() / 2).argmin()
        side[order[: middle + 1]] = 1
    first = first[np.minimum(first @ people, (1 - first) @ people) >= least]
    if not len(first):
        return np.full(towards.shape[1], np.nan)
    return ((first @ towards > 0) & ((1 - first) @ towards > 0)).mean(axis=0)
