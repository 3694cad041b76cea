"""The column that everything is tested against: groups, or a score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from neurocause.cohort.cells import ColumnReader
from neurocause.cohort.cohort import KEYS, Cohort
from neurocause.cohort.columns import TRAITS
from neurocause.cohort.formats.rows import column_key
from neurocause.cohort.labels import choose_classes, order_classes
from neurocause.cohort.values import levels_of
from neurocause.cohort.vocabulary import kind_of
from neurocause.errors import InputError, raise_problems, some

MAX_GROUPS = 12
_SCORE_BANDS = 3


@dataclass(frozen=True)
class By:
    """A `column`, and its `groups` with the reference first. A score has none."""

    column: str
    groups: list[str]

    @classmethod
    def of(cls, cohort: Cohort, column: str, classes: Sequence[str]) -> "By":
        """Numbers are a score, unless they are codes, have two values, or `classes` picks some."""
        cells = _cells(cohort, column).dropna()
        if cells.empty:
            raise InputError(f"{cohort.path}, column {column}: it is empty. Fill it in, or name another with --by.")
        if pd.api.types.is_numeric_dtype(cells) and cells.nunique() > 2 and not classes:
            return cls(column, [])
        groups = order_classes(_as_text(cells), levels_of(column, cohort.schema.columns[column].described))
        groups = choose_classes(classes, groups) if classes else groups
        if len(groups) < 2:
            raise InputError(
                f"{cohort.path}, column {column}: there is only one group, {groups[0]}, so nothing to compare it with. "
                "Name two or more with --classes, or another column with --by."
            )
        if len(groups) > MAX_GROUPS:
            raise InputError(
                f"{cohort.path}, column {column}: it has {len(groups)} groups ({some(groups, 3)}), and at most "
                f"{MAX_GROUPS} can be compared. Choose some with --classes."
            )
        return cls(column, groups)

    def cells(self, cohort: Cohort) -> pd.Series:
        """Each row's score, or its group as a Categorical; NaN if it has neither."""
        cells = _cells(cohort, self.column)
        if not self.groups:
            return cells.astype(float)
        names = _as_text(cells)
        return names.where(names.isin(self.groups)).astype(pd.CategoricalDtype(self.groups))

    def classes(self, cohort: Cohort) -> np.ndarray:
        """(rows,) numbers of the groups, or of a score's thirds: what the length of series must not give away."""
        cells = self.cells(cohort)
        if self.groups:
            return cells.cat.codes.to_numpy(dtype=int)
        bands = (cells.rank() - 0.5) / len(cells) * _SCORE_BANDS
        return np.unique(bands.astype(int), return_inverse=True)[1]

    def is_the_visit(self, cohort: Cohort) -> bool:
        """Whether it is the session, or another name for it."""
        by_session = self.cells(cohort).groupby(cohort.rows[KEYS[1]])
        return by_session.ngroups <= MAX_GROUPS and bool((by_session.nunique() <= 1).all())

    def known_rows(self, cohort: Cohort) -> Cohort:
        """The `cohort` without those who have no value, or are in none of the groups."""
        cohort = cohort.without(_cells(cohort, self.column).isna().to_numpy(), f"no {self.column}")
        others = self.cells(cohort).isna().to_numpy()
        return cohort.without(others, f"{self.column} is not one of {', '.join(self.groups)}")


def by_column(cohort: Cohort, name: str) -> str:
    """The cohort's own name for the column that --by gives as `name`."""
    if column := known_columns(cohort).get(column_key(name)):
        return column
    raise InputError(
        f"{cohort.path}: there is no column {name} to compare by. "
        f"Name one with --by: {some(field_columns(cohort), 20)}."
    )


def known_columns(cohort: Cohort) -> dict[str, str | None]:
    """The column that each name stands for. Age, sex, site and motion are known whatever the table calls them."""
    motion = next((name for name in cohort.confounders if kind_of(name) == "motion"), None)
    known = {trait: cohort.schema.trait(trait) for trait in TRAITS} | {"site": cohort.schema.site, "motion": motion}
    return known | {name: name for name in field_columns(cohort)}


def field_columns(cohort: Cohort) -> list[str]:
    """The columns that hold values, and not files or people's ids."""
    columns = cohort.schema.columns
    names = [name for name in columns if name in cohort.rows and columns[name].role not in ("input", "text")]
    return [name for name in names if name != KEYS[0] and (name != KEYS[1] or cohort.rows[name].ne("").any())]


def with_fields(cohort: Cohort, names: Sequence[str]) -> Cohort:
    """Columns that no model may read, such as a rating, are kept as text. This reads those in `names` as fields."""
    for name in names:
        column = cohort.schema.columns.get(name)
        if (
            column
            and column.role in ("label_source", "ignore", "identifier")
            and name in cohort.rows.columns.drop(KEYS)
        ):
            reader = ColumnReader(cohort.path, cohort.rows[[*KEYS, name]].fillna("").astype(str), {}, None)
            read = reader.read(name, column.described.model_copy(update={"role": "feature"}))
            raise_problems(read.problems)
            columns = cohort.schema.columns | {name: read.column.model_copy(update={"reason": "named to compare"})}
            rows, schema = cohort.rows.assign(**{name: read.cells}), replace(cohort.schema, columns=columns)
            cohort = replace(cohort, rows=rows, schema=schema).remarking(*read.remarks)
    return cohort


def _cells(cohort: Cohort, column: str) -> pd.Series:
    if column == KEYS[1]:
        return cohort.rows[column].where(cohort.rows[column] != "")
    return cohort.confounders.get(column, cohort.rows[column])


def _as_text(cells: pd.Series) -> pd.Series:
    return cells.map("{:.12g}".format, na_action="ignore") if pd.api.types.is_numeric_dtype(cells) else cells
