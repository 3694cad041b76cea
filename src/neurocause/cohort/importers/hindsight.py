"""Columns of a table of visits whose first row already tells of later ones, or repeats a score."""

import re

import numpy as np
import pandas as pd

from neurocause.cohort.vocabulary import kind_of

_OF_LATER = re.compile(r"(^|_)(last|latest|final|next|exit|end|ever|worst|nadir|censor\w*|dropout)(_|$)")
_MIN_PEOPLE, _MAX_PEOPLE = 10, 300
_NEARLY_ALL = 0.9
_COPY = 0.975  # rank correlation


def later_columns(cells: pd.DataFrame, ids: pd.Series, days: pd.Series) -> list[str]:
    """Those of the text `cells` that are named as follow-up, or that hold a later value of another column."""
    named = [
        name for name in cells if kind_of(name) == "follow-up" or name in ("time", "event") or _OF_LATER.search(name)
    ]
    rows = days[ids.duplicated(keep=False)].dropna().sort_values(kind="stable").index
    rows = rows[ids[rows].isin(ids[rows].unique()[:_MAX_PEOPLE])]
    visits = as_numbers(cells.loc[rows]).groupby(ids[rows])
    first = visits.nth(0).set_index(ids[visits.nth(0).index])
    second = visits.nth(1).set_index(ids[visits.nth(1).index])
    found = set(named)
    for later in (second, visits.last(), visits.min(), visits.max(), visits.mean()):
        found |= _repeating(first, later.reindex(first.index))
    return [name for name in cells if name in found]


def copies_of(score: str, baselines: pd.DataFrame) -> list[str]:
    """The columns of the text `baselines` that restate a `score`, or are named as its parts."""
    ranks = as_numbers(baselines).rank()
    is_varied = ranks.nunique() > 2
    alike = ranks.loc[:, is_varied].corrwith(ranks[score]).abs() >= _COPY if is_varied[score] else pd.Series(dtype=bool)
    is_telling = alike.reindex(ranks.columns, fill_value=False) & (ranks.count() >= _MIN_PEOPLE)
    return [name for name in baselines if is_telling[name] or re.search(rf"(^|_){re.escape(score)}(_|$)", name)]


def as_numbers(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.apply(lambda column: pd.to_numeric(column.str.replace(",", "."), errors="coerce")).astype(float)


def _repeating(first: pd.DataFrame, later: pd.DataFrame) -> set[str]:
    """The columns whose `first` value is another's `later` one, among the people in whom that other has changed."""
    found, values = set(), first.to_numpy()
    for name in later:
        own = later[name].to_numpy()
        changed = np.abs(own - first[name].to_numpy()) > 0.05
        # A flag that went from 0 to 1 is matched by any column of ones.
        if changed.sum() >= _MIN_PEOPLE and np.unique(own[changed], return_counts=True)[1].max() < 0.7 * changed.sum():
            is_same = np.isclose(values[changed], own[changed, None], rtol=1e-3, atol=0.005)
            found |= set(first.columns[is_same.mean(axis=0) >= _NEARLY_ALL])
    return found
