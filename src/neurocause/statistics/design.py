"""What is tested, what is allowed for, and which rows belong together."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neurocause.errors import InputError


@dataclass(frozen=True)
class Contrast:
    """One signed effect: the coefficient of the (rows,) `tested` column beside the (rows, columns) `others`.

    `sides` are masks of the rows that it sets against each other; a score has one, of all rows.
    """

    name: str
    tested: np.ndarray
    others: np.ndarray
    sides: tuple[np.ndarray, ...]


class Design:
    """A linear model in which a participant counts once, and only families are independent of one another.

    Rows are matched by their position, and not by an index.

    Parameters
    ----------
    by : (rows,)
        Numbers are a score. Anything else names groups, which are sorted unless it is a Categorical.
    covariates : (rows, columns) array or data frame
        Numbers, or categories. A row that lacks one, or lacks `by`, is not used. An intercept is added.
    participants : (rows,) names
        By default each row is a participant, as is a row with no name.
    families : (rows,) names
        Equal for the rows of relatives. By default each participant is a family, as is one with no name.
    sites : (rows,) names
        Shuffles keep each site's mix of `by`. To take sites out of the effect too, make them a covariate.
    within : bool
        Whether each participant is compared only with themselves. By default they are if `by` varies within more
        than half of them. Otherwise all visits are pooled, and a participant's share one weight.
    """

    def __init__(
        self,
        by: ArrayLike,
        covariates: ArrayLike | pd.DataFrame | None = None,
        *,
        participants: ArrayLike | None = None,
        families: ArrayLike | None = None,
        sites: ArrayLike | None = None,
        within: bool | None = None,
    ) -> None:
        cells = pd.Series(by).reset_index(drop=True).infer_objects()
        table = pd.DataFrame(index=cells.index) if covariates is None else pd.DataFrame(covariates)
        self.participants = np.arange(len(cells)) if participants is None else _numbered(participants)
        self.families = self.participants if families is None else _numbered(families)
        self.sites = np.zeros(len(cells), dtype=int) if sites is None else _numbered(sites)
        if {len(table), len(self.participants), len(self.families), len(self.sites)} != {len(cells)}:
            raise InputError("by, covariates, participants, families and sites must have the same number of rows.")
        if participants is not None:
            self.participants = _apart(self.participants, participants, np.arange(len(cells)))
        self.families = self.participants if families is None else _apart(self.families, families, self.participants)
        if (pd.Series(self.families).groupby(self.participants).nunique() > 1).any():
            raise InputError("A participant's rows must all be in one family.")
        self.complete = cells.notna().to_numpy() & table.notna().all(axis=1).to_numpy()
        self.covariates = _coded(table.infer_objects())
        if _is_number(cells):
            self.groups: list[str] = []
            self.by = cells.to_numpy(dtype=float, na_value=np.nan)
        else:
            categories = pd.Categorical(cells).remove_unused_categories()
            self.groups, self.by = [str(name) for name in categories.categories], categories.codes.astype(float)
        if cells.nunique() < 2:
            raise InputError("by has only one value, so there is nothing to compare.")
        changes = pd.Series(self.by[self.complete]).groupby(self.participants[self.complete]).nunique() > 1
        self.within = bool(changes.mean() > 0.5) if within is None else within

    def __len__(self) -> int:
        return len(self.by)

    @property
    def contrasts(self) -> list[Contrast]:
        """The slope of a score, or each later group less each earlier one."""
        if not self.groups:
            return [Contrast("per unit", self.by, np.zeros((len(self), 0)), (self.complete,))]
        members, contrasts = self.by[:, None] == np.arange(len(self.groups)), []
        for earlier, later in combinations(range(len(self.groups)), 2):
            name, others = f"{self.groups[later]} - {self.groups[earlier]}", np.delete(members, [earlier, later], 1)
            sides = members[:, earlier], members[:, later]
            contrasts.append(Contrast(name, members[:, later].astype(float), others.astype(float), sides))
        return contrasts


def _numbered(names: ArrayLike) -> np.ndarray:
    return pd.factorize(np.asarray(names, dtype=object), use_na_sentinel=False)[0]


def _apart(numbers: np.ndarray, names: ArrayLike, units: np.ndarray) -> np.ndarray:
    """Rows that lack a name have nothing in common, so each of their `units` gets a number of its own."""
    return _numbered(np.where(pd.isna(np.asarray(names, dtype=object)), -1 - units, numbers))


def _is_number(cells: pd.Series) -> bool:
    if cells.dtype.kind in "mM":
        raise InputError("by and covariates cannot be dates or durations. Give them as numbers, such as years.")
    if not pd.api.types.is_numeric_dtype(cells) or pd.api.types.is_bool_dtype(cells):
        return False
    if np.isinf(cells).any():
        raise InputError("Some of by or of the covariates are infinite. Give NaN for what is missing.")
    return True


def _coded(table: pd.DataFrame) -> np.ndarray:
    """A constant, standardised numbers, and a column per category."""
    columns = [np.ones((len(table), 1))]
    for _, cells in table.items():
        if cells.nunique() < 2:
            continue
        coded = ((cells - cells.mean()) / cells.std()).to_frame() if _is_number(cells) else pd.get_dummies(cells)
        columns.append(coded.to_numpy(dtype=float, na_value=np.nan))
    return np.hstack(columns)
