"""Which weights of a network are tested, and their totals by region and by lobe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

Tested = tuple[pd.DataFrame, np.ndarray]  # what each column is, indexed by its name; and (scans, columns) values


def are_symmetric(networks: np.ndarray) -> bool:
    """Whether all of the (scans, regions, regions) `networks` are, but for rounding."""
    return all(np.allclose(own, own.T, 0, 1e-5 * np.abs(np.nan_to_num(own)).max(), equal_nan=True) for own in networks)


@dataclass(frozen=True)
class Links:
    """The (scans, links) `weights` from the regions at positions `sources` to those at `targets`.

    Unless they are `directed`, a pair of regions is one link.
    """

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    directed: bool

    @classmethod
    def of(cls, networks: np.ndarray, linked: np.ndarray | None) -> "Links":
        """Of (scans, regions, regions) `networks`: every pair, or those in the symmetric mask `linked`."""
        mask = ~np.eye(networks.shape[1], dtype=bool) if linked is None else linked
        directed = not are_symmetric(networks)
        sources, targets = np.nonzero(mask if directed else np.triu(mask, 1))
        return cls(sources, targets, networks[:, sources, targets], directed)

    @classmethod
    def summed(cls, networks: np.ndarray, linked: np.ndarray) -> "Links":
        """One link for each pair in the mask `linked`, with the sum of its two directions."""
        first, second = np.nonzero(np.triu(linked, 1))
        return cls(first, second, networks[:, first, second] + networks[:, second, first], directed=False)

    def by_region(self, regions: Sequence[str]) -> Tested:
        """The sum of each linked region's signed weights: in and out, or in all."""
        flows = {"strength": [self.sources, self.targets]}
        if self.directed:
            flows = {"inflow": [self.targets], "outflow": [self.sources]}
        keys, columns = [], []
        for flow, ends in flows.items():
            members = np.tile(np.arange(len(self.sources)), len(ends))
            linked, owners = np.unique(np.concatenate(ends), return_inverse=True)
            counts = np.bincount(owners, self._is_seen[members])
            keys += [(regions[region], flow) for region in linked]
            columns.append(self._means(members, owners) * counts)
        names = [f"{region} {flow}" for region, flow in keys]
        return pd.DataFrame(keys, names, ["region", "measure"]), np.hstack(columns)

    def by_system(self, regions: Sequence[str], systems: Mapping[str, str]) -> Tested:
        """The mean signed weight of the links within each system, and between each two."""
        codes, names = pd.factorize(np.array([systems[region] for region in regions]))
        ends = np.column_stack([codes[self.sources], codes[self.targets]])
        pairs, owners = np.unique(ends if self.directed else np.sort(ends), axis=0, return_inverse=True)
        counts = np.bincount(owners, self._is_seen).astype(int)
        keys = pd.DataFrame({"source": names[pairs[:, 0]], "target": names[pairs[:, 1]], "links": counts})
        between = keys["source"] + (" → " if self.directed else " – ") + keys["target"]
        words = between.where(keys["source"] != keys["target"], "within " + keys["source"])
        return keys.set_axis(words), self._means(np.arange(len(ends)), owners)

    @property
    def _is_seen(self) -> np.ndarray:
        """(links,): whether any scan has it. One that none has is in no total."""
        return ~np.isnan(self.weights).all(axis=0)

    def _means(self, members: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """(scans, sets): the mean weight of each set, where link `members[i]` is in set `owners[i]`.

        Links differ in their usual weight, so a plain mean would move with which of them a scan lacks. This is the
        set's usual mean, plus the mean departure of the links that the scan has.
        """
        sets = sparse.csr_array((np.ones(len(members)), (members, owners)), (len(self.sources), owners.max() + 1))
        is_known = ~np.isnan(self.weights)
        usual = np.nansum(self.weights, axis=0, dtype=float) / np.maximum(is_known.sum(axis=0), 1)
        departures, counts = np.nan_to_num(self.weights - usual) @ sets, is_known @ sets
        means = usual @ sets / np.maximum(self._is_seen @ sets, 1) + departures / np.maximum(counts, 1)
        return np.where(counts > 0, means, np.nan)
