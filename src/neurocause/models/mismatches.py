"""The fields that a fitted model wants and new rows lack, or code in ways that it has not seen."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from neurocause.cohort.values import is_among
from neurocause.errors import some
from neurocause.features.dataset import Dataset, Table
from neurocause.models.predictor import Predictor


class Mismatch(NamedTuple):
    """`values` are participants' own words, which a report must not show."""

    check: str
    field: str
    finding: str
    values: str = ""

    def __str__(self) -> str:
        return f"{self.field}: {self.finding} ({self.values})" if self.values else f"{self.field}: {self.finding}"


def field_mismatches(fitted: Predictor, rows: Dataset) -> Iterator[Mismatch]:
    """`rows` are extracted."""
    if (fields := fitted.estimator.fields_) is None:
        return
    record = pd.concat([table.frame for _, table in rows.of_kind(Table)], axis=1)
    for name in fields.names:
        if (cells := record[name].dropna()).empty:
            yield Mismatch("absent_field", name, "Not recorded for anyone; treated as missing.")
        elif name in fields.categories:
            unseen = cells[~is_among(cells, fields.categories[name])]
            finding = f"{len(unseen)} rows hold a category that was rare or absent in training; treated as missing."
            if len(unseen):
                yield Mismatch("unseen_category", name, finding, some(sorted(set(unseen))))
