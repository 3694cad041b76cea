"""The centiles of a model's blocks, from its healthy training participants."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.head_size import head_size_column, volume_fields
from neurocause.cohort.labels import stages_of
from neurocause.errors import counted
from neurocause.participants import participant_weights
from neurocause.statistics.centiles import Norm

_MIN_PER_SEX = 5
_MIN_RECORDED = 0.5


@dataclass(frozen=True)
class Norms:
    """A `Norm` for each of some `measures`, fitted on the class `controls`.

    `age` and `sex` are columns, and `sexes` the categories that enough controls had. `head_sizes` has the column of
    intracranial volumes for each measure that is a volume.
    """

    measures: dict[str, Norm]
    controls: str
    age: str
    sex: str | None
    sexes: list[str]
    head_sizes: dict[str, str]

    @classmethod
    def fit(cls, cohort: Cohort, blocks: Sequence[str]) -> "Norms | None":
        """For the numeric fields of these `blocks`. None if there is no age, or too few healthy people."""
        schema = cohort.schema
        age, sex = schema.trait("age"), schema.trait("sex")
        if not age or not schema.columns[age].numeric or not schema.reference:
            return None
        if stages_of(schema.classes, schema.levels).get(schema.reference):  # the earliest stage of a disease
            return None
        rows = cohort.rows[cohort.rows["diagnosis"] == schema.reference]
        sexes = []
        if sex and schema.columns[sex].role in ("feature", "confounder") and rows[sex].notna().mean() >= _MIN_RECORDED:
            counts = rows["participant_id"].groupby(_as_text(rows[sex])).nunique()
            sexes = counts.index[counts >= _MIN_PER_SEX].tolist()
        head_sizes = {
            name: head_size
            for block in blocks
            if (head_size := head_size_column(cohort, block))
            for name in volume_fields(cohort, block)
        }
        norms = cls({}, schema.reference, age, sex if sexes else None, sexes, head_sizes)
        fields = [name for block in blocks for name in schema.blocks[block] if name not in (age, sex)]
        for name in [name for name in fields if schema.columns[name].numeric]:
            values, ages, covariates = norms.terms(name, rows)
            known = np.isfinite(np.column_stack([values, ages, covariates])).all(axis=1)
            weights = participant_weights(rows["participant_id"].to_numpy(dtype=str)[known])
            if norm := Norm.fit(values[known], ages[known], covariates[known], weights):
                norms.measures[name] = norm
        return norms if norms.measures else None

    @property
    def columns(self) -> list[str]:
        """All that are read."""
        return list(dict.fromkeys([*self.measures, *self.head_sizes.values(), *filter(None, [self.age, self.sex])]))

    def terms(self, name: str, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A measure's (n,) values, the ages and the (n, k) covariates, with NaN for what is missing or was not seen."""

        def numbers(column: str) -> np.ndarray:
            return rows[column].to_numpy(dtype=float) if column in rows else np.full(len(rows), np.nan)

        covariates = [np.empty((len(rows), 0))]
        if self.sex:
            sexes = _as_text(rows.reindex(columns=[self.sex])[self.sex]).to_numpy()[:, None] == self.sexes
            covariates.append(np.where(sexes.any(axis=1, keepdims=True), sexes, np.nan))
        if name in self.head_sizes:
            sizes = numbers(self.head_sizes[name])
            covariates.append(np.log(np.where(sizes > 0, sizes, np.nan))[:, None])
        return numbers(name), numbers(self.age), np.hstack(covariates)

    def centiles(self, rows: pd.DataFrame) -> pd.DataFrame:
        """From 0 to 100, with a column for each measure."""
        columns = {name: norm.centiles(*self.terms(name, rows)) for name, norm in self.measures.items()}
        return pd.DataFrame(columns, index=rows.index)

    def warnings(self, rows: pd.DataFrame) -> list[str]:
        """For each reason, how many of the `rows` have a measure but get no centile of it."""
        reasons = pd.concat([self.obstacles(name, rows) for name in self.measures], axis=1)
        counts = {reason: (reasons == reason).any(axis=1).sum() for reason in pd.unique(reasons.to_numpy().ravel())}
        return [f"Centiles are left out in {counted(n, 'row')}: {reason}." for reason, n in counts.items() if reason]

    def obstacles(self, name: str, rows: pd.DataFrame) -> pd.Series:
        """Why each row that has this measure gets no centile of it. Empty for the others."""
        needed = [column for column in (self.age, self.sex, self.head_sizes.get(name)) if column]
        cells, (youngest, oldest) = rows.reindex(columns=[name, *needed]), self.measures[name].ages
        reasons = {"": cells[name].isna()} | {f"{column} is missing": cells[column].isna() for column in needed}
        reasons[f"the controls were aged {youngest:g} to {oldest:g}"] = ~cells[self.age].between(youngest, oldest)
        if self.sex:
            reasons["too few controls were of that sex"] = ~_as_text(cells[self.sex]).isin(self.sexes)
        return pd.Series(np.select(list(reasons.values()), list(reasons), ""), rows.index)


def _as_text(cells: pd.Series) -> pd.Series:
    return cells.astype(object).map(lambda cell: f"{cell:g}" if isinstance(cell, float) else cell, na_action="ignore")
