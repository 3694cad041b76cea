"""What the cells of a column show about whether it identifies people, and whom it links."""

import re

import numpy as np
import pandas as pd

_MIN_RUN = 20  # neighbours that differ by one; measurements that lay so densely would also tie
_MIN_GROUPS = 5
MAX_FAMILY = 8
_MAX_VISITS = 20
_WITH_VISIT = (
    r"^(.*\d\w*?)[-_ .](?:(?:mr|v|visit|t|tp|m|y|fu|scan|run|ses[-_]?[a-z]*)[-_]?\d{1,3}|bl|baseline|fu|pre|post)$"
)
_MAX_SHARE_OF_GROUP = 0.15


def identity_key(text: str) -> str:
    """Equal for ways to type one id: `007`, `7` and `7.0`, or `sub-002S0295` and `002_S_295`."""
    text = re.sub(r"^(\d+)\.0$", r"\1", text.casefold().strip())
    parts = re.findall(r"\d+|[^\W\d_]+", re.sub("^sub[-_]", "", text))
    return " ".join(part.lstrip("0") or "0" for part in parts) or text


def without_visit(ids: pd.Series) -> pd.Series:
    """For the ids that end in a visit, as `OAS2_0001_MR2` does, the part before it."""
    stems = ids.str.extract(_WITH_VISIT, flags=re.IGNORECASE, expand=False).dropna()
    return stems[ids[stems.index].groupby(stems).transform("nunique") <= _MAX_VISITS]


def split_visit(text: str) -> tuple[str, str]:
    """An id's person and visit, as in `sub-01_ses-02` or `OAS1_0001_MR1`. The visit is empty if it names none."""
    if found := re.fullmatch(r"(.+?)_(ses-[^\W_]+)(?:_T1w)?", text, flags=re.IGNORECASE):
        return found[1], found[2]
    if found := re.match(_WITH_VISIT, text, flags=re.IGNORECASE):
        return found[1], text[found.end(1) + 1 :]
    return text, ""


def counts_people(numbers: np.ndarray) -> bool:
    """Whether numbers were handed out in turn, to people or to families: they lie more evenly than measurements can."""
    if not len(numbers) or not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    steps = np.diff(np.sort(numbers))
    neighbours, ties = (steps == 1).sum(), (steps == 0).sum()
    if neighbours < _MIN_RUN:
        return False
    sizes = np.unique(numbers, return_counts=True)[1]
    in_even_groups = neighbours == len(sizes) - 1 and sizes.mean() <= MAX_FAMILY and sizes.var() < 0.15 * sizes.mean()
    return bool(ties <= neighbours / _MIN_RUN or in_even_groups)


def group_sizes(cells: pd.Series) -> pd.Series:
    """The number of participants with each value, largest first. `cells` are indexed by participant."""
    people = pd.Series(cells.index, index=cells.map(identity_key).to_numpy())
    return people.groupby(level=0).nunique().sort_values(ascending=False, kind="stable")


def links_participants(cells: pd.Series) -> bool:
    """Whether an identifier puts participants into many small groups. The id of a rater or a visit does not."""
    sizes = group_sizes(cells)
    if len(sizes) < _MIN_GROUPS or sizes.iloc[0] < 2:
        return False
    is_fixed = (cells.groupby(level=0).nunique() == 1).mean() > 0.9
    return bool(is_fixed and (sizes.iloc[0] <= _largest_group(sizes) or 2 <= sizes.iloc[1] <= MAX_FAMILY))


def placeholder(cells: pd.Series) -> str | None:
    """A value that far too many participants share to be a family, such as 0 for those with no relative."""
    sizes = group_sizes(cells)
    if len(sizes) < 2 or sizes.iloc[0] <= _largest_group(sizes):
        return None
    return str(cells[cells.map(identity_key) == sizes.index[0]].iloc[0])


def _largest_group(sizes: pd.Series) -> float:
    return max(MAX_FAMILY, _MAX_SHARE_OF_GROUP * sizes.sum())
