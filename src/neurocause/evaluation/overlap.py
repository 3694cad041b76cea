"""Rows that must not lie on both sides of a split: those of one participant or group, and those that share a scan."""

import numpy as np
import pandas as pd
from scipy import sparse

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.identifiers import identity_key, without_visit
from neurocause.errors import raise_problems, some


def people(cohort: Cohort, twins: np.ndarray | None = None) -> np.ndarray:
    """A number per row, shared by the rows of one participant, by the very same scan, and by (pairs, 2) `twins`."""
    return _linked(cohort, [], twins)


def fold_groups(cohort: Cohort, twins: np.ndarray | None = None) -> np.ndarray:
    """The same, and also shared by the rows with one value of a `group` column, or with ids that differ in a visit."""
    keys = [_group_keys(cohort, name) for name in cohort.schema.with_role("group")]
    return _linked(cohort, [*keys, without_visit(cohort.rows["participant_id"])], twins)


def _group_keys(cohort: Cohort, name: str) -> pd.Series:
    return cohort.rows[name].dropna().map(lambda cell: f"{name}\n{identity_key(cell)}")


def _linked(cohort: Cohort, more_keys: list[pd.Series], twins: np.ndarray | None) -> np.ndarray:
    digests = [_digests(cohort, name) for name in cohort.schema.scan_columns]
    keys = pd.concat([cohort.rows["participant_id"], *digests, *more_keys])
    rows = pd.Series(cohort.rows.index.get_indexer(keys.index))
    links = np.column_stack([rows, rows.groupby(keys.to_numpy()).transform("first")])
    links = links if twins is None else np.vstack([links, twins])
    graph = sparse.coo_array((np.ones(len(links)), links.T), shape=(len(cohort.rows),) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def require_disjoint(training: Cohort, external: Cohort, twins: np.ndarray) -> None:
    """Refuse an external cohort that shares a participant, a group or a scan with the training cohort.

    `twins` are the positions of its rows that have a near copy of a training scan.
    """

    def identities(cohort: Cohort) -> pd.Series:
        ids = cohort.rows["participant_id"]
        return without_visit(ids).reindex(ids.index).fillna(ids).map(identity_key)

    ids = external.rows["participant_id"]
    problems = []
    if len(shared := ids[identities(external).isin(identities(training))].unique()):
        problems.append(
            f"{external.path} shares {len(shared)} participants with the training cohort ({some(shared)}). "
            "Remove them from one table or, if they are different people, give them different ids."
        )
    for name in training.schema.with_role("group") + external.schema.with_role("group"):
        if name in training.rows and name in external.rows and not len(shared):
            keys = _group_keys(external, name)
            if len(related := ids[keys.index[keys.isin(_group_keys(training, name))]].unique()):
                problems.append(
                    f"{external.path}: {some(related)} share their {name} with people in the training cohort. Remove "
                    "them from one table or, if the groups are different ones, number them differently."
                )
    copied = external.rows.index[twins]
    for column in training.schema.scan_columns:
        digests = _digests(external, column)
        copied = copied.union(digests.index[digests.isin(_digests(training, column))])
    if len(copies := ids[copied][~ids[copied].isin(shared)].unique()):
        problems.append(
            f"{external.path}: the scans of {some(copies)} are also in the training cohort, under other ids. "
            "Remove them from one table."
        )
    raise_problems(problems)


def _digests(cohort: Cohort, column: str) -> pd.Series:
    if column not in cohort.rows or column not in cohort.schema.scan_columns:
        return pd.Series([], index=pd.Index([], dtype=int), dtype=object)
    return cohort.rows[column].dropna().map(lambda scan: scan.digest)
