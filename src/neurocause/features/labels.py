"""y, with what else training may know of the rows and prediction may not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neurocause.errors import InputError
from neurocause.features.dataset import Dataset, Table, require_same_order
from neurocause.features.scanner_groups import SCANNER, UNPLACED, scanner_groups
from neurocause.files import array_hash
from neurocause.participants import participant_weights
from neurocause.tasks.classification import Classification
from neurocause.tasks.task import Task


@dataclass(frozen=True)
class Labels:
    """Arrays with a row per visit.

    task          the outcome of each: its class, its number, or its follow-up
    participants  equal for the rows of one person, who counts once
    groups        also equal for relatives; a group is never on both sides of a split
    confounders   numeric or categorical columns to adjust for
    fingerprints  of scans from which sites are inferred, and adjusted for too
    textures      of T1 scans, in which clearly separate groups are taken for scanners, and adjusted for too
    validation    marks rows that only tune and stop, where one split is wanted in place of inner folds
    sites         numbers, equal for the rows of one site, between which a cohort's arrows must repeat
    """

    task: Task
    participants: np.ndarray
    groups: np.ndarray
    confounders: pd.DataFrame
    fingerprints: tuple[np.ndarray, ...] = ()
    validation: np.ndarray | None = None
    sites: np.ndarray | None = None
    textures: np.ndarray | None = None

    @classmethod
    def of(
        cls, y: "ArrayLike | Task | Labels", groups: ArrayLike | None = None, confounders: pd.DataFrame | None = None
    ) -> "Labels":
        """From a `Task` or (rows,) classes as `y`, (rows,) participants as `groups`, and (rows, columns) `confounders`.

        The classes are sorted, unless `y` is a Categorical. By default each row is a participant.
        """
        if isinstance(y, Labels):
            return y
        task = y if isinstance(y, Task) else _classification(y)
        if groups is not None and pd.isna(np.asarray(groups)).any():
            raise InputError("groups has missing values. Say for every row whose it is.")
        owners = np.arange(len(task)) if groups is None else np.unique(groups, return_inverse=True)[1]
        table = pd.DataFrame(index=range(len(task))) if confounders is None else pd.DataFrame(confounders)
        if not len(task) == len(owners) == len(table):
            raise InputError("y, groups and confounders must have the same number of rows.")
        return cls(task, owners, owners, table)

    @classmethod
    def for_rows(
        cls, X: Dataset, y: "ArrayLike | Task | Labels", groups: ArrayLike | None, confounders: pd.DataFrame | None
    ) -> "Labels":
        """As `of` with `y`, `groups` and `confounders`, which must have the rows of `X`, in its order."""
        if not isinstance(X, Dataset):
            raise InputError('X must be a Dataset, which names its inputs: Dataset({"table": frame}).')
        tables = {f"input {name}": table.frame for name, table in X.of_kind(Table)}
        require_same_order({**tables, "y": y, "groups": groups, "confounders": confounders})
        labels = cls.of(y, groups, confounders)
        if len(X) != len(labels):
            raise InputError(f"X has {len(X)} rows, but y has {len(labels)}.")
        return labels

    @property
    def y(self) -> np.ndarray:
        """Each row's position in `classes`."""
        return self.task.strata

    @property
    def classes(self) -> list[Any]:
        """For an outcome that has none, the names of its strata among these rows."""
        return self.task.strata_names

    @property
    def weights(self) -> np.ndarray:
        """Each participant's rows add up to one."""
        return participant_weights(self.participants)

    @property
    def scanners(self) -> pd.Series | None:
        """Each row's group by the `textures` of these rows alone, if there are several; NaN if it is in none."""
        if self.textures is None or not (groups := scanner_groups(self.textures, self.participants)).any():
            return None
        return pd.Series(groups.astype(str), name=SCANNER, dtype=object).mask(groups == UNPLACED)

    @property
    def digest(self) -> str:
        given = [each for each in (self.validation, self.sites, self.textures) if each is not None]
        table = pd.util.hash_pandas_object(self.confounders.reset_index(drop=True)).to_numpy()
        return array_hash(*self.task.numbers, self.participants, self.groups, table, *self.fingerprints, *given)

    def __getitem__(self, rows: np.ndarray) -> "Labels":
        return Labels(
            self.task[rows],
            self.participants[rows],
            self.groups[rows],
            self.confounders.iloc[rows],
            tuple(each[rows] for each in self.fingerprints),
            None if self.validation is None else self.validation[rows],
            None if self.sites is None else self.sites[rows],
            None if self.textures is None else self.textures[rows],
        )

    def __len__(self) -> int:
        return len(self.task)


def _classification(y: Any) -> Classification:
    categories = pd.Categorical(y).remove_unused_categories()
    if categories.isna().any():
        raise InputError("y has missing labels. Leave those rows out.")
    return Classification(categories.codes.astype(int), categories.categories.tolist())
