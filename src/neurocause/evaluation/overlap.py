"""Rows that must not lie on both sides of a split: those of one participant, and those that share a scan."""

import numpy as np
import pandas as pd
from scipy import sparse

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import SCAN_COLUMNS
from neurocause.errors import raise_problems, some


def fold_groups(cohort: Cohort, twins: np.ndarray | None = None) -> np.ndarray:
    """A number per row, shared by the rows of one participant, by the very same scan, and by (pairs, 2) `twins`."""
    keys = pd.concat([cohort.rows["participant_id"], *(_digests(cohort, column) for column in SCAN_COLUMNS)])
    rows = pd.Series(cohort.rows.index.get_indexer(keys.index))
    links = np.column_stack([rows, rows.groupby(keys.to_numpy()).transform("first")])
    links = links if twins is None else np.vstack([links, twins])
    graph = sparse.coo_array((np.ones(len(links)), links.T), shape=(len(cohort.rows),) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def require_disjoint(training: Cohort, external: Cohort, twins: np.ndarray) -> None:
    """Refuse an external cohort that shares a participant or a scan with the training cohort.

    `twins` are the positions of its rows that have a near copy of a training scan.
    """

    def identities(cohort: Cohort) -> pd.Series:
        # A spreadsheet drops leading zeros, and BIDS adds a prefix.
        return cohort.rows["participant_id"].str.casefold().str.removeprefix("sub-").str.lstrip("0")

    ids = external.rows["participant_id"]
    problems = []
    if len(shared := ids[identities(external).isin(identities(training))].unique()):
        problems.append(
            f"{external.path} shares {len(shared)} participants with the training cohort ({some(shared)}). "
            "Remove them from one table or, if they are different people, give them different ids."
        )
    copied = external.rows.index[twins]
    for column in SCAN_COLUMNS:
        digests = _digests(external, column)
        copied = copied.union(digests.index[digests.isin(_digests(training, column))])
    if len(copies := ids[copied][~ids[copied].isin(shared)].unique()):
        problems.append(
            f"{external.path}: the scans of {some(copies)} are also in the training cohort, under other ids. "
            "Remove them from one table."
        )
    raise_problems(problems)


def _digests(cohort: Cohort, column: str) -> pd.Series:
    if column not in cohort.rows:
        return pd.Series([], index=pd.Index([], dtype=int), dtype=object)
    return cohort.rows[column].dropna().map(lambda scan: scan.digest)
