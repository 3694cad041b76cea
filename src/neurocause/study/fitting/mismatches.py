"""The fields that a fitted model wants and new rows lack, or code in ways that it has not seen."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from neurocause.cohort.values import is_among
from neurocause.errors import some
from neurocause.study.fitting.recipe import Recipe


class Mismatch(NamedTuple):
    """`values` are participants' own words, which a report must not show."""

    check: str
    field: str
    finding: str
    values: str = ""


def field_mismatches(record: pd.DataFrame, recipe: Recipe) -> Iterator[Mismatch]:
    if (fields := getattr(recipe.classifier, "fields_", None)) is None:
        return
    for name in fields.names:
        if (cells := record[name].dropna()).empty:
            yield Mismatch("absent_field", name, "Not recorded for anyone; treated as missing.")
        elif name in fields.categories:
            unseen = cells[~is_among(cells, fields.categories[name])]
            finding = f"{len(unseen)} rows hold a category that was rare or absent in training; treated as missing."
            if len(unseen):
                yield Mismatch("unseen_category", name, finding, some(sorted(set(unseen))))
