"""The fields that a fitted model wants and new rows lack, or code in ways that it has not seen."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from neurocause.cohort.values import is_among
from neurocause.errors import some
from neurocause.features.dataset import RECORD, Dataset, Table
from neurocause.models.fields import Fields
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
    tables, absent = {name: table.frame for name, table in rows.of_kind(Table)}, set[str]()
    if not (readers := fitted.estimator.field_readers):
        return
    used = set(fitted.estimator.used_fields)
    for block, frame in tables.items():
        if block != RECORD and used & set(frame) and frame.isna().all(axis=None):  # said once, not for every field
            absent |= set(frame)
            yield Mismatch("absent_field", block, "This block is not recorded for anyone; treated as missing.")
    record = pd.concat(tables.values(), axis=1)
    for fields in readers:
        yield from _of_fields(fields, [name for name in fields.names if name not in absent], record)


def _of_fields(fields: Fields, names: list[str], record: pd.DataFrame) -> Iterator[Mismatch]:
    for name in names:
        if (cells := record[name].dropna()).empty:
            yield Mismatch("absent_field", name, "Not recorded for anyone; treated as missing.")
        elif name in fields.categories:
            unseen = cells[~is_among(cells, fields.categories[name])]
            finding = f"{len(unseen)} rows hold a category that was rare or absent in training; treated as missing."
            if len(unseen):
                yield Mismatch("unseen_category", name, finding, some(sorted(set(unseen))))
