"""What an evaluation did to prevent a false result, and what the reader should know."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.values import spelling_key
from neurocause.errors import some
from neurocause.evaluation.splits import fold_groups
from neurocause.study.recipe import Recipe

Finding = tuple[str, str, str, str]
COLUMNS = ["check", "level", "subject", "finding"]


def cohort_findings(cohort: Cohort) -> Iterator[Finding]:
    for name, column in cohort.schema.columns.items():
        if column.role == "label_source":
            yield "label_source", "note", name, f"Not used as a feature: {column.reason}."
        elif column.role == "confounder":
            yield "confounder", "note", name, "Not used as a feature. The results are not adjusted for it."
    ids = pd.Series(cohort.participants).groupby(fold_groups(cohort)).nunique()
    if twins := int(ids[ids > 1].sum()):
        yield (
            "duplicate_scan",
            "warning",
            "scans",
            f"{twins} ids share a scan with another id; they were kept in one fold.",
        )


def copy_findings(left_out: Sequence[str]) -> Iterator[Finding]:
    for name in dict.fromkeys(left_out):
        yield (
            "label_copy",
            "warning",
            name,
            "It all but gives the diagnosis, so it was left out wherever the training rows showed that. "
            '"Role": "feature" in the JSON file keeps it.',
        )


def field_findings(cohort: Cohort, recipe: Recipe) -> Iterator[Finding]:
    """The fields that a fitted model wants and a new cohort lacks, or codes in ways that it has not seen."""
    if (fields := getattr(recipe.classifier, "fields_", None)) is None:
        return
    for name in fields.names:
        if not cohort.has(name).any():
            yield "absent_field", "warning", name, f"Not recorded in {cohort.path.name}; treated as missing."
        elif name in fields.categories:
            cells = cohort.rows[name].dropna()
            if len(unseen := cells[~cells.map(spelling_key).isin(map(spelling_key, fields.categories[name]))]):
                listing = some(np.unique(unseen))
                yield (
                    "unseen_category",
                    "warning",
                    name,
                    f"{len(unseen)} rows of {cohort.path.name} hold a category that was rare or absent in "
                    f"training ({listing}); treated as missing.",
                )
